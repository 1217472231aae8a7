"""Hiding some likes, to learn or to measure how well the rest predicts them."""

import numpy as np
from msgspec.structs import replace

from colike.models.data import LIKED, Mask, Pairs
from colike.models.matrices import places, shuffle_key

MIN_USERS = 200  # with fewer on both sides of one date, a split at that date measures mostly noise


def split(pairs: Pairs, share: float = 0.2) -> tuple[Pairs, Pairs]:
    """The pairs to fit on, and about `share` of the likes, held out.

    The cut is one date for everyone, if enough users have likes on both sides of it: nothing else keeps the
    future out of the fit (Ji et al. 2023, "A Critical Study on Data Leakage in Recommender System Offline
    Evaluation"). Users who came later are then held out whole, as the newcomers that they were. Failing that,
    it takes each user's latest likes, or random ones where there are no times, but never a user's only like.
    """
    liked = pairs.label == LIKED
    dates = pairs.since[liked & ~np.isnan(pairs.since)]
    if len(dates) > liked.sum() / 2:
        date = np.quantile(dates, 1 - share)
        later = pairs.since > date
        held = liked & later
        if len(np.intersect1d(pairs.user[held], pairs.user[liked & ~later])) >= MIN_USERS:
            past = pairs.select(~later)
            # A repeat after the date must not make its pair look recent.
            return replace(past, time=np.where(past.time > date, past.since, past.time)), pairs.select(held)
    held = np.zeros_like(liked)
    held[liked] = _latest(pairs.select(liked), share)
    return pairs.select(~held), pairs.select(held)


def _latest(likes: Pairs, share: float) -> Mask:
    counts = np.bincount(likes.user)[likes.user]
    quota = np.minimum(np.ceil(share * counts), counts - 1)
    latest: Mask = places(likes.user, -likes.since, shuffle_key(likes)) < quota
    return latest
