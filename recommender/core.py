"""What the one process that holds the graph does, for itself and for the processes attached to it."""

import asyncio
import heapq
import math
import sys
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
from gremlin_python.process.graph_traversal import GraphTraversal
from gremlin_python.process.traversal import Bytecode

from colike.errors import InvalidInput, NotFound
from colike.graph.backend import Backend
from colike.graph.pairs import threshold
from colike.graph.records import LABELS, Changes, E, Event, Item, Patch, Settings
from colike.graph.store import HEADER, News, Store
from colike.progress import Progress, silent
from colike.recommender import pipeline, seeds, training
from colike.recommender.catalog import Catalog
from colike.recommender.config import Config, Experiment
from colike.recommender.experiments import Impressions, assigned
from colike.recommender.fitted import Models
from colike.recommender.requests import ExperimentReport, Fit, Pair, Recommendations, Request, Stats
from colike.recommender.strategies import STRATEGIES, named, within
from colike.recommender.views import Views
from colike.traversals import g, walks
from colike.traversals.schema import ITEM, PAIR_LABELS, USER, name_of

if TYPE_CHECKING:
    from colike.recommender.evaluation import Split

REFIT_SHARE = 0.05  # of the pairs
REFIT_ITEMS = 500  # made or changed
REFIT_REST = 10  # times as long as the last fit took, and at least as many seconds


