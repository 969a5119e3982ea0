from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import softmax

from graphcf import blend
from graphcf.blend.regression import softmax_regression
from graphcf.blend.terms import signal_values
from graphcf.kernels.asinh import scaled_asinh
from graphcf.scoring import DotScorer, FilterScorer, ItemScorer, Queries, Scorer
from graphcf.scoring.visits import BestSellers, BuyAgain

USERS, ITEMS = 9, 70
NAMES = "model ease popularity recent_sales latest_sales recent_items"
NAMES = (NAMES + " bought times_bought bought_lately").split()
rng = np.random.default_rng(0)
# Visits by user, item and age, which is in tenths of a span.
CUBE = rng.random((USERS, ITEMS, 40)) < 0.006
TRAIN = csr_array(CUBE.any(axis=2))
_users, _items, _ages = CUBE.nonzero()
EDGES = np.searchsorted(np.flatnonzero(CUBE.any(axis=2)), _users * ITEMS + _items)
VISITS = EDGES, (_ages / 10).astype(np.float32)
MODEL = DotScorer(TRAIN, *(rng.normal(size=(n, 5)).astype(np.float32) for n in TRAIN.shape))
EASE = ItemScorer(TRAIN, rng.normal(size=(ITEMS, ITEMS)).astype(np.float32))
WEIGHTS = dict(zip(NAMES, rng.normal(size=len(NAMES)).tolist(), strict=True))
SIGNALS = [blend.Model(), blend.Member(scorer=EASE), blend.Popularity()]
SIGNALS += [
    blend.Sales(half_life=0.7),
    blend.Sales(half_life=0.15),
    blend.RecentItems(half_life=0.5),
]
SIGNALS += [blend.Bought(), blend.TimesBought(), blend.BoughtLately(half_life=3)]
MIX = blend.MixScorer(TRAIN, *VISITS, MODEL, dict(zip(NAMES, SIGNALS, strict=True)), WEIGHTS)
EVERYONE, NOTHING = np.arange(USERS), csr_array(TRAIN.shape, dtype=bool)


def signals(user, tenths):
    """From the manual's table, for a user asked that long before the end."""
    ages, own = (np.arange(40) - tenths) / 10, CUBE[user].any(axis=1)
    last = np.maximum(ages[CUBE[user].argmax(axis=1)], 0)
    fading = (CUBE * 0.5 ** (ages / half) * (ages >= 0) for half in (0.7, 0.15))
    sales = [each.max(axis=2).sum(axis=0) for each in fading]  # Each user's last visit counts.
    units = MODEL.items / np.linalg.norm(MODEL.items, axis=1)[:, None]
    recent = MODEL.items @ (own * 0.5 ** (last / 0.5) @ units)
    model, ease = MODEL.items @ MODEL.users[user], own @ EASE.weights
    return [
        model / model.std(),
        np.arcsinh(ease / np.sqrt(np.mean(ease**2))),
        np.log(0.1 + TRAIN.sum(axis=0)),
        *(np.log(1 + count) for count in sales),
        recent / recent.std(),
        own,
        np.log(1 + CUBE[user].sum(axis=1)),
        own * 0.5 ** (last / 3),
    ]


@pytest.mark.parametrize("tenths", [None, rng.integers(12, size=USERS)])
def test_signals_and_their_sum_follow_the_formulas(tenths):
    queries = Queries(EVERYONE, None, None if tenths is None else (tenths / 10).astype(np.float32))
    wanted = np.stack([signals(u, 0 if tenths is None else tenths[u]) for u in EVERYONE], axis=1)
    total = np.tensordot(list(WEIGHTS.values()), wanted, 1)
    ask = MIX.ask(queries, NOTHING)
    cells = (EVERYONE[:, None], rng.integers(ITEMS, size=(USERS, 20)))
    found = signal_values(MIX.terms(ask, WEIGHTS), cells[1].astype(np.int32))
    np.testing.assert_allclose(found, wanted[:, *cells], atol=1e-4)
    for name, values in zip(WEIGHTS, wanted, strict=True):
        alone = MIX.weighted({"model": 0.0} | {name: 1.0})
        np.testing.assert_allclose(alone.scores(queries, NOTHING), values, atol=1e-4)
    np.testing.assert_allclose(MIX.scores(queries, NOTHING), total, atol=1e-4)
    assert (MIX.rank(queries, NOTHING, 5).items == np.argsort(-total)[:, :5]).all()


def test_vectors_and_popularity_alone_are_one_inner_product():
    mix = MIX.weighted({n: WEIGHTS[n] for n in NAMES[:6] if n != "ease"})
    added = csr_array(rng.random(TRAIN.shape) < 0.03) > TRAIN
    queries = Queries(np.array([-1, *EVERYONE[1:]]), added)
    fast, slow = mix.rank(queries, TRAIN, 8), Scorer.rank(mix, queries, TRAIN, 8)
    assert (fast.items == slow.items).all() and np.allclose(fast.scores, slow.scores, atol=1e-4)
    users, items, left_out = mix.vectors()
    np.testing.assert_allclose(users @ items.T, mix.scores(Queries(EVERYONE), TRAIN), atol=1e-4)
    assert not left_out and MIX.vectors().left_out == ("ease", *NAMES[6:])


def test_an_added_item_counts_as_just_bought():
    mix = MIX.weighted({"model": 0.0, "bought": 0.0, "bought_lately": 1.0})
    added = csr_array(([True], ([0], [3])), (1, ITEMS))
    assert mix.scores(Queries(np.array([-1]), added), added).tolist() == added.toarray().tolist()


