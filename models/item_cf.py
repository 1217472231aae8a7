"""Adjusted-cosine similarity (Sarwar et al. 2001, "Item-Based Collaborative Filtering Recommendation
Algorithms"), shrunk by its support (Bell & Koren 2007, "Scalable Collaborative Filtering...")."""

import numpy as np

from colike.models.data import Links, Pairs
from colike.models.matrices import capped, matrix, places

MIN_PEOPLE = 3  # one person's cosine is always 1 or -1
SHRINKAGE = 10  # people
ITEMS_AT_ONCE = 500


def neighbours(pairs: Pairs, n: int = 20) -> Links:
    """Each item's `n` best positive similarities. A rating at its user's mean is skipped."""
    rated = capped(pairs.select(~np.isnan(pairs.rating)))
    means = np.bincount(rated.user, rated.rating)[rated.user] / np.bincount(rated.user)[rated.user]
    by_user = matrix(rated.rating - means, rated.user, rated.item, pairs.shape)
    by_item, squares, raters = by_user.T.tocsr(), by_user.power(2), abs(by_user.sign())

    found = []
    for first in range(0, pairs.shape[1], ITEMS_AT_ONCE):
        rows = by_item[first : first + ITEMS_AT_ONCE]
        its_raters = abs(rows.sign())
        people = (its_raters @ raters).tocoo()
        enough = (people.data >= MIN_PEOPLE) & (people.row + first != people.col)
        if not enough.any():
            continue
        row, target, support = people.row[enough], people.col[enough], people.data[enough]
        # Both lengths are over the people who rated both items.
        product, own, other = (
            each.sorted_indices()[row, target].astype(np.float64)
            for each in (rows @ by_user, rows.power(2) @ raters, its_raters @ squares)
        )
        score = product / np.sqrt(own * other) * support / (support + SHRINKAGE)
        best = np.flatnonzero((score > 0) & (places(row, -score, target) < n))
        best = best[np.lexsort((target[best], -score[best], row[best]))]
        found.append(Links(row[best] + first, target[best], score[best]))
    return Links.join(found)
