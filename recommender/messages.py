"""Python values over a stream, between processes of colike that have already proved who they are."""

import asyncio
import pickle
from typing import Any


def frame(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(8) + data


async def receive(stream: asyncio.StreamReader) -> Any:
    return pickle.loads(await stream.readexactly(int.from_bytes(await stream.readexactly(8))))