def test_the_baselines():
    recent = CUBE[:, :, :10].any(axis=2).sum(axis=0)
    ranking = BestSellers(TRAIN, *VISITS).rank(Queries(EVERYONE), NOTHING, 10)
    assert recent[ranking.items[0]].tolist() == sorted(recent)[::-1][:10]
    lists = BuyAgain(TRAIN, *VISITS).rank(Queries(EVERYONE), NOTHING, 5).items
    for cube, items in zip(CUBE, lists, strict=True):
        keys = list(zip(-cube.sum(axis=1), cube.argmax(axis=1), strict=True))
        assert [keys[item] for item in items] == sorted(keys)[:5]


def test_a_filter_without_its_identity_differs_only_on_own_items():
    scorer = FilterScorer(TRAIN, np.zeros((ITEMS, 1)), 0.0, [0.3, -0.7, 0.1], 0.4)
    both = (s.scores(Queries(EVERYONE), NOTHING) for s in (scorer, scorer.without_identity()))
    np.testing.assert_allclose(np.subtract(*both), -0.3 * TRAIN.toarray(), atol=1e-5)


def test_the_regression_finds_planted_weights_within_its_bounds():
    found = rng.normal(size=(3, 4000, 30)).astype(np.float32)
    is_open = np.broadcast_to(np.arange(30) < 25, found.shape[1:])
    chances = softmax(np.where(is_open, np.tensordot([1, -0.5, -0.4], found, 1), -np.inf), axis=1)
    free, usual = [(-np.inf, np.inf)] * 3, np.zeros(3, np.float32)
    weights = softmax_regression(found, is_open, chances, usual, free)
    np.testing.assert_allclose(weights, [1, -0.5, -0.4], atol=0.01)
    bounded = softmax_regression(found, is_open, chances, usual, [(0, 9), (0, 9), (0.5, 0.5)])
    assert bounded[1:] == pytest.approx([0, 0.5])
    assert not softmax_regression(found, is_open, 0 * chances, usual, free).any()


@pytest.mark.parametrize(("k", "all_scored"), [(3, 0), (3, ITEMS), (ITEMS, 0)])
@pytest.mark.parametrize(
    "scorer",
    [
        MODEL,
        EASE,
        MIX,
        replace(
            MIX.weighted({n: each for n, each in WEIGHTS.items() if n != "ease"}), shortlist=40
        ),
        BuyAgain(TRAIN, *VISITS),
    ],
    ids=["vectors", "ease", "mix", "mix of vectors and repeats", "buy again"],
)
def test_each_shortcut_ranks_as_the_full_scores_do(scorer, k, all_scored, monkeypatch):
    monkeypatch.setattr("graphcf.blend.candidates._ALL_SCORED", all_scored)
    draws = np.random.default_rng(k).random((4, *TRAIN.shape))
    only, seen, added = draws[0] < 0.3, draws[1] < 0.2, csr_array(draws[2] < 0.03) > TRAIN
    only[2], bias = False, np.where(draws[3, 0] < 0.2, -np.inf, 0).astype(np.float32)
    queries, mask = Queries(np.array([-1, *EVERYONE[1:]]), added), csr_array(seen)
    scores = scorer.scores(queries, mask) + bias
    for allowed, ranking in (
        (~seen, scorer.rank(queries, mask, k, bias)),
        (only & ~seen, scorer.rank_among(csr_array(only), queries, mask, k, bias)),
    ):
        for row, is_open, items, found in zip(scores, allowed, *ranking, strict=True):
            keys = zip(-row, -TRAIN.sum(axis=0) * (row == 0), range(ITEMS), strict=True)
            wanted = [i for *_, i in sorted(keys) if is_open[i] and row[i] > -np.inf][:k]
            assert items.tolist() == wanted + [-1] * (k - len(wanted))
            np.testing.assert_allclose(found[: len(wanted)], row[wanted], atol=1e-4)
    nothing = scorer.rank_among(NOTHING, queries, mask, k, bias)
    assert (nothing.items == -1).all()


def test_the_quick_asinh_is_numpys_to_six_places():
    x = np.geomspace([1e-12, -1e-12], [1e4, -1e4], 20_001, dtype=np.float32).T.copy()
    x[:, 0], scales = 0, np.float32([[0.5], [3]])
    wanted = np.arcsinh(x.astype(float) / scales)
    scaled_asinh(x, scales)
    np.testing.assert_allclose(x, wanted, rtol=2e-7, atol=3e-7)
    assert not x[:, 0].any()


def test_a_catalogue_may_hold_items_that_have_no_training_pair():
    train = csr_array((TRAIN.data, TRAIN.indices, TRAIN.indptr), (USERS, ITEMS + 2))
    model = DotScorer(train, MODEL.users, np.vstack([MODEL.items, 9 * MODEL.users[:2]]))
    graph_filter = FilterScorer(train, np.zeros((ITEMS + 2, 1)), 0.0)
    signals = {
        "model": blend.Model(),
        "filter": blend.Member(scorer=graph_filter),
        "sales": blend.Sales(half_life=1),
    }
    mix = blend.MixScorer(train, *VISITS, model, signals, {"model": 1, "filter": 0.1, "sales": 0.1})
    assert np.isfinite(mix.scores(Queries(EVERYONE), train)).all()
    for user in (0, 1):
        assert ITEMS + user in mix.rank(Queries(EVERYONE), train, 2).items[user]
