"""Each released format has a folder here, of synthetic data, as that release wrote it."""

import gzip
from pathlib import Path

import pytest

from colike import Category, Item, Recommender, User
from tests.support import scores


async def test_format_1_opens_whole_with_its_settings_and_model(tmp_path):
    stored = Path(__file__).with_name("format-1.sqlite.gz").read_bytes()
    (tmp_path / "colike.sqlite").write_bytes(gzip.decompress(stored))
    async with Recommender.open(tmp_path) as rec:
        assert await rec.browse(Item) == [
            Item("a", "Assam", ["tea"], {"price": 4.5}),
            Item("b", "Bancha", ["tea"]),
            Item("c", "Cake"),
            Item("d", hidden=True),
            Item("e", group="club"),
        ]
        assert await rec.browse(User) == [User("ann", "Ann", groups={"club": "member"}), User("bob")]
        assert await rec.get(Category, "tea") == Category("tea", "drinks")
        assert [pair.label for pair in await rec.history("ann")] == ["disliked", *["liked"] * 4]

        reply = await rec.recommend("bob", category="drinks")
        assert reply.model_version == "35ec77c54138"
        assert scores(reply) == [("b", pytest.approx(3.949, rel=0.2))]

        bought = {"user": "bob", "item": "a", "kind": "purchase", "time": 10}
        await rec.record(bought | {"id": "order 1"}, bought | {"id": "order 2"})  # the first is stored
        assert [pair.weight for pair in await rec.history("bob")] == [1 + 3 + 3]
