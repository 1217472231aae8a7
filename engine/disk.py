"""The one file that holds a data folder's graph, and its events. Blocking: call it from one thread.

A change to the file is described by a delta, for engine.groovy: a JSON object with any of these lists.

    vertices  [id, label, properties]             to create, or to give these properties
    drop      [id]                                to remove, with their edges
    unlink    [source, labels, targets or null]   edges to remove
    edges     [source, target, label, properties] to add
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw

from colike.errors import InvalidInput
from colike.graph.backend import FORMAT, Write
from colike.graph.pairs import fold, merge
from colike.graph.records import Event
from colike.traversals.schema import ITEM, PAIR_LABELS, USER, vertex_id

DELTA_SIZE = 4_000_000
TABLES = {"vertices": b"vertices", "links": b"edges", "pairs": b"edges"}  # and their lists in a delta

# `row` is the element as a delta lists it, so that a restart parses nothing in Python.
SCHEMA = f"""
BEGIN;
CREATE TABLE vertices (id TEXT PRIMARY KEY, row BLOB);
CREATE TABLE links (source TEXT, label TEXT, target TEXT, row BLOB, PRIMARY KEY (source, label, target))
    WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);
CREATE TABLE pairs (user TEXT, item TEXT, row BLOB, events BLOB, PRIMARY KEY (user, item)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""

encode = msgspec.json.encode
decode_events = msgspec.json.Decoder(list[Event]).decode
Delta = defaultdict[str, list[Any]]


class Disk:
    def __init__(self, path: Path) -> None:
        self._db = db = sqlite3.connect(path, check_same_thread=False)
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            db.close()
            raise InvalidInput(
                f"{path.parent} has format {found}; this colike reads {FORMAT}. Upgrade colike."
            )
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        if not found:
            db.executescript(SCHEMA)

    def close(self) -> None:
        self._db.close()

    def missing(self, vertices: Collection[str]) -> list[str]:
        return [
            v
            for v in vertices
            if not self._db.execute("SELECT 1 FROM vertices WHERE id = ?", (v,)).fetchone()
        ]

    def size(self) -> tuple[int, int]:
        """The numbers of vertices and of edges."""
        vertices, links, pairs = (
            self._db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in TABLES
        )
        return vertices, links + pairs

    def deltas(self) -> Iterator[bytes]:
        """What builds the whole graph."""
        for table, section in TABLES.items():
            rows: list[bytes] = []
            size = 0
            for (row,) in self._db.execute(f"SELECT row FROM {table}"):
                rows.append(row)
                size += len(row)
                if size > DELTA_SIZE:
                    yield b'{"%b":[%b]}' % (section, b",".join(rows))
                    rows, size = [], 0
            yield b'{"%b":[%b]}' % (section, b",".join(rows))

    def events(self, after: tuple[str, str]) -> list[Event]:
        """The events of a page of pairs."""
        query = "SELECT events FROM pairs WHERE (user, item) > (?, ?) ORDER BY user, item LIMIT 20000"
        return [event for (events,) in self._db.execute(query, after) for event in decode_events(events)]

    def commit(self, write: Write) -> bytes | None:
        """Make the write, all or nothing, and return its delta if it changed the graph."""
        delta: Delta = defaultdict(list)
        with self._db:
            self._put_nodes(write, delta)
            self._put_events(write, delta)
            self._remove(write, delta)
        return encode(delta) if any(delta.values()) else None

    def scrub(self) -> None:
        """Empty the write-ahead log, in which deleted rows would live on."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _put_nodes(self, write: Write, delta: Delta) -> None:
        vertices, links = [], []
        for node in write.nodes:
            if node.properties is not None:
                vertices.append((node.id, encode((node.id, node.label, node.properties))))
            for label, targets in node.links.items():
                if self._db.execute(
                    "DELETE FROM links WHERE source = ? AND label = ?", (node.id, label)
                ).rowcount:
                    delta["unlink"].append((node.id, [label], None))
                links += [
                    (node.id, label, to, encode((node.id, to, label, data))) for to, data in targets.items()
                ]
        self._db.executemany("INSERT OR REPLACE INTO vertices VALUES (?, ?)", vertices)
        self._db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", links)
        delta["vertices"] += [Raw(row) for _, row in vertices]
        delta["edges"] += [Raw(row) for *_, row in links]

    def _put_events(self, write: Write, delta: Delta) -> None:
        by_user: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))
        for event in write.events:
            by_user[event.user][event.item].append(event)
        rows = []
        for user, by_item in by_user.items():
            source, stored, replaced = vertex_id(USER, user), self._pairs(user, by_item), []
            for item, events in by_item.items():
                old_row, old_events = stored.get(item, (None, None))
                if old_events or len(events) > 1:
                    events = merge([*decode_events(old_events), *events] if old_events else events)
                target = vertex_id(ITEM, item)
                row, packed_events = encode((source, target, *fold(events, write.settings))), encode(events)
                if row != old_row or packed_events != old_events:
                    rows.append((user, item, row, packed_events))
                if row != old_row:
                    delta["edges"].append(Raw(row))
                    if old_row:
                        replaced.append(target)
            if replaced:
                delta["unlink"].append((source, PAIR_LABELS, replaced))
        self._db.executemany("INSERT OR REPLACE INTO pairs VALUES (?, ?, ?, ?)", rows)

    def _pairs(self, user: str, items: Collection[str]) -> dict[str, tuple[bytes, bytes]]:
        query = "SELECT item, row, events FROM pairs WHERE user = ? AND item BETWEEN ? AND ?"
        return {
            item: (row, events)
            for item, row, events in self._db.execute(query, (user, min(items), max(items)))
        }

    def _remove(self, write: Write, delta: Delta) -> None:
        self._db.executemany("DELETE FROM pairs WHERE user = ? AND item = ?", write.forget)
        for user, item in write.forget:
            if (target := vertex_id(ITEM, item)) not in write.drop:
                delta["unlink"].append((vertex_id(USER, user), PAIR_LABELS, [target]))
        for vertex in write.drop:
            self._db.execute("DELETE FROM vertices WHERE id = ?", (vertex,))
            self._db.execute("DELETE FROM links WHERE source = :id OR target = :id", {"id": vertex})
            delta["drop"].append([vertex])
