"""A request with its seeds read from the graph: what every source and rule is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from colike.graph.records import User
from colike.models.data import LIKED, Floats, History, Ints, Reason, Traits
from colike.recommender.config import Config
from colike.recommender.requests import Request
from colike.traversals import Walk, g
from colike.traversals.schema import ITEM, vertex_id
from colike.traversals.steps import OWN

if TYPE_CHECKING:
    from colike.recommender.core import Core

# mypy: disable-error-code="no-any-return"

NO_TRAITS = Traits()


class Found(NamedTuple):
    """Candidates and their scores, in any order. One that a rule has excluded scores minus infinity."""

    items: Ints
    values: Floats
    explain: Callable[[Ints], Awaitable[list[Reason]]]  # given positions in `items`


@dataclass
class Ask:
    core: "Core"
    config: Config
    request: Request
    user: User | None  # None if there is none, or the graph does not know them
    history: History  # the user's
    basket: list[int]
    whole: bool = False  # whether every candidate is needed, or the best will do
    model_version: str | None = None  # set by a source that uses one

    @property
    def seeds(self) -> History:
        """The items asked about, or else the user's."""
        return History.of(self.basket) if self.basket else self.history

    @property
    def liked(self) -> Ints:
        """The seeds that are likes, the latest first."""
        seeds = self.seeds
        latest_first = np.argsort(-seeds.time, kind="stable")
        return seeds.item[latest_first[seeds.label[latest_first] == LIKED]]

    @cached_property
    def stated(self) -> Traits:
        """The user's features and the request's. A request may state a `category` as it would a feature."""
        features = (self.user.features if self.user else {}) | self.request.features
        if not features:
            return NO_TRAITS
        named = features.get("category", [])
        categories = [
            each for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)
        ]
        return self.core.catalog.traits(features, categories)

    def walk(self) -> Walk:
        """The walk to the liked seeds."""
        ids = [self.core.catalog.items[number].id for number in self.basket]
        if self.user is None:
            return g.basket(*ids)
        start = g.user(self.user.id)
        return start.V(*(vertex_id(ITEM, each) for each in ids)).aggregate(OWN) if ids else start.liked()
