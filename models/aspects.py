"""Items that reviewers score alike on each aspect (aroma, palate, taste...)."""

import numpy as np

from colike.models.data import Floats, Ints, Links

SHRINKAGE = 1  # reviews
MAX_TARGETS = 5000  # the most reviewed items; comparing everything with everything would be quadratic
ITEMS_AT_ONCE = 500


def neighbours(means: Floats, reviews: Ints, style: Ints, n: int = 10) -> tuple[Links, Links]:
    """Each item's best `n` of another style, and its best `n` of any. A negative style means none.

    `means[item, aspect]` is NaN where nobody gave a score. Raw scores all point the same way, with cosines
    near 1, so each aspect is centred on its mean first. A target with few reviews is marked down.
    """
    items = np.flatnonzero((reviews > 0) & np.isfinite(means).any(axis=1))
    scores = means[items]
    centred = np.nan_to_num(scores - np.nansum(scores, axis=0) / np.isfinite(scores).sum(axis=0).clip(1))
    units = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    chosen = np.argsort(-reviews[items], kind="stable")[:MAX_TARGETS]
    targets = items[chosen]
    trusted = units[chosen].T * reviews[targets] / (reviews[targets] + SHRINKAGE)

    other, overall = [], []
    for rows in np.array_split(np.arange(len(items)), 1 + len(items) // ITEMS_AT_ONCE):
        sources = items[rows]
        similarity = units[rows] @ trusted
        similarity[sources[:, None] == targets] = 0
        overall.append(_best(similarity, sources, targets, n))
        similarity[(style[sources, None] == style[targets]) & (style[targets] >= 0)] = 0
        other.append(_best(similarity, sources, targets, n))
    return Links.join(other), Links.join(overall)


def _best(similarity: Floats, sources: Ints, targets: Ints, n: int) -> Links:
    best = np.argsort(-similarity, axis=1, kind="stable")[:, :n]
    scores = np.take_along_axis(similarity, best, axis=1)
    row, rank = np.nonzero(scores > 0)
    return Links(sources[row], targets[best[row, rank]], scores[row, rank])
