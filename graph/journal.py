"""How processes that share a graph tell each other which vertices to read again, and take turns at a record.

Each writer keeps a short log in a vertex of its own, so no two contend, and nothing is appended and deleted
at a rate that would bury Cassandra in tombstones. Having added to it, the writer changes the revision vertex,
which readers fetch with every history anyway.
"""

import asyncio
import random
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager

import msgspec
from gremlin_python.process.traversal import P
from gremlin_python.statics import long

from colike.errors import Unavailable
from colike.graph import nodes
from colike.graph.nodes import Node
from colike.graph.writing import Run
from colike.traversals import g
from colike.traversals.schema import LOG, NAMESPACE, PART, STATE, vertex_id

REVISION = vertex_id(STATE, "revision")
LOG_SIZE = 30_000  # bytes

# In seconds. Each leaves the next a wide margin for clocks that disagree.
POLL = 10  # logs are read this often even at one revision
PATIENCE = 30  # for a turn at a record
ABANDONED = 120  # a write this old is taken to have lost its writer
RETIRED = 600  # a log this idle is not written again
TRUSTED = 1800  # a reader this idle may have missed a whole log
EXPIRED = 3600  # a log or a part this old is deleted


class Log(msgspec.Struct):
    name: str = msgspec.field(default_factory=lambda: secrets.token_hex(8))
    time: float = 0.0
    last: int = 0  # the number of the last entry
    entries: list[list[str] | None] = []  # the latest; None means any vertex
    writing: bool = False  # whether the write of the last entry may be unfinished
    claim: list[str] | None = []  # the records that it is changing, or waits to; None means any
    claimed: float = 0.0  # since when

    def rivals(self, other: "Log") -> bool:
        ours, theirs = self.claim, other.claim
        if other.name == self.name or theirs == [] or time.time() - other.time > ABANDONED:
            return False
        return ours is None or theirs is None or not {*ours}.isdisjoint(theirs)


class Journal:
    def __init__(self, run: Run, put: Callable[[Node], Awaitable[None]]) -> None:
        self._run, self._put = run, put
        self._own = Log()
        self._heard: dict[str, int] = {}  # by log, the number of an entry
        self._revision: str | None = None
        self._read_at = self._swept_at = 0.0

    async def news(self, revision: str) -> Collection[str] | None:
        """What others have changed since the last call. None means anything."""
        now = time.time()
        if revision == self._revision and now - self._read_at < POLL:
            return ()
        entries: list[list[str] | None] = [None] if now - self._read_at > TRUSTED else []
        heard = {}
        for log in await self._logs():
            if log.writing and now - log.time < ABANDONED:
                log.last, log.entries = log.last - 1, log.entries[:-1]
            known = log.last if log.name == self._own.name else self._heard.get(log.name, 0)
            heard[log.name] = max(log.last, known)
            if (unheard := log.last - known) > 0:
                entries += log.entries[-unheard:] if unheard <= len(log.entries) else [None]
        self._heard, self._revision, self._read_at = heard, revision, now
        return None if None in entries else {vertex for entry in entries for vertex in entry or ()}

    @asynccontextmanager
    async def announcing(self, vertices: Collection[str]) -> AsyncIterator[None]:
        """Around a write to these vertices. It is logged first too, in case this process dies midway."""
        entry = _entry(vertices)
        await self._append(entry, writing=True)
        try:
            yield
        finally:
            self._own.entries[-1:] = [[]]  # so a reader who took the write for abandoned hears it again
            await self._append(entry, writing=False)
            await self.revise()

    @asynccontextmanager
    async def claiming(self, vertices: Collection[str]) -> AsyncIterator[None]:
        """Around reading these records and writing them back, so that no other's change is undone.

        Each writes its claim before it reads the others', so of two rivals at least one sees the other.
        The later steps back, and so none starves (after Burns 1978, and Lamport's one-bit algorithm).
        """
        log, claim = self._current(), _entry(vertices)
        log.claimed = time.time()
        try:
            while True:
                await self._claim(claim)
                rivals = [other for other in await self._logs() if log.rivals(other)]
                if not rivals:
                    break
                if time.time() - log.claimed > PATIENCE:
                    raise Unavailable("Another process is changing the same records. Try again.")
                if any((other.claimed, other.name) < (log.claimed, log.name) for other in rivals):
                    await self._claim([])
                await asyncio.sleep(random.uniform(0.01, 0.1))
            yield
        finally:
            await self._claim([])

    async def revise(self) -> None:
        await self._put(nodes.state("revision", secrets.token_hex(8)))

    async def sweep(self, run: Run) -> None:
        """Now and then, delete old logs, and the parts that a failed write left."""
        if time.time() - self._swept_at > RETIRED:
            for label in LOG, PART:
                await run(g.V().has(NAMESPACE, label).has("time", P.lt(long(time.time() - EXPIRED))).drop())
            self._swept_at = time.time()

    async def _logs(self) -> list[Log]:
        texts = await self._run(g.V().has(NAMESPACE, LOG).values("record"))
        return [msgspec.json.decode(text, type=Log) for text in texts]

    def _current(self) -> Log:
        if time.time() - self._own.time > RETIRED:
            self._own = Log(time=time.time())
        return self._own

    async def _claim(self, claim: list[str] | None) -> None:
        self._own.claim = claim
        await self._save(self._own)

    async def _append(self, entry: list[str] | None, *, writing: bool) -> None:
        log = self._current()
        log.last, log.writing = log.last + 1, writing
        log.entries.append(entry)
        await self._save(log)

    async def _save(self, log: Log) -> None:
        log.time = time.time()
        while len(record := msgspec.json.encode(log)) > LOG_SIZE and log.entries:
            del log.entries[0]
        properties = {NAMESPACE: LOG, "time": int(log.time), "record": record.decode()}
        await self._put(Node(vertex_id(LOG, log.name), LOG, properties))


def _entry(vertices: Collection[str]) -> list[str] | None:
    """A claim and an entry must fit in a log together."""
    return [*vertices] if sum(len(vertex) + 3 for vertex in vertices) < LOG_SIZE // 3 else None
