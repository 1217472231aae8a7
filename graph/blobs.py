"""A large value kept in the graph under a name, and replaced in one step."""

import asyncio
import base64
import time
from typing import Generic, TypeVar

import msgspec

from colike.errors import Unavailable
from colike.graph import nodes
from colike.graph.store import Store
from colike.traversals.schema import STATE, name_of, vertex_id

About = TypeVar("About")


class Manifest(msgspec.Struct, Generic[About], frozen=True):
    about: About
    stamp: int  # when it was written, which names its chunks
    chunks: int


def manifest_id(name: str) -> str:
    return vertex_id(STATE, f"blob/{name}")


async def manifests(store: Store, shape: type[About]) -> dict[str, Manifest[About]]:
    listed = [vertex for vertex in await store.all(STATE) if vertex.startswith(manifest_id(""))]
    return {
        name_of(vertex).removeprefix("blob/"): msgspec.json.decode(text, type=Manifest[shape])  # type: ignore[valid-type]
        for vertex, text in (await store.texts(listed)).items()
    }


async def save(store: Store, name: str, about: About, data: bytes) -> Manifest[About]:
    size = store.backend.request_size // 4 * 3  # as base64, since JanusGraph stores no bytes
    starts = range(0, len(data), size)
    manifest = Manifest(about, time.time_ns(), len(starts))
    for number, start in enumerate(starts):
        chunk = base64.b64encode(data[start : start + size]).decode()
        await store.put(nodes.state(f"chunk/{name}/{manifest.stamp}/{number}", chunk))
    # Older chunks go, even those of a save that was cut short; a save that began later keeps its own.
    prefix = vertex_id(STATE, f"chunk/{name}/")
    old = [vertex for vertex in await store.all(STATE) if prefix < vertex < f"{prefix}{manifest.stamp}"]
    node = nodes.state(f"blob/{name}", msgspec.json.encode(manifest).decode())
    await store.put(node, drop=old, news=[node.id])
    return manifest


async def load(store: Store, name: str, manifest: Manifest[About]) -> bytes:
    parts = []
    for number in range(manifest.chunks):
        vertex = vertex_id(STATE, f"chunk/{name}/{manifest.stamp}/{number}")
        if not (chunk := (await store.texts([vertex])).get(vertex)):
            raise Unavailable(
                f"The {name} model was replaced while it was read. Try again, or run: colike fit"
            )
        parts.append(await asyncio.to_thread(base64.b64decode, chunk))
    return b"".join(parts)
