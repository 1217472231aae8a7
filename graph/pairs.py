"""From the events of one user and item to their one edge. Pure."""

import binascii
import hashlib
import math
import re
import struct
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from colike.graph.records import Event, Settings
from colike.traversals.schema import DISLIKED, LIKED, PAIR_LABELS, SAW

LIKE_THRESHOLD = 3.5
WEIGHTS = {"view": 0.2, "click": 0.2, "purchase": 2.0, "contribution": 2.0}  # any other kind weighs 1
GLANCES = {"view", "click"}  # activity that is no like
VERDICTS = {"like": LIKED, "dislike": DISLIKED, "skip": DISLIKED}

# Each edge repeats what a request needs of it in one `packed` string, so that a whole history travels as
# one value and becomes an array in one call. Its 30 bytes make base64 with no padding.
PACKED = [
    ("key", "<i8"),
    ("time", "<f8"),
    ("span", "<f4"),
    ("weight", "<f4"),
    ("rating", "<f4"),
    ("label", "<i2"),
]
_pack = struct.Struct("<qdfffh").pack

identity = msgspec.json.Encoder(order="deterministic").encode  # equal values, equal bytes

Edge = tuple[str, dict[str, Any]]  # label and properties


@lru_cache(maxsize=1 << 17)
def item_key(item: str) -> int:
    """What stands for an item in `packed`."""
    return int.from_bytes(hashlib.blake2b(item.encode(), digest_size=8).digest(), "little", signed=True)


def words(text: str) -> list[str]:
    """The distinct words of a text, in lower case."""
    return sorted(set(re.findall(r"[^\W\d_]{2,}", text.lower())))


def merge(events: Iterable[Event]) -> list[Event]:
    """One pair's events, the earlier arrivals first, with each repeat left out."""
    distinct: dict[object, Event] = {}
    for event in events:
        distinct.setdefault(event.id or identity(event), event)
    return list(distinct.values())


def _chronology(event: Event) -> tuple[float, bytes]:
    # Undated events count as the oldest, and keep their order of arrival. Events of one instant take an order
    # of their own, so that it does not matter which file came first.
    if event.time is None:
        return -math.inf, b""
    return event.time, identity(event)


def fold(events: Sequence[Event], settings: Settings) -> Edge:
    """The edge of a pair with these events: activity adds up, and of opinions the latest decides."""
    properties: dict[str, Any] = {}
    label, weight, opinion = SAW, 0.0, None
    first = last = math.nan
    for event in sorted(events, key=_chronology) if len(events) > 1 else events:
        if event.time is not None:
            first, last = min(event.time, first), event.time  # of a number and NaN, min takes the first
            properties["time"] = int(last)
        if event.rating is not None:
            properties["rating"], opinion = event.rating, event
        if event.aspects:
            properties["aspects"] = identity(event.aspects).decode()
        if event.text:
            properties["words"] = " ".join(words(event.text))
        if event.kind in VERDICTS:
            opinion = event
        else:
            weight += _weight(event.kind, settings) * (1.0 if event.value is None else event.value)
            label = label if event.kind in GLANCES else LIKED
    if opinion and (label := _verdict(opinion, settings)) == LIKED:
        weight += _weight("like", settings) * (opinion.value or 1.0 if opinion.kind == "like" else 1.0)

    rating = properties.get("rating", math.nan)
    packed = _pack(item_key(event.item), last, last - first, weight, rating, PAIR_LABELS.index(label))
    properties["weight"], properties["packed"] = weight, binascii.b2a_base64(packed, newline=False).decode()
    return label, properties


def threshold(settings: Settings) -> float:
    return LIKE_THRESHOLD if settings.like_threshold is None else settings.like_threshold


def _weight(kind: str, settings: Settings) -> float:
    return settings.weights.get(kind, WEIGHTS.get(kind, 1.0))


def _verdict(opinion: Event, settings: Settings) -> str:
    if opinion.rating is None or VERDICTS.get(opinion.kind) == DISLIKED:
        return VERDICTS[opinion.kind]
    return LIKED if opinion.rating >= threshold(settings) else DISLIKED
