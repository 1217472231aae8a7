"""Fewer, fuller round trips."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Batcher(Generic[Question, Answer]):
    """Callers that arrive together share a call. None joins a call that began before it asked."""

    def __init__(self, call: Callable[[list[Question]], Awaitable[Sequence[Answer]]], most: int) -> None:
        self._call, self._most = call, most
        self._queue: list[tuple[Question, asyncio.Future[Answer]]] = []
        self._worker: asyncio.Task[None] | None = None

    def __call__(self, question: Question) -> asyncio.Future[Answer]:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._queue.append((question, answer))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return answer

    async def _work(self) -> None:
        while self._queue:
            batch, self._queue = self._queue[: self._most], self._queue[self._most :]
            await self._answer(batch)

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
