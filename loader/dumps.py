"""The dump format: JSON Lines, a file for each kind of record, under a line that gives kind and version."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from colike.errors import InvalidInput, Unavailable
from colike.graph.records import Category, Changes, Event, Group, Item, Record, Settings, User

VERSION = 1
PATCHES: dict[str, type[Record]] = {"categories": Category, "groups": Group, "items": Item, "users": User}
RECORDS: dict[str, type[Record]] = {"settings": Settings, **PATCHES, "events": Event}


class Heading(msgspec.Struct):
    colike_dump: int
    holds: str


def dump(folder: str | Path, settings: Settings, batches: Iterable[Changes]) -> None:
    """Write everything into a new or empty folder, which appears whole or not at all."""
    target = Path(folder).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InvalidInput(f"{folder} is not an empty folder. Dump into a new one.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as parent:
            draft = Path(parent, "dump")
            draft.mkdir()
            _write(draft, settings, batches)
            if target.exists():
                target.rmdir()
            draft.rename(target)
    except OSError as error:
        raise Unavailable(f"Cannot write the dump to {folder}: {error}. Choose another folder.") from error


def _write(folder: Path, settings: Settings, batches: Iterable[Changes]) -> None:
    encode = msgspec.json.Encoder().encode_lines
    with ExitStack() as stack:
        files = {holds: stack.enter_context((folder / f"{holds}.jsonl").open("wb")) for holds in RECORDS}
        for holds, file in files.items():
            file.write(encode([Heading(VERSION, holds)]))
        files["settings"].write(encode([settings]))
        for changes in batches:
            for holds in Changes.__struct_fields__:
                files[holds].write(encode(getattr(changes, holds)))
        for file in files.values():
            file.flush()
            os.fsync(file.fileno())


def files_of(folder: Path) -> list[Path]:
    files = [folder / f"{holds}.jsonl" for holds in RECORDS]
    if missing := [file.name for file in files if not file.is_file()]:
        raise InvalidInput(f"{folder} is not a dump: it has no {missing[0]}. Name the files to load instead.")
    return files


def dumped(path: Path, source: str) -> str | None:
    """What the file holds, if it is part of a dump."""
    with path.open("rb") as file:
        try:
            heading = msgspec.json.decode(file.readline(200), type=Heading)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
    if heading.colike_dump != VERSION or heading.holds not in RECORDS:
        raise InvalidInput(
            f"{source} is in dump format {heading.colike_dump}, not {VERSION}. Upgrade colike."
        )
    return heading.holds


def records_of(path: Path, source: str, holds: str) -> Iterator[Any]:
    """A dumped file's events, or its other records as patches."""
    decoder = msgspec.json.Decoder(RECORDS[holds])
    with path.open("rb") as file:
        file.readline()
        for n, line in enumerate(file, 2):
            try:
                if line.strip():
                    record = decoder.decode(line)
                    yield record if holds == "events" else msgspec.json.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InvalidInput(f"{source}, line {n}: {error}. Correct the line, or dump again.") from None
