"""Commands that keep running."""

import logging
import os
from typing import Annotated

from typer import Option

from colike.cli.shell import Shell, command

Host = Annotated[str, Option(envvar="COLIKE_HOST", help="Any but a loopback address needs COLIKE_API_KEY.")]
Port = Annotated[int, Option(envvar="COLIKE_PORT", min=0, max=65535, help="0 takes a free one.")]


@command
async def serve(
    shell: Shell,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    access_log: Annotated[bool, Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Serve the HTTP API and the explorer page. Keys come from COLIKE_API_KEY and COLIKE_READ_KEY."""
    from colike.service import server

    key, read_key = os.environ.get("COLIKE_API_KEY"), os.environ.get("COLIKE_READ_KEY")
    server.check_exposure(host, key, read_key)
    handler = logging.StreamHandler()
    handler.setFormatter(server.JsonLines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    async with shell.open(create=True) as rec:
        await server.serve(rec, host, port, key=key, read_key=read_key, access_log=access_log)
