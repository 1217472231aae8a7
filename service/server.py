"""Running the service: listening, refitting in the background, logging, and stopping in good order."""

import asyncio
import gc
import json
import logging
import signal
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

from colike.errors import ColikeError, InvalidInput, Unavailable
from colike.recommender.api import Recommender
from colike.service.app import application
from colike.service.guard import Guard, is_loopback

log = logging.getLogger(__name__)

REFIT_CHECK = 5.0  # seconds
SHUTDOWN_TIMEOUT = 15.0
MAX_URL = 1 << 20  # room for the longest `exclude` and `only` lists


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"time": round(record.created, 3), "level": record.levelname.lower(), "logger": record.name}
        entry["message"] = record.getMessage()
        if record.exc_info and record.name != "aiohttp.server":  # whose errors quote the request, key and all
            entry["error"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def check_exposure(host: str, key: str | None, read_key: str | None) -> None:
    Guard(key, read_key)
    if not key and not is_loopback(host):
        raise InvalidInput(f"Anyone who can reach {host} could read and change all data. Set COLIKE_API_KEY.")


async def serve(
    rec: Recommender,
    host: str,
    port: int,
    *,
    key: str | None = None,
    read_key: str | None = None,
    access_log: bool = False,
    listening: Callable[[str], None] = lambda url: None,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in flight."""
    check_exposure(host, key, read_key)
    with suppress(Unavailable):  # a server of the user's own may come up later
        await rec.ready()
    runner = web.AppRunner(
        application(rec, key=key, read_key=read_key),
        access_log=logging.getLogger("colike.access") if access_log else None,
        access_log_format='%a "%r" %s %b %Tf',
        shutdown_timeout=SHUTDOWN_TIMEOUT,
        max_line_size=MAX_URL,
        handler_cancellation=True,  # so that traversals nobody waits for leave the queue
    )
    await runner.setup()
    gc.freeze()  # or every full collection walks the catalog, and shows in the slowest replies
    gc.set_threshold(20_000)
    stop, refitting = asyncio.Event(), asyncio.create_task(keep_fitted(rec))
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        try:
            await web.TCPSite(runner, host, port, backlog=1024).start()
        except OSError as error:
            raise InvalidInput(
                f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
            ) from None
        url = f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
        log.info("Serving on %s", url)
        listening(url)
        await stop.wait()
        log.info("Stopping")
    finally:
        refitting.cancel()
        await runner.cleanup()
        await asyncio.wait([refitting])


async def keep_fitted(rec: Recommender) -> None:
    """Refit `auto` whenever enough has changed. Run it as a task beside a mounted application."""
    pause = REFIT_CHECK
    while True:
        await asyncio.sleep(pause)
        try:
            if fit := await rec.refit():
                log.info("Fitted version %s on %d pairs in %.1f s", fit.version, fit.pairs, fit.seconds)
            pause = REFIT_CHECK
        except Exception as error:
            log.warning("The refit failed: %s", error, exc_info=not isinstance(error, ColikeError))
            pause = min(2 * pause, 600)
