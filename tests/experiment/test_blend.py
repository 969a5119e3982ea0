import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli, read_csv, result, seasonal_log, spawn, train, write_csv, write_dated

import graphcf
from graphcf.blend import Signal
from graphcf.experiment.config import compose
from graphcf.scoring import Queries

ROWS = seasonal_log()
QUICK = {"trainer.max_epochs": 4, "data.steps_per_epoch": 4, "model.encoder.width": 16}


def run_on(rows, *settings, run="run", **options):
    quick = [f"{key}={value}" for key, value in QUICK.items()]
    path = write_dated(f"{run}.csv", rows, **options)
    return train("data=file", f"data.path={path}", *quick, *settings, run=run)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated")
    graphcf.fit(write_dated(folder / "log.csv", ROWS), out=folder / "run", settings=QUICK)
    return folder / "run"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [("data=file", "blend"), ("data=file model=ncl", "ncl"), ("data=ml100k", "ncl"), ("", "ncl")],
)
def test_only_a_file_with_no_model_gets_the_blend(arguments, name):
    config, _ = compose(arguments.split())
    assert (config["name"], bool(config["blend"])) == (name, name == "blend")


def test_it_follows_seasons_and_tastes(run):
    scores = {part: result(run)[part]["ndcg@10"] for part in ("test", "recent", "popularity")}
    assert scores["test"] > 1.5 * scores["recent"] and scores["recent"] > 2 * scores["popularity"]


def test_an_audience_scores_only_a_sample_of_the_items(monkeypatch):
    model = graphcf.load(run_on(ROWS, "members.ease=null", "blend=fixed"))
    mix, items = model.saved.scorer, np.array([7, 2, 30])
    asked = Queries(np.arange(20)), mix.train[:20]
    expected = mix.scores(*asked)[:, items]
    monkeypatch.setattr(Signal, "all_scores", lambda *_: pytest.fail("every item was scored"))
    np.testing.assert_allclose(mix.scores_of(*asked, items), expected, atol=1e-4)
    assert "neighbours" in mix.weights and len(model.audience("i1", 5)) == 5


def test_the_printed_recall_is_that_of_lists_made_before_the_test_span(capsys):
    run = run_on([*ROWS, ("late", "i1", 199)], "refit=false")
    printed = capsys.readouterr().out
    for text in ("Weights: model", "recent best-sellers", "last 30 days, from 2024-06-19"):
        assert text in printed
    assert "New in the test: 1 users" in printed and "set data.rebuys=true" in printed
    log = pd.DataFrame(ROWS, columns=["user", "item", "day"])
    own, later = (log[(log.day < 170) == x].groupby("user").item.agg(set) for x in (True, False))
    lists = graphcf.load(run).recommend(k=80, include_seen=True).to_pandas().groupby("user").item
    recalls = []
    for user, items in later.items():
        top = [item for item in lists.get_group(user) if item not in own[user]][:10]
        recalls += [len(items & set(top)) / len(items - own[user])] if items - own[user] else []
    assert np.mean(recalls) == pytest.approx(result(run)["test"]["recall@10"])


def test_the_test_span_changes_only_the_weights_of_the_refit(run):
    shuffled = [(u, f"i{(int(i[1:]) + 1) % 80}" if day >= 170 else i, day) for u, i, day in ROWS]
    other = result(run_on(shuffled))
    assert other["members"] == result(run)["members"] and other["test"] != result(run)["test"]
    assert other["refit_members"] != result(run)["refit_members"]


def test_fold_in_similar_export_and_strangers(run, capsys):
    model = graphcf.load(run)
    folded = model.recommend("new", 3, history={"new": ["i1", "i5", "i9"]}).to_pylist()
    assert [(int(row["item"][1:]) % 4, row["source"]) for row in folded] == [(1, "fold-in")] * 3
    assert {int(item[1:]) % 4 for item in model.similar("i5", 4)["item"].to_pylist()} == {1}
    recent = pd.Series(
        [item for _, item in {row[:2] for row in ROWS if row[2] >= 170}]
    ).value_counts()
    top = model.recommend("stranger", 1).to_pylist()[0]
    assert (recent[top["item"]], int(top["score"]), top["source"]) == (
        *[recent.max()] * 2,
        "popular",
    )
    cli("export", run_on(ROWS, "data.valid_share=0"), "--out", "vectors")
    assert "leave out the blend's neighbours, ease" in capsys.readouterr().err
    assert np.load("vectors/users.npy").shape == (150, 17)


