from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from colike import Item, g
from colike.engine.embedded import Embedded
from colike.traversals import render
from colike.traversals.schema import name_of, vertex_id
from tests.support import AWKWARD


@given(st.text(), st.text())
def test_vertex_ids_are_safe_reversible_and_in_order(a, b):
    first, second = vertex_id("item", a), vertex_id("item", b)
    assert name_of(first) == a
    assert all("!" < character <= "~" and character not in ",-" for character in first)
    assert (first < second) == (a < b)


@pytest.fixture
def evaluate(backend):
    if not isinstance(backend, Embedded):
        pytest.skip("needs a server that takes scripts")

    async def run(text):
        await backend.run(g.inject(1))  # through the gate, and so after the last write
        return await backend.pool.evaluate(text)

    return run


async def test_text_gives_the_same_result_whatever_ids_hold(rec, evaluate):
    await rec.put(*(Item(name, f"{name}!", [name], {name: name}) for name in AWKWARD))
    await rec.record({"user": "u", "item": name} for name in AWKWARD)
    for name, other in pairwise(AWKWARD):
        walk = g.item(f"{name}!").co_liked().in_category(other).having(other, other).top(3)
        assert await evaluate(render(walk)) == [{"id": other, "title": f"{other}!", "score": 1}]


async def test_more_ids_than_a_java_call_takes(rec, evaluate):
    names = [str(number) for number in range(400)]
    await rec.put(*map(Item, names))
    assert await evaluate(render(g.basket(*names).excluding(*names[:300]).count())) == [100]
