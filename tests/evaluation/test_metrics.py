import math

import numpy as np
import pytest
from helpers import communities
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import ACCURACY, Hits, exposure
from graphcf.evaluation.reliability import held_out_reliability
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.items import ItemScorer
from graphcf.scoring.scorers import Queries
from graphcf.training import DataModule


def test_the_worked_example():
    hits = Hits(np.array([[0, 4, 1]]), csr_array([[1.0, 1, 1, 1, 0]]))
    got = [ACCURACY[name](hits, 3)[0] for name in ("ndcg", "recall", "precision", "mrr", "hit")]
    assert got == pytest.approx([0.7039, 0.5, 0.6667, 1, 1], abs=5e-5)


@given(
    st.permutations(range(12)),
    st.dictionaries(st.integers(0, 11), st.floats(1, 20), min_size=1),
    st.integers(1, 8),
    st.integers(0, 8),
)
def test_every_metric_against_its_definition(order, gains, k, length):
    ranked = order[:length]
    places = [place for place, item in enumerate(ranked[:k], 1) if item in gains]
    best = sorted(gains.values(), reverse=True)[:k]

    def dcg(pairs):
        return sum(gain / math.log2(place + 1) for place, gain in pairs)

    expected = {
        "recall": len(places) / len(gains),
        "precision": len(places) / k,
        "hit": float(bool(places)),
        "mrr": 1 / places[0] if places else 0,
        "map": sum(n / place for n, place in enumerate(places, 1)) / len(best),
        "ndcg": dcg((p, 1) for p in places) / dcg((p + 1, 1) for p in range(len(best))),
        "snips_recall": sum(gains[ranked[p - 1]] for p in places) / sum(gains.values()),
        "snips_ndcg": dcg((p, gains[ranked[p - 1]]) for p in places) / dcg(enumerate(best, 1)),
    }
    relevant = csr_array([[gains.get(item, 0.0) for item in range(12)]])
    hits = Hits(np.array([ranked + [-1] * (8 - length)]), relevant)
    assert {name: metric(hits, k)[0] for name, metric in ACCURACY.items()} == pytest.approx(
        expected
    )


def test_exposure_and_head_and_tail():
    lists, degrees = np.array([[0, 1], [0, 2], [0, -1]]), np.array([9, 4, 3, 2, 1])
    shown = [3, 1, 1, 0, 0]
    gini = sum(abs(a - b) for a in shown for b in shown) / (2 * 5 * sum(shown))
    expected = {"coverage": 0.6, "gini": gini, "popularity": 34 / 5, "tail_share": 0.4}
    assert exposure(lists, degrees) == pytest.approx(expected)
    hits = Hits(lists, csr_array([[1.0, 1, 0, 1, 0], [0, 0, 0, 0, 1], [1, 0, 0, 0, 0]]))
    assert hits.recall_among(degrees < 9, 2).tolist() == [0.5, 0]


@pytest.mark.parametrize("kind", ["dot", "item"])
def test_tied_scores_give_the_same_lists_in_any_blocks(kind):
    rng, train = np.random.default_rng(0), csr_array(communities(21, 70))
    items = rng.normal(size=(5, 33)).astype(np.float32)[rng.integers(5, size=70)]
    scorer = DotScorer(train, rng.normal(size=(21, 33)).astype(np.float32), items)
    if kind == "item":
        scorer = ItemScorer(train, np.round(items @ items.T))

    def lists(size):
        blocks = np.arange(21).reshape(-1, size)
        return np.concatenate(
            [scorer.rank(Queries(b), train[b], 20).items for b in blocks]
        ).tolist()

    assert lists(1) == lists(3) == lists(7) == lists(21)


def test_the_test_masks_validation_items_and_a_sample_is_fixed():
    split = DataModule(preset="demo").fold
    valid, test = Holdout(split, "valid", 100), Holdout(split, "test")
    assert len(valid.users) == 100 and (valid.users == Holdout(split, "valid", 100).users).all()
    assert (valid.seen != split.train[valid.users]).nnz == 0
    assert (test.seen != (split.train + split.valid)[test.users]).nnz == 0


def test_the_audit_finds_planted_pairs():
    split = DataModule(path=csr_array(communities(400, 200, 8, outside=0)), noise=0.1).fold
    reliability, planted = held_out_reliability(split.train), split.planted[split.train.nonzero()]
    assert (reliability[planted][:, None] < reliability[~planted]).mean() > 0.88
