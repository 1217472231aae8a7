"""Keeps checked records on disk until every source has been read, then hands them out in order."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from colike.graph.records import Changes, Event, Patch
from colike.loader.dumps import PATCHES
from colike.loader.table import Scratch, literal

BATCH = 50_000
EVENT_COLUMNS = {
    **dict.fromkeys(Event.__struct_fields__, "VARCHAR"),
    **dict.fromkeys(("time", "value", "rating"), "DOUBLE"),
    "aspects": "JSON",
    "occurrence": "BIGINT",
}
# What rows of events say in passing comes first, so that a catalogue overrules it.
PATCH_FILES = [(holds, passing) for holds in PATCHES for passing in (True, False)]


class Spool:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch = scratch
        self.event_tables: list[str] = []
        self.sorted = scratch.folder / "events.jsonl"
        for path in (self.sorted, *(self.path(*file) for file in PATCH_FILES)):
            path.touch()

    def path(self, holds: str, passing: bool) -> Path:
        return self.scratch.folder / f"{holds}{'-passing' * passing}.jsonl"

    def add_patches(self, holds: str, patches: Iterable[Patch], passing: bool = False) -> int:
        return _append(self.path(holds, passing), patches)

    def add_query(self, events: str) -> None:
        """Add a query's events. It has any of their fields, and `row` for their order."""
        name = f"events{len(self.event_tables)}"
        self.scratch.run(f"CREATE TABLE {name} AS SELECT *, {len(self.event_tables)} AS file FROM ({events})")
        self.event_tables.append(name)

    def add_events(self, events: Iterable[Event]) -> int:
        path = self.scratch.folder / "given.jsonl"
        path.write_bytes(b"")
        if count := _append(path, events):
            self.add_query(
                "SELECT * REPLACE (coalesce(kind, 'like') AS kind, coalesce(occurrence, 0) AS occurrence),"
                f" row_number() OVER () AS row FROM read_ndjson({literal(path)}, columns={EVENT_COLUMNS})"
            )
        return count

    def finish(self) -> tuple[int, int, int, int]:
        """Sort the events, and count them and the distinct pairs, users and items."""
        run = self.scratch.run
        run("DROP TABLE IF EXISTS raw")
        empty = "SELECT '' AS user, '' AS item, 0 AS file, 0 AS row WHERE false"
        parts = [empty, *(f"FROM {table}" for table in self.event_tables)]
        run(f"CREATE VIEW events AS {' UNION ALL BY NAME '.join(parts)}")
        aspects = (
            "REPLACE (aspects::JSON AS aspects)"
            if "aspects" in self.scratch.db.table("events").columns
            else ""
        )
        ordered = f'SELECT * EXCLUDE (file, row) {aspects} FROM events ORDER BY "user", item, file, row'
        [(events,)] = run(f"COPY ({ordered}) TO {literal(self.sorted)} (FORMAT json)")

        def distinct(key: str) -> str:
            paths = ", ".join(literal(self.path(f"{key}s", passing)) for passing in (True, False))
            return (
                f"""SELECT "{key}" FROM events UNION FROM read_ndjson([{paths}], columns={{id: 'VARCHAR'}})"""
            )

        queries = ('SELECT DISTINCT "user", item FROM events', distinct("user"), distinct("item"))
        pairs, users, items = (run(f"SELECT count(*) FROM ({query})")[0][0] for query in queries)
        return events, pairs, users, items

    def batches(self) -> Iterator[Changes]:
        for holds, passing in PATCH_FILES:
            for patches in _chunks(self.path(holds, passing), dict):
                yield Changes(**{holds: patches})
        held: list[Event] = []
        for chunk in _chunks(self.sorted, Event):
            # The last pair may go on in the next chunk, so it waits.
            events, last = held + chunk, chunk[-1]
            cut = bisect_left(events, (last.user, last.item), key=lambda event: (event.user, event.item))
            held = events[cut:]
            if len(chunk) < BATCH:
                held, cut = [], len(events)
            if cut:
                yield Changes(events=events[:cut])
        if held:
            yield Changes(events=held)


def _append(path: Path, records: Iterable[object]) -> int:
    count, encode = 0, msgspec.json.Encoder().encode
    with path.open("ab") as file:
        for record in records:
            file.write(encode(record) + b"\n")
            count += 1
    return count


def _chunks(path: Path, shape: type[Any]) -> Iterator[list[Any]]:
    decoder = msgspec.json.Decoder(shape)
    with path.open("rb") as file:
        while chunk := decoder.decode_lines(b"".join(islice(file, BATCH))):
            yield chunk
