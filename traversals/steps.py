"""The step library. Steps chain with each other and with plain Gremlin:

    g.item("sous-vide-chicken").co_liked().in_category("chicken").top(10)
    g.user("emma").liked().co_likers().liked().unseen().top(10)

A step is defined once, as a method here. Its anonymous form (`__.liked()`), its name at the Gremlin Console
and its printed text all derive from that. A step is a function of its arguments alone, has no lambda, and
means the same on TinkerPop 3.7 and 3.8.
"""

import copy
import time
from typing import Any, Self, cast

from gremlin_python.process.graph_traversal import GraphTraversal, GraphTraversalSource
from gremlin_python.process.traversal import Bytecode, Column, Order, P, TraversalStrategies
from gremlin_python.structure.graph import Graph

from colike.traversals.schema import (
    CATEGORY,
    DISLIKED,
    FEATURE,
    GROUP,
    HAS_CATEGORY,
    HAS_FEATURE,
    ITEM,
    LIKED,
    MEMBER_OF,
    NAMESPACE,
    PART_OF,
    USER,
    feature_id,
    vertex_id,
)

MAX_CATEGORY_DEPTH = 20
OWN = "own"  # the side effect that holds where a walk began: the user, and the items already known

# The results of gremlinpython's untyped steps are typed by the methods that return them.
# mypy: disable-error-code="no-any-return"


class Walk(GraphTraversal):  # type: ignore[misc]
    """A traversal with colike's steps."""

    def clone(self) -> Self:
        return type(self)(self.graph, self.traversal_strategies, copy.deepcopy(self.bytecode))

    def then(self, steps: GraphTraversal) -> Self:
        """Go on with the steps of an anonymous traversal."""
        self.bytecode.step_instructions += steps.bytecode.step_instructions
        return self

    # Hops

    def liked(self) -> Self:
        """From people to the items that they liked."""
        return self.out(LIKED)

    def likers(self) -> Self:
        """From items to the people who liked them."""
        return self.in_(LIKED)

    def co_likers(self) -> Self:
        """From items to the other people who liked any of them, once each."""
        return self.likers().dedup().unseen()

    def co_liked(self, reflexive: bool = False) -> Self:
        """From items to what their likers liked, once for each path. `reflexive` keeps the paths back."""
        if reflexive:
            return self.likers().liked()
        return self.aggregate(OWN).co_liked(reflexive=True).unseen()

    def categories(self) -> Self:
        """From items to their categories."""
        return self.out(HAS_CATEGORY)

    def traits(self) -> Self:
        """From items or people to their categories, and their features other than quantities and noes."""
        return self.out(HAS_CATEGORY, HAS_FEATURE).has_not("number").not_(__.has("value", "false"))

    def items(self) -> Self:
        """From categories, features or groups to their items, once for each path."""
        return self.barrier().in_(HAS_CATEGORY, HAS_FEATURE, PART_OF).has_label(ITEM)

    def groups(self) -> Self:
        """From items to the groups that they are part of."""
        return self.out(PART_OF)

    def parents(self) -> Self:
        """From categories to themselves and all above them."""
        return self.emit().repeat(__.out(PART_OF)).times(MAX_CATEGORY_DEPTH)

    def children(self) -> Self:
        """From categories to themselves and all below them."""
        return self.emit().repeat(__.in_(PART_OF)).times(MAX_CATEGORY_DEPTH)

    # Filters

    def unseen(self) -> Self:
        """Drop where the walk began: the item, or the user and all that the user liked or disliked."""
        # The barrier merges the paths to each vertex, so that it is tested once.
        return self.barrier().where(P.without(OWN))

    def in_category(self, *names: str) -> Self:
        """Keep items in any of these categories, or in one below them."""
        return self.where(__.categories().parents().has_id(P.within(_ids(CATEGORY, names))))

    def having(self, kind: str, *values: str | float) -> Self:
        """Keep items whose feature `kind` has any of these values."""
        return self.where(__.out(HAS_FEATURE).has_id(P.within([feature_id(kind, each) for each in values])))

    def measuring(self, kind: str, predicate: P) -> Self:
        """Keep items whose quantity `kind` passes the predicate, as in `measuring("price", P.lt(10))`."""
        return self.where(__.out(HAS_FEATURE).has("kind", kind).has("number", predicate))

    def among(self, *ids: str) -> Self:
        """Keep only these items."""
        return self.has_id(P.within(_ids(ITEM, ids)))

    def excluding(self, *ids: str) -> Self:
        """Drop these items."""
        return self.not_(__.among(*ids))

    def available(self) -> Self:
        """Drop items that are hidden, expired or full."""
        places_left = __.union(__.values("capacity"), __.in_(MEMBER_OF).constant(-1)).sum_()
        return self.not_(
            __.or_(
                __.has("hidden", True),
                __.has("expires", P.lte(time.time())),
                __.has("capacity").where(places_left.is_(P.lte(0))),
            )
        )

    def visible_to(self, user: str | None = None) -> Self:
        """Drop private items, and items in private groups, unless the user is a member."""
        barred = __.union(__.identity(), __.groups()).has("private", True)
        if user is not None:
            barred.not_(__.as_("private").V(vertex_id(USER, user)).out(MEMBER_OF).where(P.eq("private")))
        return self.not_(barred)

    # Results

    def ranked(self, by: "Walk | None" = None) -> Self:
        """Each vertex with its score, best first, and ties by id.

        The score is the number of paths to the vertex, or else what `by` reduces those paths to.
        """
        return (self.group_count() if by is None else self.group().by().by(by)).in_order()

    def in_order(self) -> Self:
        """From a map of vertices to scores, to its entries: best first, and ties by id."""
        return self.unfold().order().by(Column.values, Order.desc).by(__.select(Column.keys).id_())

    def rows(self) -> Self:
        """From ranked vertices to plain rows of id, title and score."""
        return (
            self.project("id", "title", "score")
            .by(__.select(Column.keys).values("uid"))
            .by(__.select(Column.keys).coalesce(__.values("title"), __.values("uid")))
            .by(Column.values)
        )

    def top(self, n: int = 10, by: "Walk | None" = None) -> Self:
        """The best `n`, as rows of id, title and score."""
        return self.ranked(by).limit(n).rows()

    def like_count(self) -> Self:
        """From an item to the number of people who liked it."""
        return self.in_e(LIKED).count()