def test_rebuys_are_offered_and_scored_but_returns_are_not_offered():
    staples = [(f"u{u}", f"i{u % 80}", day, 1) for u in range(150) for day in range(u % 9, 200, 9)]
    rows = [(*row, 1) for row in ROWS] + staples + [("u1", "i2", 5, 1), ("u1", "i2", 6, -1)]
    run = run_on(rows, "data.rebuys=true", header=("user", "item", "date", "quantity"))
    scores, model = result(run), graphcf.load(run)
    assert scores["test"]["ndcg@10"] > scores["buy_again"]["ndcg@10"] > scores["recent"]["ndcg@10"]
    items = model.recommend("u1", 80)["item"].to_pylist()
    assert items[0] == "i1" and "i2" not in items and len(items) == 79
    assert model.recommend("u1", 1, explain=True)["because"].to_pylist() == ["i1"]
    assert "i7" in model.recommend("new", 80, history={"new": ["i7"]})["item"].to_pylist()


def test_size_decides_the_members(capsys):
    limits = "members.most_ease_items=50", "members.most_filter_work=1e3"
    run = run_on(ROWS, *limits)
    assert not {"filter", "ease"} & result(run)["members"].keys()
    assert "Left out: ease (80 items, over members.most_ease_items=50)" in capsys.readouterr().out
    assert "neighbours" in result(run)["members"]


def test_another_model_takes_ncls_place_and_is_not_a_member_twice(shop):
    run = train("data=file", f"data.path={shop}", "model=ease", "blend=auto")
    assert list(result(run)["members"]) == ["model", "neighbours", "popularity", "lone"]
    assert len(graphcf.load(run).recommend("u1")) == 10


def test_a_sparse_dated_log_falls_back_and_a_loss_to_best_sellers_is_said(capsys):
    run = run_on([row for row in ROWS if int(row[0][1:]) < 20])
    assert result(run)["split"]["kind"] == "leave_last_out" and result(run)["recent"]
    assert "Tested on each user's last item" in capsys.readouterr().out
    run_on(
        ROWS, "model=bpr_mf", "model.learning_rate=1e-9", "model.encoder.start=random", run="alone"
    )
    assert "does not beat recent best-sellers" in capsys.readouterr().out


def test_a_finished_run_keeps_only_its_tested_weights_and_trains_again_to_the_same(run):
    shutil.copytree(run, "again")
    assert [file.name for file in Path("again/checkpoints").iterdir()] == ["tested.ckpt"]
    Path("again/result.json").unlink()
    cli("train", "resume=again")
    for folder in (run, "again"):
        cli("recommend", folder, "--out", f"{Path(folder).name}.csv")
    assert read_csv("run.csv") == read_csv("again.csv")


OWN_SIGNAL = """
import numpy as np
from graphcf.blend import Signal

class SameDigit(Signal):
    def fit(self, lesson):
        self.items = np.array([int(name[1:]) % 4 for name in lesson.item_ids])
        self.users = np.array([int(name[1:]) % 4 for name in lesson.fold.user_ids])
        return self

    def scores(self, ask, users, items):
        return self.users[ask.queries.users[users]] == self.items[items]
"""


def test_a_signal_of_ones_own_is_weighed_saved_and_served(shop):
    Path("own_signal.py").write_text(OWN_SIGNAL)
    idle = ["model=popularity", "members.neighbours=null", "members.ease=null"]
    own = "+members.digit._target_=own_signal.SameDigit"
    run = train("data=file", f"data.path={shop}", "blend=auto", *idle, own)
    assert result(run)["members"]["digit"] > 2 and (run / "model-code/own_signal.py").exists()
    graphcf.publish(run, "live")
    model = graphcf.load("live")
    lists = model.recommend("u1", 5)
    assert {int(item[1:]) % 4 for item in lists["item"].to_pylist()} == {1}
    among = model.recommend("u1", 5, candidates={"u1": [f"i{n}" for n in range(80)]})
    assert among["score"].to_pylist() == pytest.approx(lists["score"].to_pylist())


def test_the_manuals_signal_is_served_without_its_code(shop):
    page = (ROOT / "docs/methods/blend.md").read_text()
    Path("margins.py").write_text(code := re.search(r"(?s)# margins.py\n.*?(?=```)", page)[0])
    write_csv("margins.csv", [("i2", 100)], ("item", "margin"))
    own = "+members.margin._target_=margins.Margin"
    train("data=file", f"data.path={shop}", "model=ease", "blend=fixed", own)
    Path("margins.py").unlink()
    top = spawn("recommend", "run", "--user", "u1", "--k", 1).stdout.splitlines()[1]
    assert top.startswith("u1,1,i2,") and code.count("\n") < 30
