"""Everything that colike raises on purpose. A message names the cause and the next thing to do."""

from collections.abc import Iterable
from difflib import get_close_matches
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
        spellings = {each.casefold(): each for each in known}
        nearest = [repr(spellings[each]) for each in get_close_matches(name.casefold(), spellings)]
        return cls(f"No {kind} {name!r}." + (f" Did you mean {' or '.join(nearest)}?" if nearest else ""))


class NotFitted(ColikeError):
    """A strategy was asked before its fit."""

    @classmethod
    def of(cls, strategy: str) -> Self:
        return cls(f"{strategy} has not been fitted. Run: colike fit --strategy {strategy}")


class Unavailable(ColikeError):
    """The graph or the disk cannot serve now. Trying again later may work."""
