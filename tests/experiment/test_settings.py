"""A setting means one thing, however it is given and whatever else is set."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from helpers import cli, quick, result, seasonal_log, train, write_csv, write_dated

import graphcf
from graphcf import UserError
from graphcf.experiment.config import compose
from graphcf.experiment.stored import completed
from graphcf.reports.grouping import group_runs
from graphcf.runs.finished import find_runs
from graphcf.runs.identity import differences
from graphcf.training import DataModule

ROWS = seasonal_log()
QUICK = {"trainer.max_epochs": 2, "data.steps_per_epoch": 2, "model.encoder.width": 8}


def test_an_own_experiment_that_names_both_classes_gets_todays_defaults():
    Path("conf/experiment").mkdir(parents=True)
    classes = {"model": "graphcf.models.NCL", "data": "graphcf.training.DataModule"}
    content = yaml.safe_dump({key: {"_target_": name} for key, name in classes.items()})
    Path("conf/experiment/best.yaml").write_text(f"# @package _global_\n{content}")
    assert not differences(*(completed(compose(x)[0]) for x in ([], ["experiment=best"])))


def test_how_a_model_is_tested_does_not_change_what_is_served():
    path = write_dated("log.csv", ROWS)
    usual = graphcf.fit(path, settings=QUICK)
    for protocol in ({"test_share": 0.11}, {"split": "random"}, {"split": "leave_last_out"}):
        other = graphcf.fit(path, settings=QUICK | {"data": protocol})
        assert other.result["split"]["kind"] != "last_span"
        assert other.recommend().equals(usual.recommend()) and other.reading == usual.reading


@pytest.mark.parametrize(
    ("text", "cause"), [(b"4.00638E+12", "lost digits"), (b"caf\xe9", "do not decode")]
)
def test_a_historys_real_error_is_told(text, cause):
    log = write_csv("log.csv", [("u", "a"), ("v", "b")], ("Kunde", "Ware"))
    model = graphcf.fit(log, "popularity", user="Kunde", item="Ware")
    Path("new.csv").write_bytes(b"Kunde,Ware,product\nw," + text + b",a\n")
    with pytest.raises(UserError, match=cause):
        model.recommend(history="new.csv")
    usual_names = write_csv("usual.csv", [("w", "a")])
    assert model.recommend("w", history=usual_names)["item"].to_pylist() == ["b"]


def test_later_dates_are_read_in_the_logs_order(caplog):
    def spell(day):
        return f"{day:%d/%m/%Y}"

    early = [row for row in ROWS if row[2] < 180]
    model = graphcf.fit(write_dated("log.csv", early, spell), "popularity")
    later = [(user, item, 186) for user, item, _ in ROWS]  # 05/07/2024
    scores = model.evaluate(write_dated("later.csv", later, spell))
    assert scores["data"]["earlier_rows"] == 0 and "overlap" not in caplog.text


@pytest.mark.parametrize(
    ("one", "other", "rows"),
    [("data.span_days=30", "data.span_days=7", 2), ("refit=false", "refit=null", 1)],
)
def test_rows_are_told_apart_by_what_changes_their_scores(one, other, rows):
    for seed, setting in enumerate((one, other)):
        blend = "model=popularity", "blend=auto", "data.split=leave_last_out", f"seed={seed}"
        train(*blend, setting, run=f"runs/{seed}")
    assert len(group_runs(find_runs([Path("runs")])[0])[0].rows) == rows


def test_all_our_output_in_a_logs_folder_is_skipped(shop, blank_figures):
    Path("logs").mkdir()
    Path("logs/sales.csv").write_bytes(shop.read_bytes())
    write_csv("names.csv", [("i1", "Tent")], ("item", "name"))
    run = train(*quick("logs", "bpr_mf", 1), run="logs/run")
    for command in (
        "similar RUN --names names.csv --out logs/similar.csv",
        "similar RUN i1 --out logs/one.csv",
        "audience RUN i1 --out logs/audience.parquet",
        "recommend RUN --explain --names names.csv --out logs/recs.csv",
        "audit RUN --out logs/audit.csv",
        "evaluate RUN --out logs/scores.json",
        "export RUN --out logs",
        "export RUN --split --out logs",
        "publish RUN logs/live",
        "compare RUN --out logs/report",
    ):
        cli(*command.replace("RUN", str(run)).split())
    assert result(train(*quick("logs", "popularity")))["data"] == result(run)["data"]
    assert len(graphcf.load(run).recommend(candidates="logs/recs.csv")) == 1200


def test_python_values_work_as_they_are(shop):
    values = {"model.rank": np.int64(8), "name": "Café R&D ${x}", "ks": np.array([3]), "~tuned": 0}
    model = graphcf.fit(shop, "gf_cf", seed=np.int32(1), settings=values)
    assert (model.result["model"], model.result["seed"]) == ("Café R&D ${x}", 1)
    assert model.saved.scorer.basis.shape[1] == 8 and "recall@3" in model.result["test"]
    for call, cause in [
        (lambda: graphcf.fit(shop, "gf_cf", settings={"model.rnak": 8}), "mean 'model.rank'"),
        (lambda: graphcf.fit(shop, settings={"trainer.callbacks": [object()]}), "callbacks holds"),
        (lambda: model.save(io.BytesIO()), "should be a path, not a BytesIO"),
        (lambda: model.recommend(names="names.csv"), "no argument 'names'.*display_names"),
    ]:
        with pytest.raises(UserError, match=cause):
            call()


def test_a_run_opens_beside_a_module_of_its_own_name(shop, monkeypatch):
    Path("lightgcl.py").write_text("from graphcf.models import NCL\nclass GCL(NCL): pass\n")
    run = train(*quick(shop), "model._target_=lightgcl.GCL", run="lightgcl")
    monkeypatch.delitem(sys.modules, "lightgcl")
    assert type(graphcf.load_module(run)).__name__ == "GCL"


def test_what_a_user_disliked_is_masked_in_evaluation_as_in_lists():
    rows = [(f"u{u}", "hit", 5) for u in range(9)] + [("u0", "next", 5), ("u1", "next", 5)]
    rows += [("u2", "own", 5), ("me", "own", 5), ("me", "hit", 1)]
    log = write_csv("log.csv", rows, ("user", "item", "rating"))
    test = f"data.test_path={write_csv('test.csv', [('me', 'next')])}"
    run = train(*quick(log, "popularity"), test, "data.valid_share=0")
    assert result(run)["test"]["mrr@10"] == 1
    again = train(*graphcf.export_split(run, "parts"), "model=popularity", run="again")
    assert result(again)["data"]["fingerprint"] == result(run)["data"]["fingerprint"]


def test_a_dislike_within_the_test_span_is_not_known_before_it():
    rows = [(*row, 5) for row in ROWS] + [("u0", "i1", 5, 1), ("u0", "i2", 190, 1)]
    path = write_dated("log.csv", rows, header=("user", "item", "date", "rating"))
    fold = DataModule(path=path).folds.testing
    assert [fold.item_ids[item] for item in fold.refused.indices] == ["i1"]


def test_null_switches_a_tuned_file_off_and_is_explained_for_other_groups():
    plain, tuned = (compose(["data=yelp", *more])[0]["model"] for more in (["~tuned"], []))
    assert compose(["data=yelp", "tuned=null"])[0]["model"] == plain != tuned
    for setting in ("experiment=null", "model=3"):
        with pytest.raises(UserError, match="takes a config's name"):
            compose([setting])
