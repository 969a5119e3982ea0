import shutil
from pathlib import Path

import pytest
import yaml
from helpers import cli, quick, read_csv, result, spawn

MINE = "from graphcf.models import Model, LightGCN\nclass Mine(Model):\n"


def own_model(step):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text("defaults: [lightgcn]\n_target_: tuned_own.Mine\n")
    Path("tuned_own.py").write_text(f"{MINE}    training_step = {step}\n")


def test_equal_searches_then_seeds_then_the_report_and_it_resumes(shop, capsys, blank_figures):
    own_model("LightGCN.training_step")
    command = ["tune", *quick(shop, "mine,ncl,popularity", 2), "--trials", 3, "--seeds", 2]
    cli(*command, "--out", "all")
    printed = capsys.readouterr().err
    assert printed.count("\ntrial ") == 7 and "so lightgcn's is used" in printed
    rows = [row for row in read_csv("all/report/table.csv") if row["metric"] == "ndcg@20"]
    assert [(row["name"], row["trials"], row["seeds"]) for row in rows] == [
        ("Popularity", "1", "2"),
        ("NCL", "3", "2"),
        ("mine", "3", "2"),
    ]
    assert "model.structural_weight=" in Path("all/report/report.html").read_text("utf-8")
    assert Path("all/report/figures/spread.pdf").exists()
    first, second = sorted(Path("all/runs").glob("ncl*"))
    best = yaml.safe_load(Path("all/ncl/experiment/best.yaml").read_text())
    assert yaml.safe_load((second / "config.yaml").read_text())["model"] == best["model"]
    before = result(second)["test"]
    shutil.rmtree(second)
    cli(*command, "--out", "all")
    printed = capsys.readouterr().err
    assert "trial " not in printed and printed.count("already finished") == 5
    assert result(second)["test"] == before != result(first)["test"]


def test_under_a_launcher_a_failing_model_costs_no_other(shop, warm):
    own_model("lambda self, batch: 1 / 0")
    arguments = [*quick(shop, "mine,ease", 1), "hydra/launcher=cores", "hydra.launcher.n_jobs=2"]
    done = spawn("tune", *arguments, "--trials", 2, "--seeds", 2, "--out", "all")
    assert done.returncode == 1 and "ZeroDivisionError" in done.stderr, done.stderr
    assert {(row["name"], row["seeds"]) for row in read_csv("all/report/table.csv")} == {
        ("EASE", "2")
    }


def test_a_wrong_model_is_refused_before_any_trial(shop):
    with pytest.raises(SystemExit, match="no model 'nlc'"):
        cli("tune", *quick(shop, "ease,nlc"), "--out", "all")
    assert not Path("all").exists()
