"""Pruned tables and the index, against dense formulas and exact ranking."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from graphcf import blend
from graphcf.blend import Model
from graphcf.blend.evidence import Evidence
from graphcf.blend.links import Links
from graphcf.blend.order import followers
from graphcf.blend.regression import fitted_net, without_idle_tables
from graphcf.kernels import ranking
from graphcf.kernels.tables import Rows, top_of_product
from graphcf.scoring import Queries, index
from graphcf.scoring.content import ridge
from graphcf.scoring.dots import most_popular
from graphcf.scoring.neighbours import co_occurrences
from graphcf.training import DataModule


@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([0.0, 7.0]))
def test_a_table_holds_each_items_strongest_links(seed, size, shrinkage):
    r = np.random.default_rng(seed).random((25, 20)) < 0.3
    degrees = r.sum(0) + 1.0
    dense = (r / r.sum(1, keepdims=True).clip(1)).T @ r
    dense *= np.outer(degrees**-0.6, (degrees + shrinkage) ** -0.3)
    np.fill_diagonal(dense, 0)
    table = co_occurrences(csr_array(r), size, (0.6, 0.3), shrinkage).toarray()
    np.testing.assert_allclose(table[table > 0], dense[table > 0], rtol=1e-5)
    np.testing.assert_allclose(np.sort(table)[:, -size:], np.sort(dense)[:, -size:], rtol=1e-5)
    assert (table > 0).sum(1).max() <= size


@given(st.integers(0, 999))
def test_the_order_signals_follow_their_formulas(seed):
    rng = np.random.default_rng(seed)
    lists = [rng.permutation(15)[: rng.integers(2, 15)] for _ in range(12)]
    frame = {"user": [u for u, x in enumerate(lists) for _ in x], "item": np.concatenate(lists)}
    fold = DataModule(path=pa.table(frame), ordered=True).folds.saving
    users, items = (np.array(ids, int) for ids in (fold.user_ids, fold.item_ids))
    counts, last = np.zeros((15, 15)), np.zeros((12, 15))
    for user, own in enumerate(lists):
        last[user, own] = 0.5 ** (np.arange(len(own))[::-1] / 0.7)
        for place, item in enumerate(own):
            after = own[place + 1 : place + 11]
            counts[item, after] += 0.5 ** (np.arange(len(after)) / 2)
    counts, last = counts[np.ix_(items, items)], last[np.ix_(users, items)]
    lesson = blend.Lesson(fold, most_popular(fold.train), None)
    np.testing.assert_allclose(followers(lesson, 15).toarray(), counts, rtol=1e-5)
    degrees = fold.train.sum(axis=0) + 5.0
    wanted = last @ (counts * np.outer(degrees**-0.5, degrees**-0.3))
    wanted = np.arcsinh(wanted / (np.sqrt(np.mean(wanted**2, axis=1, keepdims=True)) + 1e-30))
    ask = blend.Ask(lesson.past, lesson.model, Queries(np.arange(12)), fold.train)
    signal = blend.Next(half_life=0.7).fit(lesson)
    np.testing.assert_allclose(signal.all_scores(ask), wanted, atol=1e-4)


@pytest.fixture(scope="module")
def vectors():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(60, 24))
    users, items = (
        centres[rng.integers(60, size=n)] + 0.6 * rng.normal(size=(n, 24)) for n in (1200, 9000)
    )
    return np.float32(users), np.float32(items * rng.lognormal(0, 0.2, (9000, 1)))


@pytest.mark.parametrize(
    ("open_share", "history"), [(1, 5), (0.3, 5), (0.01, 5), (0.001, 5), (1, 400)]
)
def test_the_index_agrees_with_exact_ranking_under_any_limit(
    vectors, open_share, history, monkeypatch
):
    monkeypatch.setattr(index, "FEWEST_ITEMS", 0)
    (users, items), panels = vectors, ranking.as_panels(vectors[1])
    bias = np.where(np.random.default_rng(1).random(9000) < open_share, 0, -np.inf).astype("f")
    none = csr_array((1200, 9000), dtype=bool)
    usual, seen = (
        ranking.top_by_product(users, panels, np.zeros(9000), none, n).cells(9000)
        for n in (5, history)
    )
    near = index.Index(items, lambda: (users[:400], usual[:400]))
    found = near.top(users, seen, 10, bias)
    exact = ranking.top_by_product(users, panels, bias, seen, 10)
    assert ((found.items < 0) == (exact.items < 0)).all() and near._budget(10)[0] < 9000 / 4
    assert found.cells(9000).multiply(exact.cells(9000)).nnz >= 0.99 * exact.cells(9000).nnz
    assert (near.top(users[7:8], seen[7:8], 10, bias).items == found.items[7]).all()


def test_an_index_of_candidates_widens_for_those_that_matter(vectors, monkeypatch):
    monkeypatch.setattr(index, "FEWEST_ITEMS", 0)
    (users, items), none = vectors, csr_array((1200, 9000), dtype=bool)

    def found_and_budget(worth):
        near = index.Index(items, lambda: (users, none), worth=worth)
        return near.top(users, none, 64, None).items, near._budget(64)[0]

    exact = ranking.top_by_product(users, ranking.as_panels(items), np.zeros(9000), none, 64).items
    lists, wide = found_and_budget(lambda lists: np.float32(lists == exact[:, -1:]))
    assert (lists == exact[:, -1:]).any(axis=1).mean() > 0.99
    assert found_and_budget(lambda lists: np.zeros(lists.shape))[1] < wide


def test_the_ridge_regression():
    rng = np.random.default_rng(0)
    x, y = np.float32(rng.random((40, 9)) < 0.3), rng.normal(size=(40, 5)).astype(np.float32)
    wanted = np.linalg.solve(x.T @ x + np.eye(9), x.T @ y)
    np.testing.assert_allclose(ridge(csr_array(x), y), wanted, atol=1e-4)


@pytest.mark.parametrize("bend", [0, 1.5])
def test_a_net_is_kept_only_where_the_sum_is_not_enough(bend):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(2, 1500, 20)).astype(np.float32)
    scores = signals[0] + bend * signals[0] * signals[1] + rng.gumbel(size=(1500, 20))
    targets = np.float32(scores == scores.max(axis=1, keepdims=True))
    evidence = Evidence(("a", "b"), signals, np.ones(targets.shape, bool), targets)
    assert bool(fitted_net({"a": 1.0, "b": 0.0}, [evidence])) == bool(bend)
    assert (
        fitted_net(
            {"a": 1.0, "b": 0.0},
            [Evidence(("a", "b"), signals[:, :20], evidence.is_open[:20], targets[:20])],
        )
        is None
    )


@pytest.mark.parametrize("planted", [0, 1])
def test_a_table_of_order_stays_only_if_it_adds_something(planted):
    rng, table = np.random.default_rng(0), csr_array((1, 1))
    signals = {"model": Model(), "next": Links(half_life=1.0, table=table)}
    mix, values = SimpleNamespace(signals=signals), rng.normal(size=(2, 1000, 20)).astype("f")
    chosen = (values[0] + planted * values[1] + rng.gumbel(size=(1000, 20))).argmax(axis=1)
    part = Evidence(
        tuple(signals), values, np.ones((1000, 20), bool), np.eye(20, dtype="f")[chosen]
    )
    kept = without_idle_tables(mix, {"model": 1.0, "next": planted}, [part])
    assert ("next" in kept) == planted and kept["model"] == pytest.approx(1, abs=0.1)


def test_a_table_nominates_by_its_tailed_scores_and_the_bias():
    rng = np.random.default_rng(0)
    own, table = (csr_array(rng.random(x) * (rng.random(x) < 0.1)) for x in ((50, 200), (200, 200)))
    bias = np.where(np.arange(200) % 5, rng.normal(size=200), -np.inf).astype("f")
    sums = (own @ table).toarray()
    keys = np.arcsinh(sums / np.sqrt((sums**2).mean(axis=1, keepdims=True))) + bias
    keys[(sums == 0) | (own.toarray() > 0)] = -np.inf
    found = top_of_product(own, Rows.of(table), 20, own.astype(bool), bias).items
    assert np.isfinite(np.take_along_axis(keys, found, 1)).all()
    assert all(
        {*best} <= {*row} for best, row in zip(np.argsort(-keys)[:, :10], found, strict=True)
    )


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([0, 1, 1e9]))
def test_the_largest_cells_are_found_among_ties_and_under_any_bias(seed, k, spread):
    rng = np.random.default_rng(seed)
    cells = np.float32(rng.choice([0, 1e-12, 1, 1, 1.001, 2, 1e9], (6, 30)))
    seen, is_barred = rng.random(cells.shape) < 0.2, rng.random(30) < 0.2 * bool(spread)
    bias = np.float32(np.where(is_barred, -np.inf, spread * rng.normal(size=30)))
    given = csr_array(np.eye(6)), Rows.of(csr_array(cells))
    some, every = (
        top_of_product(*given, n, csr_array(seen), bias if spread else None) for n in (k, 40)
    )
    assert (every.cells(30).toarray() == (cells > 0) & ~seen & ~is_barred).all()
    assert (np.sort(some.scores) == np.sort(every.scores)[:, -k:]).all()
