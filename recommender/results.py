"""From chosen candidates to the results that a caller sees."""

from functools import lru_cache

import numpy as np

from colike.models.data import Ints
from colike.recommender import rules
from colike.recommender.ask import Ask, Found
from colike.recommender.requests import Because, Recommendation
from colike.traversals.schema import CATEGORY, label_of, name_of


async def explained(ask: Ask, found: Found, positions: Ints) -> list[Recommendation]:
    """No reason names an item that is hidden, or that the user may not see."""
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
        results.append(Recommendation(item.id, item.caption, score, reason.parts, because))
    return results


@lru_cache(maxsize=10_000)
def _cited_label(vertex: str) -> Because:
    return Because("category" if label_of(vertex) == CATEGORY else "feature", name_of(vertex))
