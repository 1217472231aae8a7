import csv
import json

import duckdb
import pytest

from colike import InvalidInput, Item, NotFitted
from tests.support import AWKWARD, likes


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def test_rows_follow_the_services_rules(rec, tmp_path):
    await rec.put(Item("a", "Apples"), Item("b", "Bread"), Item("c", private=True))
    await rec.record(likes(ann="a b c", bob="a"))
    assert await rec.export(tmp_path / "out.jsonl", strategy="user-cf") == 1
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert row.items() >= {"user": "bob", "rank": 1, "item": "b", "title": "Bread", "score": 1}.items()
    assert row["reason"] == "Because of your interest in Apples"
    await rec.export(tmp_path / "out.parquet", strategy="user-cf")
    assert duckdb.read_parquet(str(tmp_path / "out.parquet")).fetchall()[0][:6] == tuple(row.values())[:6]


async def test_formulas_stay_text(rec, tmp_path):
    await rec.put(Item("-1", '=HYPERLINK("x")'), Item("2", " @SUM(A1)"))
    await rec.record(likes(**{"+u": "other"}))
    await rec.export(tmp_path / "out.csv", strategy="popular")
    cells = [(row["user"], row["item"], row["title"]) for row in read_csv(tmp_path / "out.csv")]
    assert cells == [("'+u", "'-1", '\'=HYPERLINK("x")'), ("'+u", "2", "' @SUM(A1)")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
async def test_what_was_sent_is_left_out(rec, tmp_path, suffix):
    names = [*AWKWARD, "=1", "'=1", "'a", "-2", " a "]
    await rec.put(*map(Item, names), Item("\U0010ffff last"))
    await rec.record({"user": name, "item": "own"} for name in names)
    await rec.export(tmp_path / f"first.{suffix}", n=len(names), strategy="popular")
    await rec.export(tmp_path / "second.csv", sent=tmp_path / f"first.{suffix}", strategy="popular")
    assert [row["item"] for row in read_csv(tmp_path / "second.csv")] == ["\U0010ffff last"] * len(names)


async def test_a_failed_export_leaves_the_old_file(rec, tmp_path):
    await rec.record(likes(ann="a"))
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(NotFitted):
        await rec.export(path, strategy="als")
    with pytest.raises(InvalidInput, match="as an earlier export"):
        await rec.export(path, sent=path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
