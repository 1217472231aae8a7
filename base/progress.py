"""How long jobs tell of their progress."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called, from any thread, with what is being done and how much of it is done, from 0 to 1."""


def silent(stage: str, done: float) -> None:
    pass
