import numpy as np
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from colike.models import metrics

items = st.integers(0, 15)


@settings(derandomize=True)
@given(st.lists(items, unique=True, min_size=1), st.sets(items, min_size=1), st.integers(1, 12))
def test_accuracy_agrees_with_trec_eval(ranking, relevant, n):
    names = "recall", "ndcg_cut", "success"
    judge = pytrec_eval.RelevanceEvaluator({"u": {str(k): 1 for k in relevant}}, {f"{m}.{n}" for m in names})
    expected = judge.evaluate({"u": {str(item): -float(rank) for rank, item in enumerate(ranking)}})["u"]
    assert metrics.accuracy(ranking, relevant, n) == pytest.approx([expected[f"{m}_{n}"] for m in names])


def test_empty_lists_score_nothing():
    assert metrics.accuracy([], {1}, 10) == (0, 0, 0)
    assert metrics.coverage([[]], 0) == metrics.popularity_bias([[]], np.ones(3)) == 0


def test_coverage_counts_an_item_once():
    assert metrics.coverage([[0, 1], [1, 2]], 10) == 0.3


def test_popularity_bias_by_hand():
    likes = np.array([9, 1, 1, 5])
    assert metrics.popularity_bias([[0], [0]], likes) == 7 / 8
    assert metrics.popularity_bias([[0, 1], [2, 3]], likes) == 0.5


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(0).random(50)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert metrics.estimate(values) == pytest.approx((values.mean(), *expected))


def test_one_user_proves_nothing():
    assert metrics.estimate([0.4]) == (0.4, 0, 1)
