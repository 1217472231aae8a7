"""Results that are too large, or that Python cannot read, fail alone."""

import asyncio

import pytest

from colike import ColikeError, g


@pytest.mark.parametrize(
    ("walk", "message"),
    [
        (lambda: g.users().both().both().both().both().id_().barrier(), "over 1,000,000 values"),
        (
            lambda: g.users().both().both().both().both().id_().aggregate("x").cap("x"),
            "over 1,000,000 values",
        ),
        (lambda: g.users().out_e().subgraph("x").cap("x"), "graph answered"),
    ],
)
async def test_a_bad_result_costs_no_other_request_its_reply(rec, walk, message):
    await rec.record({"user": f"u{user}", "item": f"i{item}"} for user in range(20) for item in range(20))
    bad, *good = await asyncio.gather(
        rec.run(walk()), *(rec.run(g.inject(n)) for n in range(20)), return_exceptions=True
    )
    assert isinstance(bad, ColikeError) and message in str(bad)
    assert good == [[n] for n in range(20)]
