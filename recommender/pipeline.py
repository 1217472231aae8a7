"""The one way from a request to its reply: seeds, sources, rules, rank, explain."""

import os
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from gremlin_python.process.graph_traversal import GraphTraversal
from gremlin_python.process.traversal import Column

from colike.errors import NotFound
from colike.graph.records import Group, User
from colike.models.data import History, Ints
from colike.recommender import ranking, rules, sources
from colike.recommender.ask import Ask, Found
from colike.recommender.config import Config
from colike.recommender.requests import Recommendation, Recommendations, Request
from colike.recommender.results import explained
from colike.recommender.sources import Strategy
from colike.recommender.strategies import STRATEGIES
from colike.traversals import __, render
from colike.traversals.schema import GROUP, vertex_id

if TYPE_CHECKING:
    from colike.recommender.core import Core

NO_HISTORY = History.of()
_decode_user = msgspec.json.Decoder(User).decode


async def recommend(core: "Core", config: Config, request: Request, *, strict: bool) -> Recommendations:
    """With `strict`, an unknown item is an error; without, it is skipped."""
    name = request.strategy or "auto"
    ask, unknown = await seeds(core, config, request, strict=strict)
    names = _in_turn(ask, name)
    if request.groups:
        answered, results = names[0], await _groups(ask, names[0])
    else:
        answered, results = await _page(ask, names)
    fallback = None if answered == name else answered
    return Recommendations(os.urandom(12).hex(), name, fallback, ask.model_version, results, unknown)


async def gremlin(core: "Core", config: Config, request: Request, *, strict: bool) -> str:
    """The traversal that gives the request's results, under a comment if it gives less than that."""
    ask, _ = await seeds(core, config, request, strict=strict)
    name = _in_turn(ask, request.strategy or "auto")[0]
    traversal = None if name in config.blends else _strategy(config, name).ranking
    if traversal is None:
        reading = render(ask.walk().values("uid"))
        return f"// No traversal gives the result of {name}. This one reads its seeds.\n{reading}"
    best = await traversal(ask)
    if request.groups:
        joined = [vertex_id(GROUP, group) for group in (ask.user.groups if ask.user else ())]
        others = __.select(Column.keys).groups().not_(__.has_id(*joined or [""]))
        best = best.group().by(others).by(__.select(Column.values).sum_()).in_order()
    text = render(best.range_(request.offset, request.offset + request.n).rows())
    adjusted = request.niche or request.per_category or ranking.boosts(ask)
    return f"// Boosts, niche and per_category are applied after this.\n{text}" if adjusted else text


# Seeds


async def seeds(core: "Core", config: Config, request: Request, *, strict: bool) -> tuple[Ask, list[str]]:
    catalog = core.catalog
    snapshot = await core.store.snapshot(request.user)
    await catalog.sync()
    ask = Ask(core, config, request, None, NO_HISTORY, [])
    if snapshot:
        items, rows = catalog.unpack(snapshot.packed)
        if len(items) and items.min() < 0:
            items, rows = items[items >= 0], rows[items >= 0]
        columns = (
            rows["label"].astype(np.int8),
            rows["weight"].copy(),
            rows["time"].copy(),
            rows["rating"].copy(),
        )
        ask.user, ask.history = _decode_user(snapshot.record), History(items, *columns)
    ask.whole = bool(request.niche or request.per_category or request.groups or ranking.boosts(ask))
    if not request.items:
        return ask, []

    known = {name: catalog.index[name] for name in request.items if name in catalog.index}
    if catalog.restricted and known:  # to those who may not see it, a private item does not exist
        barred = await rules.private(ask, np.array([*known.values()]))
        known = {name: number for (name, number), out in zip(known.items(), barred, strict=True) if not out}
    ask.basket, unknown = [*known.values()], [name for name in request.items if name not in known]
    if strict and unknown:
        raise await core.no_item(unknown[0])
    return ask, unknown


# Sources and rules


def _in_turn(ask: Ask, name: str) -> list[str]:
    """The strategy, then those that fill what it leaves."""
    blend = ask.config.blends.get(name)
    strategy = None if blend else _strategy(ask.config, name)
    if (strategy is None or strategy.personal) and not (ask.user or ask.basket or ask.request.features):
        return [*blend.fallbacks, "popular"] if blend else ["popular"]
    return [name, *(blend.fallbacks if blend else strategy.fallbacks if strategy else ())]


def _strategy(config: Config, name: str) -> Strategy:
    if name in STRATEGIES:
        return STRATEGIES[name]
    if name not in config.sources:
        raise NotFound.among("strategy", name, [*STRATEGIES, *config.blends, *config.sources])
    steps = GraphTraversal(None, None, config.sources[name])
    return sources.from_seeds("", lambda seeds: seeds.then(steps).has_label("item"), None)


async def _find(ask: Ask, name: str) -> Found:
    blend = ask.config.blends.get(name)
    if blend is None:
        return await rules.apply(ask, await _strategy(ask.config, name).find(ask, name))
    ask.whole = True
    members = [(await _find(ask, member), weight, member) for member, weight in blend.weights.items()]
    found = sources.mixed(ask, members)
    if blend.within:
        inside = await _find(ask, blend.within)
        found.values[~np.isin(found.items, inside.items[inside.values > -np.inf])] = -np.inf
    return found


# Rank and explain


async def _page(ask: Ask, names: list[str]) -> tuple[str, list[Recommendation]]:
    """The page, and which strategy the list begins with."""
    request = ask.request
    wanted, first = request.offset + request.n, names[0]
    taken: list[int] = []
    counts: Counter[str] = Counter()
    results: list[Recommendation] = []
    floor = None
    best: Ints
    for name in names:
        found = await ranking.adjusted(ask, await _find(ask, name))
        if taken:
            found.values[np.isin(found.items, taken)] = -np.inf
        else:
            first = name
        if request.per_category:
            best = np.fromiter(islice(ranking.varied(ask, found, counts), wanted - len(taken)), np.intp)
        else:
            best = ranking.best(ask, found, wanted - len(taken))
        if not len(best):
            continue
        if floor is not None:
            found = ranking.below(floor, found, best[0], name)
        results += await explained(ask, found, best[max(request.offset - len(taken), 0) :])
        taken += found.items[best].tolist()
        if len(taken) == wanted:
            break
        floor, ask.whole = found.values[best[-1]], True
    return first if taken else names[0], results


async def _groups(ask: Ask, name: str) -> list[Recommendation]:
    """The groups that the user has not joined, each with the sum of its items' scores."""
    found, request, catalog = (
        await ranking.adjusted(ask, await _find(ask, name)),
        ask.request,
        ask.core.catalog,
    )
    joined = ask.user.groups if ask.user else {}
    members: dict[str, list[int]] = {}
    for position in ranking.best(ask, found, len(found.items)).tolist():
        if (group := catalog.items[found.items[position]].group) and group not in joined:
            members.setdefault(group, []).append(position)
    scores = {group: float(found.values[positions].sum()) for group, positions in members.items()}
    page = sorted(scores, key=lambda group: (-scores[group], group))[request.offset :][: request.n]
    titles = {g.id: g.title for g in await ask.core.store.records(Group, [vertex_id(GROUP, g) for g in page])}
    leaders = await explained(ask, found, np.array([members[group][0] for group in page], np.intp))
    return [
        Recommendation(
            group, titles.get(group) or group, scores[group], {name: scores[group]}, leader.because
        )
        for group, leader in zip(page, leaders, strict=True)
    ]
