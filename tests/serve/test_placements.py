import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, read_csv, seasonal_log, write_csv, write_dated
from scipy.sparse import csr_array

import graphcf
from graphcf import UserError
from graphcf.scoring import DotScorer
from graphcf.scoring.store import SavedModel

QUICK = {"trainer.max_epochs": 10, "data.steps_per_epoch": 4}


@pytest.fixture(scope="module", params=["lightgcn", "ease", "gf_cf", "blend"])
def run(request, shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    graphcf.fit(shop, request.param, out=folder, settings=QUICK | {"refit": False})
    return folder


def group(name):
    return int(name[1:]) % 4


def written(*arguments):
    cli(*arguments, "--out", "out.csv")
    return read_csv("out.csv")


def test_all_items_neighbours_are_each_ones_own(run):
    Path("block.txt").write_text("i1\n")
    write_csv("names.csv", [("i5", "Tent")], ("item", "name"))
    options = "--k", 3, "--block", "block.txt", "--names", "names.csv"
    rows = written("similar", run, *options)
    assert len(rows) == 240 and all(r["item"] not in (r["query"], "i1") for r in rows)
    assert np.mean([group(row["item"]) == group(row["query"]) for row in rows]) > 0.95
    own = [row for row in rows if (row.pop("query"), row.pop("query_name")) == ("i5", "Tent")]
    assert own == written("similar", run, "i5", *options)


def test_a_barely_bought_twin_is_not_the_nearest():
    train = csr_array(np.arange(40)[:, None] < np.array([40, 1, 40]))
    items = np.array([[1, 0], [1, 0], [0.9, 0.3]], np.float32)
    scorer = DotScorer(train, np.ones((40, 2), np.float32), items)
    saved = SavedModel("own", scorer, [*map(str, range(40))], ["tent", "oddity", "stove"], train)
    assert graphcf.Recommender(saved).similar("tent")["item"].to_pylist() == ["stove", "oddity"]


def test_candidates_keep_the_models_order(run):
    whole = graphcf.load(run).recommend(["u1", "u2", "stranger"], 80).to_pandas()
    picked = whole.sample(frac=0.2, random_state=0)
    write_csv("candidates.csv", [*picked[["user", "item"]].to_numpy().tolist(), ("u3", "gone")])
    rows = pd.DataFrame(written("recommend", run, "--candidates", "candidates.csv", "--k", 80))
    for user, wanted in picked.sort_values("rank").groupby("user"):
        got = rows[rows.user == user]
        assert got.score.astype(float).tolist() == pytest.approx(wanted.score.tolist(), abs=1e-5)
        assert set(got.item) == set(wanted.item)
    assert len(rows) == len(picked)


def test_the_reason_is_the_users_own_item_of_the_same_kind(run):
    write_csv("new.csv", [("new", item) for item in ("i1", "i5", "i2", "i6")])
    users = "--user", "new", "stranger"
    rows = written("recommend", run, *users, "--history", "new.csv", "--explain", "--k", 8)
    assert {row["because"] for row in rows[:8]} <= {"i1", "i5", "i2", "i6"}
    assert sum(group(row["because"]) == group(row["item"]) for row in rows[:8]) >= 7
    assert {row["because"] for row in rows[8:]} == {""}


def test_an_audience_is_of_the_items_community_and_lacks_it(run, shop):
    rows = written("audience", run, "i5", "--k", 10)
    buyers = {row["user"] for row in read_csv(shop) if row["item"] == "i5"}
    assert list(rows[0]) == ["rank", "user", "score"] and len(rows) == 10
    assert all(group(row["user"]) == 1 and row["user"] not in buyers for row in rows)


def test_an_audience_does_not_depend_on_the_scale_of_a_users_scores(shop):
    saved = graphcf.fit(shop, "lightgcn", settings=QUICK).saved
    scales = np.geomspace(0.01, 100, 120, dtype=np.float32)[:, None]
    scorer = DotScorer(saved.scorer.train, saved.scorer.users * scales, saved.scorer.items)
    lists = (
        graphcf.Recommender(each).audience("i5", 20)["user"].to_pylist()
        for each in (
            saved,
            SavedModel("own", scorer, saved.user_ids, saved.item_ids, saved.history),
        )
    )
    assert next(lists) == next(lists)


def test_threads_may_share_a_cold_recommender(run):
    def calls(model, n):
        lists = model.recommend(
            [f"u{n}", "x"], history={"x": [f"i{n}"]}, block=["i1"], explain=True
        )
        return lists, model.similar(f"i{n}"), model.audience(f"i{n}", 5)

    shared, alone = graphcf.load(run), graphcf.load(run)
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: calls(shared, n), range(32)))
    assert answers == [calls(alone, n) for n in range(32)]


ROWS = seasonal_log()
EARLY, LATE = ([row for row in ROWS if (row[2] < 170) == early] for early in (True, False))


@pytest.mark.parametrize("rebuys", [False, True])
def test_later_rows_score_the_lists_that_are_served(rebuys, capsys):
    settings = {"trainer.max_epochs": 2, "data.rebuys": rebuys}
    model = graphcf.fit(write_dated("log.csv", EARLY), out="run", settings=settings)
    late = [*LATE, ("newcomer", "i1", 180), ("u1", "novelty", 180)]
    cli(
        "evaluate",
        "run",
        write_dated("later.csv", EARLY[:50] + late),
        "--k",
        5,
        "--out",
        "out.json",
    )
    scores = json.loads(Path("out.json").read_text())
    pairs = {row[:2] for row in late[:-2] + late[-1:]} - {row[:2] for row in EARLY if not rebuys}
    hits = pairs & {(row["user"], row["item"]) for row in model.recommend(k=5).to_pylist()}
    found, wanted = (pd.Series([user for user, _ in x]).value_counts() for x in (hits, pairs))
    assert scores["test"]["recall@5"] == pytest.approx((found / wanted).fillna(0).mean())
    assert (scores["data"]["users"], scores["data"]["unknown_users"]) == (len(wanted), 1)
    assert scores["test"]["ndcg@10"] > scores["recent"]["ndcg@10"] > scores["popularity"]["ndcg@10"]
    assert "overlaps the training data: 50 rows" in capsys.readouterr().err


def test_an_undated_overlap_is_told_and_the_training_file_is_no_test(shop, caplog):
    model = graphcf.fit(shop, "ease")
    fresh = model.recommend("u1", 1).to_pylist()[0]["item"]
    rows = [tuple(row.values()) for row in read_csv(shop)[:3]] + [("u1", fresh)]
    assert model.evaluate(write_csv("later.csv", rows))["test"]["mrr@10"] == 1
    assert "overlaps the training data in 3 of 4 pairs" in caplog.text
    with pytest.raises(UserError, match="nothing to score"):
        model.evaluate(shop)