class Core:
    def __init__(self, backend: Backend) -> None:
        self.store = Store(backend)
        self.catalog = Catalog(self.store)
        self.views = Views(self.store, self.catalog)
        self.models = Models(self.store, self.catalog, self.views)
        self._impressions = Impressions(self.store)
        self.store.listener = self._hear
        self._events_since_fit = 0
        self._fitting = asyncio.Lock()

    @classmethod
    async def open(cls, backend: Backend) -> Self:
        try:
            self = cls(backend)
            await self.store.open()
        except BaseException:
            await backend.close()
            raise
        return self

    async def close(self) -> None:
        await self._impressions.close()
        await self.store.backend.close()

    async def sync(self) -> None:
        await self.store.snapshot(None)
        await self.catalog.sync()

    def _hear(self, news: News) -> None:
        reshaped = news.vertices is not None and HEADER in news.vertices  # by new settings
        self._events_since_fit += sys.maxsize if reshaped else news.events
        for listener in self.catalog, self.views, self.models:
            listener.hear(news)

    # Recommending

    async def recommend(self, config: Config, request: Request, strict: bool) -> Recommendations:
        request, arm = assigned(config, request)
        reply = await pipeline.recommend(self, config, request, strict=strict)
        if arm and config.experiment and request.user:
            self._impressions.note(config.experiment, request.user, arm, reply)
        return reply

    async def recommend_each(self, config: Config, requests: Sequence[Request]) -> list[Recommendations]:
        return await asyncio.gather(*(self.recommend(config, request, False) for request in requests))

    async def experiment(self, experiment: Experiment) -> ExperimentReport:
        return await self._impressions.report(experiment)

    async def hold_out(self, progress: Progress) -> "Split":
        from colike.recommender.evaluation import hold_out

        return await hold_out(self, progress)

    async def gremlin(self, config: Config, request: Request) -> str:
        return await pipeline.gremlin(self, config, assigned(config, request)[0])

    async def run(self, bytecode: Bytecode) -> list[Any]:
        return await self.store.run(GraphTraversal(None, None, bytecode))

    async def check(self, config: Config) -> None:
        """Refuse a configuration that names no strategy, and store its settings."""
        if taken := [
            name
            for name, count in Counter([*STRATEGIES, *config.blends, *config.sources]).items()
            if count > 1
        ]:
            raise InvalidInput(f"The name {taken[0]!r} is taken. Give the blend or source another.")
        try:
            for name in config.named:
                within(config, name, fallbacks=True)
        except NotFound as error:
            raise InvalidInput(f"In the configuration: {error}") from None
        await self.store.configure(config.settings)

    async def ready(self) -> None:
        """Return once a request would be answered without delay."""
        await self.store.run(g.inject(1), quick=True)
        await self.sync()
        await self.models.get("auto", STRATEGIES["auto"].shape)

    # Fitting

    async def fit(self, name: str, background: bool, progress: Progress = silent) -> Fit:
        strategy = named(Config(), name)
        if strategy.train is None:
            fittable = ", ".join(name for name, each in STRATEGIES.items() if each.train)
            raise InvalidInput(f"{name} needs no fit. These do: {fittable}.")
        async with self._fitting:
            events = self._events_since_fit
            result = await training.fit(self, name, strategy.train, progress, background)
            if name == "auto":
                self._events_since_fit -= events
            if shape := strategy.shape:
                progress("Switching to the model (and compiling, the first time)", 1)
                await self.models.get(name, shape, latest=True)
            return result

    async def refit(self) -> Fit | None:
        """The upkeep of a service: fit `auto` again if enough has changed, and it has had its rest."""
        await self.sync()
        await self._impressions.expire()
        last = (await self.models.fits()).get("auto")
        pairs = sum([(await self.views.pairs(label)).sum() for label in PAIR_LABELS])
        if self._fitting.locked() or not pairs:
            return None
        if last:
            changed = max(self._events_since_fit, abs(pairs - last.pairs)) > REFIT_SHARE * last.pairs
            rested = time.time() - last.time > REFIT_REST * max(last.seconds, 1)
            if not rested or not (changed or self.models.fresh("auto") > REFIT_ITEMS):
                return None
        return await self.fit("auto", background=True)

    # Records

    async def record(self, events: Sequence[Event]) -> None:
        await self.store.record(events)

    async def write(self, changes: Changes, replace: bool = False) -> None:
        await self.store.write(changes, replace=replace)

    async def forget(self, user: str, item: str) -> None:
        await self.store.forget(user, item)

    async def delete(self, label: str, name: str) -> None:
        await self.store.delete(label, name)

    async def get(self, shape: type[E], name: str) -> E:
        try:
            return await self.store.get(shape, name)
        except NotFound as error:
            raise (await self.no_item(name) if shape is Item else error) from None

    async def browse(self, shape: type[E], search: str, after: str, n: int) -> list[E]:
        """The first `n` records whose id follows `after`, and whose id, title or name holds `search`."""
        if shape is Item:
            search = search.casefold()
            await self.sync()
            items = (
                self.catalog.items[number] for name, number in self.catalog.index.items() if name > after
            )
            found = (i for i in items if search in i.id.casefold() or search in (i.title or "").casefold())
            return heapq.nsmallest(n, found, key=lambda item: item.id)  # type: ignore[arg-type]
        walk = walks.listing(g, LABELS[shape], after, search).limit(n)
        return sorted(
            await self.store.records(shape, await self.store.ids(walk)), key=lambda record: record.id
        )

    async def users(self) -> list[str]:
        return [*map(name_of, await self.store.all(USER))]

    async def find_item(self, name: str) -> str:
        """The id of the item with this id, or else this title."""
        await self.sync()
        if name in self.catalog.index:
            return name
        items = [self.catalog.items[number] for number in self.catalog.index.values()]
        titled = [item for item in items if (item.title or "").casefold() == name.casefold()]
        titled = [item for item in titled if item.title == name] or titled
        if len(titled) > 1:
            listed = "".join(f"\n  {i.id}  {i.title}  {', '.join(i.categories)}" for i in titled[:20])
            raise InvalidInput(f"{len(titled)} items have the title {name!r}. Give one's id:{listed}")
        if not titled:
            raise await self.no_item(name, titles=True)
        return titled[0].id

    async def no_item(self, name: str, titles: bool = False) -> NotFound:
        """The error for an unknown item. It suggests none that a rule might keep from the caller."""
        await self.sync()
        catalog = self.catalog
        open_items = [catalog.items[n] for n in catalog.index.values() if n not in catalog.restricted]
        names = [item.title or item.id if titles else item.id for item in open_items]
        return await asyncio.to_thread(NotFound.among, ITEM, name, names)

    async def history(self, user: str, n: int) -> list[Pair]:
        known, history = await seeds.read_user(self, user)
        if known is None:
            raise NotFound(f"No user {user!r}.")
        latest_first = np.lexsort((self.catalog.order[history.item], -history.time))[:n]
        return [
            Pair(
                self.catalog.items[item].id,
                self.catalog.title(item),
                PAIR_LABELS[label],
                *map(_known, numbers),
            )
            for item, label, *numbers in zip(
                *(c[latest_first].tolist() for c in msgspec.structs.astuple(history)), strict=True
            )
        ]

    async def everything(self) -> AsyncIterator[Changes]:
        async for changes in self.store.everything():
            yield changes

    async def settings(self, patch: Patch) -> Settings:
        await self.store.configure(patch)
        return self.store.settings

    async def reserve(self, vertices: int, edges: int) -> None:
        await self.store.backend.reserve(vertices, edges)

    async def hide_others(self, listed: Collection[str]) -> int:
        await self.sync()
        items = (self.catalog.items[number] for number in self.catalog.index.values())
        patches = [
            {"id": item.id, "hidden": True} for item in items if not item.hidden and item.id not in listed
        ]
        await self.store.write(Changes(items=patches))
        return len(patches)

    async def stats(self) -> Stats:
        await self.sync()
        catalog = self.catalog
        likes, views, dislikes = [await self.views.pairs(label) for label in PAIR_LABELS]
        names = (name for number in catalog.index.values() for name in catalog.items[number].categories)
        categories = Counter(self.store.settings.aliases.get(name, name) for name in names)
        by_rank = np.sort(likes)[::-1][: len(catalog.index)]  # items may come and go while this is read
        ranks = sorted({round(rank) for rank in np.geomspace(1, len(by_rank) or 1, 60)})
        return Stats(
            users=(await self.store.run(g.users().count()))[0],
            items=len(catalog.index),
            pairs=int(likes.sum() + views.sum() + dislikes.sum()),
            likes=int(likes.sum()),
            dislikes=int(dislikes.sum()),
            views=int(views.sum()),
            mean_likes=float(likes.sum() / max(len(catalog.index), 1)),
            categories=dict(sorted(categories.items(), key=lambda entry: (-entry[1], entry[0]))),
            long_tail=[(rank, int(by_rank[rank - 1])) for rank in ranks if rank <= len(by_rank)],
            like_threshold=threshold(self.store.settings),
            models=await self.models.fits(),
            strategies={name: strategy.question for name, strategy in STRATEGIES.items()},
        )


def _known(number: float) -> float | None:
    return None if math.isnan(number) else float(f"{number:.7g}") if number < 1e7 else number
