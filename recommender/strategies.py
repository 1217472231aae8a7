"""The catalogue. To add a strategy, name it here: filters, paging, reasons, tests and evaluation follow."""

import time

import numpy as np

from colike.recommender import sources, training
from colike.recommender.ask import Ask, Found
from colike.recommender.sources import (
    Strategy,
    counting,
    from_seeds,
    ranked,
    shared_people,
    shared_traits,
    walking,
)
from colike.traversals import Walk, __, walks

# mypy: disable-error-code="no-any-return"

AUTO = "colike.models.auto:Blend"
DAY = 86_400
TRENDING_DAYS = 7


async def auto(ask: Ask, name: str) -> Found:
    served = await ask.core.models.get(name, AUTO)
    if served is None:
        return await (_BEFORE_A_FIT if len(ask.liked) else STRATEGIES["features"]).find(ask, "walk")
    ask.model_version = served.version
    found = await served.score(ask.seeds, ask.stated)
    if ask.basket and len(ask.history.item):  # the item on screen counts as much as the whole history
        return sources.mixed(
            ask, [(found, 1.0, None), (await served.score(ask.history, ask.stated), 1.0, None)]
        )
    return found


async def features(ask: Ask) -> Walk:
    stated = [__.V(*ask.stated.labels)] if ask.stated.labels else []
    # `fold` leaves one traverser even where there are no likes, from which to reach the stated features.
    return ranked(ask, ask.walk().fold().union(__.unfold().traits(), *stated).items())


async def likes(ask: Ask) -> tuple[str, Walk]:
    return "liked", __.like_count()


async def recent_likes(ask: Ask) -> tuple[str, Walk]:
    """Counted back from the day of the latest like, so that old data has trends too."""
    latest = await ask.core.views.of_pairs("latest", walks.latest_like)
    last = latest[latest <= time.time() + DAY].max(initial=0)  # a date in the future is a mistake
    since = (last // DAY - TRENDING_DAYS + 1) * DAY
    return f"liked since {since}", walks.recent_likes(since)


async def random(ask: Ask, name: str) -> Found:
    catalog = ask.core.catalog
    draws = np.random.default_rng(ask.request.seed).random(len(catalog.index))
    items = np.flatnonzero(~catalog.deleted)
    return sources.plain(ask, name, items[catalog.order[items].argsort()], draws)


_BEFORE_A_FIT = from_seeds("", walks.nearby, shared_people)

STRATEGIES: dict[str, Strategy] = {
    "auto": Strategy(
        "What is best to show, all things considered?", auto, None, training.model(AUTO), AUTO, ["popular"]
    ),
    "co-like": from_seeds("What did people who liked this also like?", walks.co_like, shared_people),
    "user-cf": from_seeds("What do people who share a like with me like?", walks.user_cf, shared_people),
    "same-category": from_seeds(
        "What of the same kind did they also like?", walks.same_category, shared_people
    ),
    "paths": from_seeds("What do people like, the more so the more we share?", walks.paths, shared_people),
    "features": walking("What has the features of what I like?", features, shared_traits),
    "popular": counting("What do most people like?", likes, least=0),
    "trending": counting("What did most people like in the last week?", recent_likes, least=1),
    "random": Strategy("What else is there?", random, personal=False),
}
