"""A source's rows as text in DuckDB, whatever form they came in."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from colike.errors import InvalidInput
from colike.loader.report import Skip

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def fault(source: str, cause: str, line: int | None = None) -> InvalidInput:
    return InvalidInput(f"{source}{f', line {line}' if line else ''}: {cause}")


class Scratch:
    """A private folder, and a database that spills into it."""

    def __init__(self, folder: Path) -> None:
        import duckdb  # slow to import, and most commands load nothing

        self.folder = folder
        self.db: DuckDBPyConnection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": "800MB",
                "temp_directory": str(folder / "spill"),
                "threads": min(4, os.cpu_count() or 1),  # each needs its share of the memory
            }
        )
        self.run("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def run(self, sql: str) -> list[tuple[Any, ...]]:
        return self.db.execute(sql).fetchall()


@dataclass(frozen=True)
class Table:
    """The table `raw`: trimmed text in columns c0, c1..., NULL where empty. Names never reach the SQL."""

    scratch: Scratch
    source: str
    header: list[str] | None
    width: int
    line: Callable[[int], int]  # a rowid's line in the source
    separator: str | None = None

    @property
    def names(self) -> dict[str, str]:
        """Each column's name, or its position where it has none."""
        header = self.header or [""] * self.width
        return {f"c{n}": name or str(n + 1) for n, name in enumerate(header)}

    def one(self, *aggregates: str, where: str = "true") -> tuple[Any, ...]:
        return self.scratch.run(f"SELECT {', '.join(aggregates)} FROM raw WHERE {where}")[0]

    def all(self, column: str, condition: str) -> bool:
        """Whether the column has values, and all of them meet the condition."""
        exists = f"EXISTS (FROM raw WHERE {column} IS NOT NULL"
        return bool(
            self.scratch.run(f"SELECT {exists}) AND NOT {exists} AND ({condition}) IS NOT TRUE)")[0][0]
        )

    def error(self, cause: str, row: int | None = None) -> InvalidInput:
        return fault(self.source, cause, None if row is None else self.line(row))

    def refuse(self, column: str, condition: str, cause: str) -> None:
        """Fail at the first value that meets the condition."""
        row, value = self.one("min(rowid)", f"arg_min({column}, rowid)", where=condition)
        if row is not None:
            raise self.error(f"{value[:60]!r} in column {self.names[column]!r} {cause}", row)

    def skip(self, reasons: Mapping[str, str]) -> list[Skip]:
        """Drop and count the rows that meet each reason's condition."""
        skipped = []
        for reason, condition in reasons.items():
            rows, first = self.one("count(*)", "min(rowid)", where=condition)
            if rows:
                skipped.append(Skip(reason, rows, self.line(first)))
                self.scratch.run(f"DELETE FROM raw WHERE {condition}")
        return skipped
