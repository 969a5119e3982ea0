import shutil
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, cli, quick, read_csv, result, spawn

import graphcf
from graphcf.experiment.config import compose
from graphcf.models import NCL, LightGCN
from graphcf.nn import Encoder
from graphcf.training.tracking import WandbRun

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


def test_several_data_sets_and_variants_with_tuned_files_first(shop, blank_figures):
    shutil.copy(shop, "a.csv")
    Path("b.csv").write_text("".join(shop.read_text().splitlines(True)[:-9]))
    Path("conf/tuned").mkdir(parents=True)
    tuned = "model: {structural_weight: 0.123, encoder: {width: 7}}\ntrainer: {max_epochs: 9}"
    Path("conf/tuned/ncl-a.yaml").write_text(f"# @package _global_\n{tuned}")
    listed = "data.path=a.csv,b.csv", "variant=ncl_neither,ncl_both"
    cli("tune", *quick(shop, epochs=1), *listed, "--trials", 2, "--seeds", 1, "--out", "all")
    trials = read_csv("all/report/trials.csv")
    weights = {(x["dataset"], x["model"]): x["model.structural_weight"] for x in trials[1::2]}
    assert len(trials) == 8 and not {"model.encoder.width", "trainer.max_epochs"} & {*trials[0]}
    assert (weights["b.csv", "NCL, both"], weights["b.csv", "NCL, no contrast"]) == ("0.123", "")
    assert Path("all/report/figures/trials-a-csv.pdf").exists()
    assert "All data sets" in Path("all/report/table.tex").read_text()


@pytest.mark.parametrize("range_", ["choice(0.2,0.5)", "{low: 2, high: 1}", "{min: 1}", "[]"])
def test_a_miswritten_range_is_named_and_does_not_block_the_retry(range_, shop, blank_figures):
    Path("conf/search").mkdir(parents=True)
    command = "tune", *quick(shop, "ease"), "search=own", "--trials", 4, "--out", "study"
    Path("conf/search/own.yaml").write_text(f"model.ridge: {range_}")
    with pytest.raises(SystemExit, match=r"cannot read model.ridge.*as in \[0.2, 0.5\]"):
        cli(*command)
    Path("conf/search/own.yaml").write_text("model.ridge: [0.2, 0.5]")
    cli(*command)
    assert read_csv("study/report/trials.csv")[3]["model.ridge"] in ("0.2", "0.5")


def test_each_trial_and_seed_is_logged_in_the_studys_group(shop, blank_figures, monkeypatch):
    runs = []
    monkeypatch.setattr(WandbRun, "__init__", lambda self, save_dir, **own: runs.append(own))
    for name in ("log_hyperparams", "finalize"):
        monkeypatch.setattr(WandbRun, name, lambda *_: None)
    monkeypatch.setattr(WandbRun, "log_metrics", lambda _, row, *step: step or runs[-1].update(row))
    cli("tune", *quick(shop), "logger=wandb", "--trials", 2, "--seeds", 1, "--out", "study")
    (final,) = map(result, Path("study/runs").iterdir())
    assert [each["group"] for each in runs] == ["study"] * 3
    assert runs[2]["valid/ndcg@20"] == final["valid"]["ndcg@20"]
    assert runs[2]["best_epoch"] == final["best_epoch"]


@pytest.mark.parametrize("study", ["ncl", "navip", "rgcf_ablation"])
def test_an_ablation_has_distinct_rows_at_the_datas_own_settings_and_a_control(study):
    file = yaml.safe_load((ROOT / f"conf/experiment/study/{study}.yaml").read_text())
    common = [f"experiment=study/{study}", "data=ciao"]
    variants = file["hydra"]["sweeper"]["params"]["variant"].split(",")
    configs = [compose([*common, f"variant={each}"])[0] for each in variants]
    assert len({str(each["model"]) for each in configs}) == len(variants)
    assert file["report"]["baseline"] == configs[0]["name"]
    assert compose(common)[0]["model"] in [each["model"] for each in configs]


def test_fit_takes_a_model_object_even_of_a_local_class(shop, capsys):
    class Scaled(LightGCN):
        factor: float = 1.0

        def training_step(self, batch):
            return self.factor * super().training_step(batch)

    short = {"trainer.max_epochs": 2, "data.steps_per_epoch": 4}
    given = NCL(temperature=0.3)
    by_object = graphcf.fit(shop, given, settings=short, out="runs/ncl")
    by_name = graphcf.fit(shop, "ncl", settings=short | {"model.temperature": 0.3})
    assert by_object.recommend() == by_name.recommend() and not hasattr(given, "graph")
    graphcf.fit(shop, Scaled(factor=2, encoder=Encoder(width=5)), settings=short, out="runs/own")
    graphcf.compare(["runs"], ours="Scaled")
    assert "Scaled over best other" in capsys.readouterr().out
    graphcf.publish("runs/own", "live")
    assert graphcf.load("live").saved.scorer.items.shape[1] == 5
    with pytest.raises(graphcf.UserError, match="a name or an object"):
        graphcf.fit(shop, NCL)
