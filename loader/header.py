"""Finds where a table starts, and whether its first row is a header."""

import re
from collections.abc import Collection

from colike.loader.names import KEYS, plain, roles_of

Row = tuple[int, list[str]]  # a line number, and the cells

SAMPLE = 200
NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")


def find_header(
    rows: list[Row], named: Collection[str], sure: bool = False
) -> tuple[list[str] | None, list[Row]]:
    """The header, if any, and the rows of data. Titles and comments above them are dropped.

    With `sure`, only a header that names an id counts.
    """
    widest = max((_filled(cells) for _, cells in rows), default=0)
    full = [
        n for n, (_, cells) in enumerate(rows) if _filled(cells) >= min(2, widest) and cells[0][:1] != "#"
    ]
    if not full:
        return None, rows
    given = {plain(name) for name in named} - {""}

    def score(n: int) -> int:
        cells = rows[n][1]
        keys = sum(plain(cell) in given or not KEYS.isdisjoint(roles_of(cell)) for cell in cells)
        # Below the first row, or beside a number, a lone "Beer" or "Customer" is more likely a value.
        doubtful = any(map(NUMBER.fullmatch, cells)) or (
            n > full[0] and _filled(rows[full[0]][1]) >= _filled(cells)
        )
        return 0 if doubtful and sum(bool(roles_of(cell)) for cell in cells) < 2 else keys

    best = max(range(full[:5][-1] + 1), key=score)
    if score(best):
        return rows[best][1], rows[best + 1 :]
    first, rest = rows[full[0]][1], rows[full[0] + 1 :]
    if not sure and _heads(first, [cells for _, cells in rest]):
        return first, rest
    # A row with an empty value is data. Only a row without the separator, or a comment, is a title.
    start = next(n for n, (_, cells) in enumerate(rows) if n == full[0] or _is_data(cells, len(first)))
    return None, rows[start:]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_data(cells: list[str], width: int) -> bool:
    return len(cells) == width and cells[0][:1] != "#" and " " not in cells[0]


def _heads(first: list[str], rest: list[list[str]]) -> bool:
    """Whether words with no known meaning stand above a column of codes or numbers."""
    digit = re.compile(r"\d").search
    below = [[cell for cell in column if cell] for column in zip(*rest, strict=False)]
    return not any(map(NUMBER.fullmatch, first)) and any(
        name and not digit(name) and cells and all(map(digit, cells))
        for name, cells in zip(first, below, strict=False)
    )
