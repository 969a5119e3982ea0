import random
from pathlib import Path

import numpy as np
import pytest
from helpers import communities, read_csv, write_csv
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from graphcf.errors import UserError
from graphcf.training import DataModule


def named(split, part):
    users, items = getattr(split, part).nonzero()
    return {(split.user_ids[u], split.item_ids[i]) for u, i in zip(users, items, strict=True)}


def test_repeats_are_merged_and_reported(caplog):
    split = DataModule(path=write_csv("log.csv", [("u", "a")] * 3 + [("u", "b"), ("u", "c")])).fold
    parts = [named(split, part) for part in ("train", "valid", "test")]
    assert [len(part) for part in parts] == [1, 1, 1] and len(set.union(*parts)) == 3
    assert "5 rows read" in caplog.text and " 2 merged" in caplog.text


@given(
    st.sets(st.tuples(st.integers(0, 8), st.integers(0, 15)), min_size=1),
    st.sampled_from(
        [{}, {"split": "inverse_popularity"}, {"train_share": 0.2}, {"valid_share": 0}]
    ),
)
def test_parts_are_disjoint_and_complete_and_every_user_trains(pairs, settings):
    users, items = zip(*pairs, strict=True)
    split = DataModule(path=csr_array((np.ones(len(pairs)), (users, items))), **settings).fold
    train, valid, test = (named(split, part) for part in ("train", "valid", "test"))
    assert len(train) + len(valid) + len(test) == len(pairs)
    assert train | valid | test == {(str(u), str(i)) for u, i in pairs} == named(split, "history")
    assert {user for user, _ in train} == set(map(str, users))


@pytest.mark.parametrize(
    ("size", "settings", "expected"),
    [
        (1, {}, (1, 0, 0)),
        (2, {}, (1, 0, 1)),
        (29, {}, (25, 2, 2)),
        (100, {"test_share": 0.29}, (61, 10, 29)),
        (20, {"train_share": 0.5}, (10, 5, 5)),
        (5, {"train_share": 0.1}, (1, 2, 2)),
    ],
)
def test_sizes_of_one_users_parts(size, settings, expected):
    counts = DataModule(path=csr_array(np.ones((1, size))), **settings).fold.counts
    assert (counts["train"], counts["valid"], counts["test"]) == expected


def test_the_fingerprint_ignores_row_order_and_form_but_not_the_split_seed(shop):
    rows = [tuple(row.values()) for row in read_csv(shop)]
    random.Random(0).shuffle(rows)
    Path("log.tsv").write_text("Product\tCustomer\n" + "".join(f"{i}\t{u}\n" for u, i in rows * 2))
    fingerprint = DataModule(path=shop).fold.fingerprint
    assert DataModule(path="log.tsv").fold.fingerprint == fingerprint
    assert DataModule(path=shop, split_seed=1).fold.fingerprint != fingerprint


def test_time_splits_go_by_the_first_purchase():
    rows = [("u", item, time) for time, item in enumerate("abcdefghij", 1)] + [("u", "a", 99)]
    path = write_csv("log.csv", [*rows, ("late", "a", 50)], ("user", "item", "timestamp"))
    last = DataModule(path=path, split="leave_last_out").fold
    assert (named(last, "valid"), named(last, "test")) == ({("u", "i")}, {("u", "j")})
    cut = DataModule(path=path, split="time", valid_share=0.2, test_share=0.3).fold
    assert {item for _, item in named(cut, "train")} == set("abcdef")
    assert {item for _, item in named(cut, "test")} == set("ij")
    assert cut.train.shape == (1, 6) and "late" in cut.user_ids


def test_filters_repeat_to_a_core_and_keep_the_history():
    rows = [(u, i, 5) for u in "ab" for i in "xy"] + [("c", "x", 5), ("c", "z", 5), ("a", "z", 1)]
    path = write_csv("log.csv", rows, ("user", "item", "rating"))
    data = DataModule(path=path, min_rating=3, min_user_items=2, min_item_users=2)
    assert (data.fold.counts["users"], data.fold.counts["items"], len(data.folds.pairs)) == (
        2,
        2,
        4,
    )
    assert len(named(data.fold, "history")) == 7


def test_given_parts_lose_leaked_pairs_and_get_a_carved_validation():
    train, test = communities(300, 200), np.eye(300, 200, dtype=bool)
    data = {"path": csr_array(train), "test_path": csr_array(test)}
    counts = DataModule(**data).fold.counts
    assert counts["test"] == (test & ~train).sum() < test.sum()
    assert counts["valid"] == round(0.02 * train.sum())
    assert DataModule(**data, valid_share=0).fold.counts["train"] == train.sum()


def test_planted_noise():
    rng = np.random.default_rng(0)
    parts = rng.permutation(np.repeat([1, 2, 3, 0], [100, 20, 20, 85])).reshape(15, 15)
    files = {
        key: csr_array(parts == n) for n, key in enumerate(("path", "valid_path", "test_path"), 1)
    }
    clean, noisy = DataModule(**files).fold, DataModule(**files, noise=0.2).fold
    added = named(noisy, "train") - named(clean, "train")
    assert (
        len(added) == 20
        and added == named(noisy, "planted")
        and not added & named(clean, "history")
    )
    assert all(named(clean, part) == named(noisy, part) for part in ("valid", "test"))
    assert DataModule(**files, noise=0.2).fold.fingerprint == noisy.fingerprint != clean.fingerprint


def test_an_inverse_popularity_test_is_even_over_items():
    cells = np.random.default_rng(0).random((4000, 20)) < np.repeat([0.8, 0.1], 10)
    split = DataModule(
        path=csr_array(cells), split="inverse_popularity", valid_share=0, test_share=0.03
    ).fold
    popular = np.array([int(name) < 10 for name in split.item_ids])
    assert popular[split.test.indices].mean() == pytest.approx(0.5, abs=0.06)


def test_cold_items_count_as_misses_unless_dropped():
    matrix = csr_array(np.hstack([np.ones((6, 1)), np.eye(6)]))
    kept, dropped = DataModule(path=matrix).fold, DataModule(path=matrix, drop_cold_items=True).fold
    assert kept.test.indices.max() >= kept.train.shape[1]
    assert dropped.test.nnz == (kept.test.indices < kept.train.shape[1]).sum()


def test_propensities_follow_their_pairs():
    rows = [(f"u{u}", f"i{i}", (1 + u + 10 * i) / 100) for i in range(9) for u in range(4)]
    split = DataModule(path=write_csv("log.csv", rows, ("user", "item", "p")), propensity="p").fold
    for part in ("train", "test"):
        cells = zip(*getattr(split, part).nonzero(), strict=True)
        expected = [
            (1 + int(split.user_ids[u][1]) + 10 * int(split.item_ids[i][1])) / 100 for u, i in cells
        ]
        assert split.propensities(part) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_user_items": 99}, "No training row is left"),
        ({"valid_share": 0.5, "test_share": 0.5}, "nothing to train on"),
        ({"split": "given"}, "needs data.test_path"),
        ({"split": "time", "train_share": 0.5}, "needs data.split=random"),
        ({"noise": 50}, "only 0 are left"),
        ({"propensity": "timestamp"}, "above 0 and at most 1"),
        ({"test_share": -1}, "greater than or equal to 0"),
    ],
)
def test_refusals(settings, message):
    path = write_csv("log.csv", [("u", "a", 1), ("u", "b", 2)], ("user", "item", "timestamp"))
    with pytest.raises(UserError, match=message):
        _ = DataModule(path=path, **settings).fold
