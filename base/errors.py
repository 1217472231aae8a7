"""Everything that colike raises on purpose. A message names the cause and the next thing to do."""

from collections.abc import Iterable
from typing import Self


class ColikeError(Exception):
    """The base class of colike's errors."""


class InvalidInput(ColikeError):
    """A request, record, file or setting that cannot be used. Nothing was changed."""


class NotFound(ColikeError):
    """A name that nothing has."""

    @classmethod
    def among(cls, kind: str, name: str, known: Iterable[str]) -> Self:
        """The error for `name`, with the nearest of the `known` names."""
        from rapidfuzz import fuzz, process  # difflib takes a second over a large catalogue

        found = process.extract(
            name, [*known], scorer=fuzz.ratio, processor=str.casefold, limit=3, score_cutoff=60
        )
        nearest = [repr(each) for each, *_ in found]
        return cls(f"No {kind} {name!r}." + (f" Did you mean {' or '.join(nearest)}?" if nearest else ""))


class NotFitted(ColikeError):
    """A strategy was asked before its fit."""

    @classmethod
    def of(cls, strategy: str) -> Self:
        return cls(f"{strategy} has not been fitted. Run: colike fit --strategy {strategy}")


class Unavailable(ColikeError):
    """The graph or the disk cannot serve now. Trying again later may work."""
