"""Fitting `auto`: learn a mixture on held-out likes, then merge the signals of all the data with it."""

from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from colike.models import holdout
from colike.models.auto import kernels
from colike.models.auto.blend import Auto, assemble, labels_among, lists
from colike.models.auto.kernels import CO_LIKED, CONTENT, MAX_TERMS, NO_HISTORY, POPULAR, RECENT
from colike.models.auto.mixture import Examples, Mixture, learn
from colike.models.auto.signals import Evidence, gather, usual_best
from colike.models.auto.standing import says
from colike.models.auto.terms import Vocabulary
from colike.models.data import DISLIKED, Floats, Ints, Pairs, Progress, Traits
from colike.models.matrices import Matrix, capped, matrix, scaled, top, top_product

MERGED_NEIGHBOURS = 128
HELD_OUT = 0.06
MAX_WINDOWS = 3
MIN_USERS, MAX_USERS = 30, 8000  # to learn from in one window
ENOUGH_USERS = 3000  # to need no further window
CANDIDATES = 300  # for each of them, on average
BATCH, MAX_CELLS = 64, 4_000_000  # users, and users x items, at once; a small batch stays in the CPU's cache


def fit(pairs: Pairs, items: Sequence[Traits], users: Sequence[Traits], progress: Progress) -> Auto:
    """`users` goes unused: what a user states is matched with the items' traits when scoring."""
    # BLAS threads wait for each other by spinning, which is very slow on cores shared with a server.
    with threadpool_limits(1, "blas"):
        return _fit(pairs, items, progress)


def _fit(pairs: Pairs, items: Sequence[Traits], progress: Progress) -> Auto:
    progress("Reading features", 0.0)
    vocabulary = Vocabulary.fit(items)
    terms = vocabulary.vectors(items)
    terms.resize(pairs.shape[1], len(vocabulary.terms))
    pairs = capped(pairs.select((pairs.label != DISLIKED) & (pairs.weight > 0)))
    dated = len(np.unique(pairs.since[~np.isnan(pairs.since)])) > 1

    progress("Finding neighbours", 0.05)
    evidence = gather(pairs, terms, dated)
    parts = np.array([*(signal.part for signal in evidence.signals), CONTENT, POPULAR])
    mixture = Mixture.default(parts, len(evidence.standing), dated)

    # Weights learned from one stretch of time fit its accidents, so small data lends earlier ones.
    batches: list[Examples] = []
    past, heard = pairs, 0
    for window in range(MAX_WINDOWS):
        progress("Predicting held-out likes", 0.3 + 0.6 * window / MAX_WINDOWS)
        past, future = holdout.split(past, HELD_OUT)
        chosen = np.sort(np.random.default_rng(0).permutation(np.unique(future.user))[:MAX_USERS])
        if len(chosen) < MIN_USERS:
            break
        batches += _examples(chosen, past, future, terms, gather(past, terms, dated), mixture)
        heard += len(chosen)
        if heard >= ENOUGH_USERS:
            break
    if batches:
        progress("Learning weights", 0.9)
        mixture = learn(mixture, batches, dated)

    progress("Merging lists", 0.95)
    return _merge(evidence, mixture, vocabulary, terms)


def _examples(
    users: Ints, past: Pairs, future: Pairs, terms: Matrix, evidence: Evidence, start: Mixture
) -> Iterator[Examples]:
    """Each user's held-out likes, among rivals sampled in proportion to their default scores."""
    random, size = np.random.default_rng(0), past.shape[1]
    pulls, lengths = _pulls(past, users)
    profiles = top_product(pulls[CONTENT], terms, MAX_TERMS)
    readings = [(pulls[each.part], each.lists) for each in evidence.signals] + [(profiles, evidence.holders)]
    seen = matrix(past.weight, past.user, past.item, past.shape)[users]
    rewards = matrix(says(future.user), future.user, future.item, future.shape)[users]
    gains = start.gains(evidence.standing[:, :size])

    batch = np.clip(MAX_CELLS // size, 1, BATCH)
    for rows in (slice(first, first + batch) for first in range(0, len(users), batch)):
        values = [pull[rows] @ its_lists for pull, its_lists in readings]
        scales = np.exp(np.outer(start.growth, lengths[rows]))[start.part]
        scores = reduce(add, map(scaled, values, scales, gains)).toarray() + gains[-1]
        scores[seen[rows].nonzero()] = 0
        chance = np.minimum(CANDIDATES * scores / scores.sum(axis=1, keepdims=True), 1)
        chance[rewards[rows].nonzero()] = 1
        user, item = cells = np.nonzero(random.random(chance.shape, np.float32) < chance)
        signals = np.array([*(each.toarray()[cells] for each in values), np.ones(len(user), np.float32)])
        standing = np.ascontiguousarray(evidence.standing[:, item])
        yield Examples(user, signals, standing, lengths[rows][user], 1 / chance[cells], rewards[rows][cells])


def _pulls(pairs: Pairs, users: Ints) -> tuple[list[Matrix], Floats]:
    """The seeds that serving would use: a user-by-item matrix for each personal part, and the lengths."""
    size = pairs.shape[1]
    bounds = np.searchsorted(pairs.user, [users, users + 1]).T
    histories = [pairs.history(slice(*each)) for each in bounds]
    seeds = [kernels.seeds(each.item, each.label, each.weight, each.time, size) for each in histories]
    starts = np.cumsum([0, *(len(each.item) for each in seeds)], dtype=np.int32)
    items = np.concatenate([each.item for each in seeds])
    pulls = np.hstack([each.pull for each in seeds])
    matrices = [Matrix((pull, items, starts), (len(users), size), copy=True) for pull in pulls]
    return matrices, np.array([each.length for each in seeds], np.float32)


def _merge(evidence: Evidence, mixture: Mixture, vocabulary: Vocabulary, terms: Matrix) -> Auto:
    size, likes = terms.shape[0], evidence.likes[:-1]
    # Serving tilts from an empty history, so that the baseline is a newcomer's ranking as it stands.
    tilt = mixture.tilts(evidence.standing)
    *gains, content_gain, popular_gain = mixture.gains(evidence.standing) * np.exp(tilt * float(NO_HISTORY))
    empty = sparse.csr_array((size, size), dtype=np.float32)
    merged = {CO_LIKED: empty, RECENT: empty}
    holders = scaled(evidence.holders, columns=content_gain)
    weights = {"popular": float(popular_gain.max())}
    if holders.nnz:
        weights["content"] = usual_best(top_product(terms, holders, 1), likes)
    for signal, gain in zip(evidence.signals, gains, strict=True):
        weighted = scaled(signal.lists, columns=gain)
        merged[signal.part] = merged[signal.part] + weighted
        if weighted.nnz:
            weights[signal.name] = weights.get(signal.name, 0) + usual_best(weighted, likes)

    tables = assemble(
        *(lists(top(each, MERGED_NEIGHBOURS)) for each in merged.values()),
        *map(lists, (empty, terms, holders)),
        is_label=labels_among(vocabulary.terms),
        likes=likes,
        baseline=popular_gain[:size],
        tilt=tilt[:size],
        growth=mixture.growth,
    )
    link = usual_best(merged[CO_LIKED] + merged[RECENT], likes)
    shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
    return Auto(tables, vocabulary, evidence.likes, content_gain, popular_gain, tilt, link, shares)
