"""What a load says about each file."""

from msgspec import Struct


class Skip(Struct, frozen=True):
    reason: str
    rows: int
    first_line: int


class Scale(Struct, frozen=True):
    """The range of a file's ratings. `unrated` is a value that stands for "read, but not rated"."""

    low: float
    high: float
    like_threshold: float
    unrated: float | None = None

    def __str__(self) -> str:
        unrated = "" if self.unrated is None else f"; {self.unrated:g} is read, not rated"
        return (
            f"ratings from {self.low:g} to {self.high:g}: {self.like_threshold:g} or more is a like{unrated}"
        )


class Report(Struct, frozen=True, kw_only=True):
    source: str
    holds: str  # events, items, users, tags, memberships, groups, categories or settings
    rows: int
    kept: int
    columns: dict[str, str] = {}  # what each column became, by its name in the file
    ignored: list[str] = []
    skipped: list[Skip] = []
    scale: Scale | None = None
    notes: list[str] = []

    def __str__(self) -> str:
        lines = [
            f"{self.source}: {self.holds}, {self.kept:,} of {self.rows:,} rows kept",
            ", ".join(f"{name} -> {role}" for name, role in self.columns.items()),
            f"ignored: {', '.join(self.ignored)}" if self.ignored else "",
            str(self.scale or ""),
            *(f"skipped {s.rows:,}: {s.reason} (first at line {s.first_line})" for s in self.skipped),
            *self.notes,
        ]
        return "\n  ".join(filter(None, lines))