class Source(GraphTraversalSource):  # type: ignore[misc]
    """A `g` with colike's start steps."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.graph_traversal = Walk

    def user(self, id: str) -> Walk:
        """The user with this id."""
        own = __.union(__.identity(), __.out(LIKED, DISLIKED))
        return self.V(vertex_id(USER, id)).side_effect(own.aggregate(OWN))

    def item(self, name: str) -> Walk:
        """The item with this id, or else those with this title."""
        titled = __.V().has("title", name).has(NAMESPACE, ITEM)
        return self.V(vertex_id(ITEM, name)).fold().coalesce(__.unfold(), titled).aggregate(OWN)

    def basket(self, *ids: str) -> Walk:
        """The items with these ids."""
        return self.V(*_ids(ITEM, ids)).aggregate(OWN)

    def category(self, *names: str) -> Walk:
        """The categories with these names."""
        return self.V(*_ids(CATEGORY, names))

    def group(self, id: str) -> Walk:
        """The group with this id."""
        return self.V(vertex_id(GROUP, id))

    def feature(self, kind: str, *values: str | float) -> Walk:
        """The features of this kind: those with these values, or all."""
        if values:
            return self.V(*(feature_id(kind, each) for each in values))
        return self.V().has("kind", kind).has(NAMESPACE, FEATURE)

    def users(self) -> Walk:
        """Every user."""
        return self.V().has(NAMESPACE, USER)

    def items(self) -> Walk:
        """Every item."""
        return self.V().has(NAMESPACE, ITEM)


def _ids(label: str, names: tuple[str, ...]) -> list[str]:
    # `V()` with no ids means every vertex, so no names become the one id that nothing has.
    return [vertex_id(label, name) for name in names or ("",)]


def source(plain: GraphTraversalSource) -> Source:
    """A gremlinpython `g`, connected or not, with colike's steps added."""
    return Source(plain.graph, plain.traversal_strategies, plain.bytecode)


class _Anonymous:
    def __getattr__(self, step: str) -> Any:
        if not hasattr(Walk, step):  # gremlinpython would take a mistyped step for a property's name
            raise AttributeError(f"No step {step!r}.")
        return getattr(Walk(None, None, Bytecode()), step)


__ = cast(Walk, _Anonymous())
g = Source(Graph(), TraversalStrategies())
"""A source that is connected to nothing: give its traversals to `Recommender.run` or `render`."""
