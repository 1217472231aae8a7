"""The default model: weighted neighbour lists, added up over a history."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from colike.models.data import (
    DISLIKED,
    LIKED,
    MAX_REASONS,
    Arrays,
    Floats,
    Fresh,
    History,
    Ints,
    Pairs,
    Progress,
    Reason,
    Scores,
    Traits,
)


class Blend(Struct, frozen=True):
    lists: sparse.csr_array
    baseline: Floats

    @property
    def weights(self) -> dict[str, float]:
        return {"walk": 1.0}

    def score(self, history: History, stated: Traits) -> Scores:
        seeds = history.item[(history.label != DISLIKED) & (history.item < self.lists.shape[0])]
        rows = self.lists[seeds]
        items = np.unique(rows.indices)
        values = rows.sum(axis=0)[items]

        def explain(positions: Ints) -> list[Reason]:
            gifts = rows[:, items[positions]].toarray().T
            best = [[int(seeds[k]) for k in np.argsort(-gift)[:MAX_REASONS] if gift[k]] for gift in gifts]
            return [Reason({"walk": float(values[p])}, b, []) for p, b in zip(positions, best, strict=True)]

        return Scores(items, values, explain)

    def with_fresh(self, fresh: Mapping[int, Fresh]) -> Self:
        return self

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        lists = self.lists
        return {"data": lists.data, "indices": lists.indices, "indptr": lists.indptr, "base": self.baseline}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        size = len(arrays["base"])
        lists = sparse.csr_array((arrays["data"], arrays["indices"], arrays["indptr"]), shape=(size, size))
        return cls(lists, arrays["base"])


def fit(pairs: Pairs, items: Sequence[Traits], users: Sequence[Traits], progress: Progress) -> Blend:
    liked = pairs.select(pairs.label == LIKED)
    likes = sparse.csr_array((np.ones(len(liked.user), np.float32), (liked.user, liked.item)), pairs.shape)
    per_user, per_item = np.maximum(likes.sum(axis=1), 1), np.maximum(likes.sum(axis=0), 1)
    back = sparse.csr_matrix(likes.T * per_item[:, None] ** -0.8)
    forth = sparse.csr_matrix(likes / per_user[:, None] * per_item**-0.1)
    lists = sparse.csr_array(sp_matmul_topn(back, forth, 100) if likes.nnz else back @ forth)
    progress("walk", 1.0)
    return Blend(lists, np.log1p(likes.sum(axis=0)))
