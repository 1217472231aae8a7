"""The one way from a request to its reply: seeds, sources, rules, rank, explain."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from gremlin_python.process.graph_traversal import GraphTraversal
from gremlin_python.process.traversal import Column

from colike.errors import NotFound
from colike.graph.nodes import category_names, feature_values
from colike.graph.records import Group, User
from colike.models.data import Floats, History, Ints, Reason
from colike.recommender import rules, sources
from colike.recommender.ask import Ask, Found
from colike.recommender.config import Config
from colike.recommender.requests import Because, Recommendation, Recommendations, Request
from colike.recommender.sources import Strategy
from colike.recommender.strategies import STRATEGIES
from colike.traversals import __, render
from colike.traversals.schema import CATEGORY, GROUP, label_of, name_of, vertex_id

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
    ranking = None if name in config.blends else _strategy(config, name).ranking
    if ranking is None:
        reading = render(ask.walk().values("uid"))
        return f"// No traversal gives the result of {name}. This one reads its seeds.\n{reading}"
    best = await ranking(ask)
    if request.groups:
        joined = [vertex_id(GROUP, group) for group in (ask.user.groups if ask.user else ())]
        others = __.select(Column.keys).groups().not_(__.has_id(*joined or [""]))
        best = best.group().by(others).by(__.select(Column.values).sum_()).in_order()
    text = render(best.range_(request.offset, request.offset + request.n).rows())
    adjusted = request.niche or request.per_category or _boosts(ask)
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
    ask.whole = bool(request.niche or request.per_category or request.groups or _boosts(ask))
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


def _boosts(ask: Ask) -> dict[str, list[str | float]]:
    """The user's values for each kind of feature that has a boost."""
    values: dict[str, list[str | float]] = {}
    if ask.config.boosts:
        stated = (ask.user.features if ask.user else {}) | ask.request.features
        for kind, value in feature_values(stated, ask.core.store.settings):
            if kind in ask.config.boosts:
                values.setdefault(kind, []).append(value)
    return values


async def _adjusted(ask: Ask, found: Found) -> Found:
    """Boosts and the niche dial, each as a part of the score."""
    if not ask.whole:
        return found
    size = np.abs(np.nan_to_num(found.values, neginf=0))
    parts: dict[str, Floats] = {}
    for kind, values in _boosts(ask).items():
        shared = await rules.passing(ask, rules.having(kind, values), found.items)
        parts[f"same {kind}"] = size * ask.config.boosts[kind] * shared
    if ask.request.niche:
        likes = (await ask.core.views.pairs())[found.items]
        # Against the middle of the candidates, so that scores keep their scale.
        factor = ((1 + likes) / (1 + np.median(likes) if len(likes) else 1)) ** -ask.request.niche
        parts["niche"] = size * np.where(found.values > 0, factor - 1, 1 - 1 / factor)

    async def explain(positions: Ints) -> list[Reason]:
        reasons = await found.explain(positions)
        for reason, position in zip(reasons, positions, strict=True):
            reason.parts.update(
                {name: float(part[position]) for name, part in parts.items() if part[position]}
            )
        return reasons

    return Found(found.items, found.values + sum(parts.values()), explain)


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
        found = await _adjusted(ask, await _find(ask, name))
        if taken:
            found.values[np.isin(found.items, taken)] = -np.inf
        else:
            first = name
        if request.per_category:
            best = np.fromiter(islice(_varied(ask, found, counts), wanted - len(taken)), np.intp)
        else:
            best = _best(ask, found, wanted - len(taken))
        if not len(best):
            continue
        if floor is not None:
            found = _below(floor, found, best[0], name)
        results += await _explained(ask, found, best[max(request.offset - len(taken), 0) :])
        taken += found.items[best].tolist()
        if len(taken) == wanted:
            break
        floor, ask.whole = found.values[best[-1]], True
    return first if taken else names[0], results


def _best(ask: Ask, found: Found, n: int) -> Ints:
    """The positions of the best `n` that no rule excludes. Ties go to the smaller id."""
    values = found.values
    least = np.partition(values, -n)[-n] if len(values) > n else -np.inf
    (top,) = (values >= least if least > -np.inf else values > least).nonzero()
    return top[np.lexsort((ask.core.catalog.order[found.items[top]], -values[top]))[:n]]


def _varied(ask: Ask, found: Found, counts: Counter[str]) -> Iterator[int]:
    items, settings, most = ask.core.catalog.items, ask.core.store.settings, ask.request.per_category or 0
    for position in _best(ask, found, len(found.items)).tolist():
        categories = category_names(items[found.items[position]].categories, settings)
        if all(counts[category] < most for category in categories):
            counts.update(categories)
            yield position


def _below(floor: float, found: Found, best: int, name: str) -> Found:
    """A fallback's candidates, rescaled to follow a list whose last score is `floor`."""
    values = floor - (abs(floor) or 1) * (1 - found.values / (2 * abs(found.values[best]) or 1))

    async def explain(positions: Ints) -> list[Reason]:
        reasons = zip(await found.explain(positions), values[positions].tolist(), strict=True)
        return [Reason({name: value}, reason.items, reason.labels) for reason, value in reasons]

    return Found(found.items, values, explain)


async def _explained(ask: Ask, found: Found, positions: Ints) -> list[Recommendation]:
    catalog = ask.core.catalog
    reasons = await found.explain(positions)
    secret: set[int] = set()
    if catalog.restricted:
        cited = np.array([item for reason in reasons for item in reason.items], np.intp)
        secret = {
            *cited[await rules.private(ask, cited)].tolist(),
            *(i for i in cited.tolist() if catalog.items[i].hidden),
        }
    results = []
    for number, score, reason in zip(
        found.items[positions].tolist(), found.values[positions].tolist(), reasons, strict=True
    ):
        because = []
        if ask.request.reasons:
            because = [catalog.cited[item] for item in reason.items if item not in secret]
            because += map(_cited_label, reason.labels)
        item = catalog.items[number]
        results.append(Recommendation(item.id, item.title or item.id, score, reason.parts, because))
    return results


@lru_cache(maxsize=10_000)
def _cited_label(vertex: str) -> Because:
    return Because("category" if label_of(vertex) == CATEGORY else "feature", name_of(vertex))


async def _groups(ask: Ask, name: str) -> list[Recommendation]:
    """The groups that the user has not joined, each with the sum of its items' scores."""
    found, request, catalog = await _adjusted(ask, await _find(ask, name)), ask.request, ask.core.catalog
    joined = ask.user.groups if ask.user else {}
    members: dict[str, list[int]] = {}
    for position in _best(ask, found, len(found.items)).tolist():
        if (group := catalog.items[found.items[position]].group) and group not in joined:
            members.setdefault(group, []).append(position)
    scores = {group: float(found.values[positions].sum()) for group, positions in members.items()}
    page = sorted(scores, key=lambda group: (-scores[group], group))[request.offset :][: request.n]
    titles = {g.id: g.title for g in await ask.core.store.records(Group, [vertex_id(GROUP, g) for g in page])}
    leaders = await _explained(ask, found, np.array([members[group][0] for group in page], np.intp))
    return [
        Recommendation(
            group, titles.get(group) or group, scores[group], {name: scores[group]}, leader.because
        )
        for group, leader in zip(page, leaders, strict=True)
    ]
