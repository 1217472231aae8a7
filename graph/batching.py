"""Fewer, fuller round trips."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Batcher(Generic[Question, Answer]):
    """Callers that arrive together share a call. None joins a call that began before it asked."""

    def __init__(
        self, call: Callable[[list[Question]], Awaitable[Sequence[Answer]]], most: int, at_once: int = 1
    ) -> None:
        self._call, self._most, self._at_once = call, most, at_once
        self._queue: list[tuple[Question, asyncio.Future[Answer]]] = []
        self._workers: set[asyncio.Task[Any] | None] = set()

    def __call__(self, question: Question) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        if len(self._queue) % self._most == 0 and len(self._workers) < self._at_once:
            self._workers.add(asyncio.create_task(self._work()))
        self._queue.append((question, answer))
        return answer

    async def _work(self) -> None:
        try:
            while self._queue:
                batch, self._queue = self._queue[: self._most], self._queue[self._most :]
                await self._answer(batch)
        finally:
            self._workers.discard(asyncio.current_task())

    async def _answer(self, batch: list[tuple[Question, asyncio.Future[Answer]]]) -> None:
        try:
            results = await self._call([question for question, _ in batch])
        except Exception as error:
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)


def pages(vertices: Iterable[str], size: int) -> Iterator[list[str]]:
    """The ids in lists, none empty, that each take about `size` bytes at most in a request."""
    page: list[str] = []
    used = 0
    for vertex in vertices:
        if page and used + len(vertex) > size:
            yield page
            page, used = [], 0
        page.append(vertex)
        used += len(vertex) + 6
    if page:
        yield page
