"""Runs that a release wrote must open in every later one. Never regenerate tests/stored."""

import json
import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, cli, read_csv, result, train

import graphcf
from graphcf.experiment.config import compose
from graphcf.experiment.stored import completed, revived
from graphcf.runs.finished import find_runs
from graphcf.runs.folder import RunFolder
from graphcf.runs.identity import leaves


@pytest.fixture(autouse=True)
def stored(isolated):
    shutil.copytree(ROOT / "tests/stored/format-1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize("run", ["blend", "ease", "gf_cf"])
def test_a_stored_model_gives_the_lists_that_it_gave(run):
    cli("recommend", run, "--k", 2, "--history", "new.csv", "--out", "now.csv")
    assert_same_lists(f"{run}.csv")


def assert_same_lists(file, tolerance=1e-3):
    for now, then in zip(read_csv("now.csv"), read_csv(file), strict=True):
        assert float(now.pop("score")) == pytest.approx(float(then.pop("score")), abs=tolerance)
        assert now == then


@pytest.mark.parametrize("run", ["ncl", "buir"])
def test_a_stopped_run_resumes(run):
    before = read_csv(f"{run}/metrics.csv")
    cli("train", f"resume={run}")
    assert len(before) == 1 and read_csv(f"{run}/metrics.csv")[0] == before[0]
    assert result(run)["steps"] == 4


def test_an_unfinished_blend_resumes_with_its_own_members():
    config = Path("blend/config.yaml")
    stored = yaml.safe_load(config.read_text())
    stored["data"]["path"] = str(Path("log.csv").absolute())
    config.write_text(yaml.safe_dump(stored))
    Path("blend/result.json").unlink()
    cli("train", "resume=blend")
    assert "ease" not in result("blend")["members"]
    assert RunFolder(Path("blend")).config()["members"]["filter"]["_target_"].endswith("GFCF")


def test_a_stored_filter_keeps_its_rule_for_the_rank():
    for run, filter_of in (
        ("gf_cf", lambda c: c["model"]),
        ("blend", lambda c: c["members"]["filter"]),
    ):
        config = revived(RunFolder(Path(run)))
        assert filter_of(config)["pairs_per_vector"] is None


def test_stored_runs_compare(capsys):
    cli("compare", "blend", "ease")
    assert f"{result('ease')['test']['ndcg@20']:.4f}" in capsys.readouterr().out


SWEPT = "lightgcn,ncl,rgcf,buir,navip,sgl,simgcl,xsimgcl,directau,softmax"
COMMON = "data=file data.path=log.csv refit=false trainer.accelerator=cpu model.encoder.width=4"
SWEEP = ["train", "-m", f"model={SWEPT}", *COMMON.split(), "trainer.max_epochs=12"]


@pytest.fixture
def searches(stored, monkeypatch):
    """A study of three trials, and a sweep with one finished job and nine killed in epoch 10."""
    monkeypatch.setenv("GRAPHCF_OPS", "reference")
    shutil.copytree(ROOT / "tests/stored/format-1-searches", "outputs")
    for file in [*Path("outputs").rglob("*.yaml"), Path("outputs/study/study.log")]:
        file.write_text(file.read_text().replace("FOLDER", str(Path.cwd())))
    return Path("outputs")


def same_scores(stored):
    """Items with the same users tie, and each processor's rounding orders them its own way."""
    return pytest.approx(stored["test"], rel=0.03)


def losses(file):
    return [float(row["train/loss"]) for row in read_csv(file)]


def test_the_same_sweep_ends_as_its_own_release_would_have_ended_it(searches, capsys):
    (finished,) = searches.glob("sweep*/*/result.json")
    before = finished.read_bytes()
    cli(*SWEEP)
    runs = [file.parent for file in searches.glob("sweep*/*/result.json")]
    unbroken = json.loads((searches / "unbroken.json").read_text())
    assert len(runs) == len(unbroken) == 10 and finished.read_bytes() == before
    for run in runs:
        ours, theirs = result(run), unbroken[result(run)["model"]]
        assert (ours["steps"], ours["data"]["fingerprint"]) == (
            theirs["steps"],
            theirs["fingerprint"],
        )
        assert losses(run / "metrics.csv") == pytest.approx(theirs["losses"], rel=1e-4), run
        assert RunFolder(run).config()["origin"]["graphcf"] == "0.1.0"
    capsys.readouterr()
    cli(*SWEEP)
    assert capsys.readouterr().err.count("already finished") == 10


def test_a_sweep_from_before_the_blend_was_the_default_ends_with_its_own_model(searches):
    (job,) = searches.glob("sweep*/*-ncl_*")
    cli(*SWEEP[:2], *SWEEP[3:], "hydra.sweep.dir=fresh")
    job = job.rename(job.with_name(next(Path("fresh").glob("job_*")).name))
    cli(*SWEEP[:2], *SWEEP[3:], f"hydra.sweep.dir={job.parent}")
    assert (result(job)["model"], result(job)["blend"]) == ("ncl", 0)


def test_an_older_job_is_not_taken_for_one_with_other_settings(searches):
    (job,) = searches.glob("sweep*/*-ncl_*")
    place = [f"hydra.sweep.dir={job.parent}", f"hydra.sweep.subdir={job.name}"]
    with pytest.raises(SystemExit, match="1 of 1 jobs failed"):
        cli(*SWEEP, "model=ncl", "model.temperature=0.5", *place)
    assert "holds another run" in (job / "error.txt").read_text()


def test_an_older_run_and_a_new_seed_of_its_recipe_share_a_row(searches):
    (job,) = searches.glob("sweep*/*-lightgcn_*")
    train(
        "model=_trained",
        "+model._target_=graphcf.models.LightGCN",
        "name=lightgcn",
        *SWEEP[3:],
        "seed=1",
    )
    cli("compare", job, "run", "--metric", "ndcg@20", "--out", "report")
    assert [(row["label"], row["seeds"]) for row in read_csv("report/table.csv")] == [
        ("lightgcn", "2")
    ]


def test_a_study_trains_its_best_and_goes_on_with_its_own_recipe(searches, capsys):
    study, expected = searches / "study", losses(searches / "best-metrics.csv")
    best = ["--config-dir", study, "experiment=best"]
    assert losses(train(*best) / "metrics.csv") == pytest.approx(expected, rel=1e-4)
    cli("tune", "model=ncl", *COMMON.split(), "trainer.max_epochs=3", "--trials", 4, "--out", study)
    trials = [line for line in capsys.readouterr().err.splitlines() if line.startswith("trial ")]
    assert len(trials) == 1 and trials[0].startswith("trial 3") and "prototype_weight" in trials[0]
    config = yaml.safe_load((train(*best, run="again") / "config.yaml").read_text())
    assert (config["model"]["encoder"]["start"], config["model"]["keys"]) == ("random", None)


@pytest.fixture
def runs_of_format_3(stored, monkeypatch):
    """Three runs and a study on a dated log with dislikes, a stray date and a blank one."""
    monkeypatch.setenv("GRAPHCF_OPS", "reference")
    shutil.copytree(ROOT / "tests/stored/format-3-runs", "three")
    monkeypatch.chdir("three")
    for file in [*Path().rglob("*.yaml"), Path("study/study.log")]:
        file.write_text(file.read_text().replace("FOLDER", str(Path.cwd())))


def test_every_setting_since_each_format_says_what_came_before_it(searches, runs_of_format_3):
    for file in [*Path("..").glob("*/config.yaml"), *Path("..").glob("*/**/config.yaml")]:
        then = revived(RunFolder(file.parent))
        name = then["name"].partition("+")[0]
        name = "lightgcn" if then["model"]["_target_"].endswith("LightGCN") else name
        now = completed(compose([f"model={name}", f"blend={then['blend']}"])[0])
        assert completed(then) | {"code": None} == then, f"{file} leaves a setting to its class"
        signals = (config.pop("members") or {} for config in (then, now))
        assert then["blend"] != "auto" or next(signals).keys() == next(signals).keys(), file
        ours, theirs = (
            {key for key, _ in leaves(each) if "members" not in key} for each in (then, now)
        )
        assert ours == theirs, file


def test_a_config_that_left_settings_to_its_class_gets_its_own_releases(searches):
    def model_of(config):
        (searches / "config.yaml").write_text(yaml.safe_dump(config))
        return completed(revived(RunFolder(searches)))["model"]

    Path("heir.py").write_text(
        "from graphcf.models import NCL\nclass Heir(NCL):\n    anchors: int = 7\n"
    )
    for file in searches.glob("sweep*/*/config.yaml"):
        whole = yaml.safe_load(file.read_text())
        whole["model"]["encoder"]["width"] = 64
        bare = whole | {"model": {"_target_": whole["model"]["_target_"]}}
        ours, theirs = (dict(leaves(model_of(each))) for each in (bare, whole))
        assert ours | {"encoder._target_": 0} == theirs | {"encoder._target_": 0}
    heir = model_of(whole | {"model": {"_target_": "heir.Heir"}})
    assert (heir["anchors"], heir["temperature"], heir["keys"]) == (7, 0.05, None)


def test_a_report_lists_only_the_settings_that_a_model_has(shop):
    train("model=bpr_mf", "trainer.max_epochs=1", run="new")
    for run in find_runs([Path("ease"), Path("new")])[0]:
        text = " ".join(run.settings)
        assert not re.search("kmeans|predictor|members", text)
        assert ("beta1" in text) == (run.model == "bpr_mf")


@pytest.mark.parametrize("run", ["dated", "random", "last"])
def test_a_run_of_format_3_opens_scores_and_resumes_as_it_did(run, runs_of_format_3):
    def assert_its_lists(tolerance=1e-3):
        cli("recommend", run, "--k", 2, "--user", "u1", "u2", "u3", "u4", "--out", "now.csv")
        assert_same_lists(f"{run}.csv", tolerance)

    before = result(run)
    assert_its_lists()
    assert graphcf.evaluate(run)["test"] == same_scores(before)
    Path(run, "result.json").unlink()
    cli("train", f"resume={run}")
    assert result(run)["data"] == before["data"]
    assert result(run)["test"] == same_scores(before)
    assert_its_lists(0.02)  # Where the weights' regression stops depends on the processor.


def test_a_command_of_an_earlier_release_goes_on_in_its_own_folder(runs_of_format_3, capsys):
    cli(*shlex.split(RunFolder(Path("dated")).config()["origin"]["command"])[1:])
    assert "already finished" in capsys.readouterr().err
    best, before = train("--config-dir", "study", "experiment=best"), Path("best-result.json")
    assert result(best)["test"] == same_scores(json.loads(before.read_text()))
    settings = shlex.split(RunFolder(Path("dated")).config()["origin"]["command"])[2:-1]
    cli("tune", *settings, "--trials", 3, "--out", "study")
    assert capsys.readouterr().err.count("\ntrial ") == 1


def test_a_model_of_format_2():
    shutil.copytree(ROOT / "tests/stored/format-2", "two")
    cli("recommend", "two/chebycf", "--k", 2, "--history", "new.csv", "--out", "now.csv")
    assert_same_lists("two/chebycf.csv")
    assert graphcf.load("two/chebycf").saved.unwanted.nnz == 2
    cli("train", "resume=two/ncl")
    assert losses("two/ncl/metrics.csv") == pytest.approx(losses("two/ncl-metrics.csv"), rel=2e-2)


def test_a_model_of_format_3():
    folder = ROOT / "tests/stored/format-3"
    cli("recommend", folder / "blend", "--k", 2, "--history", "new.csv", "--out", "now.csv")
    assert_same_lists(folder / "blend.csv")
    assert len(graphcf.load(folder / "blend").saved.scorer.weights) == 10


def test_a_run_of_format_4_opens_scores_and_keeps_its_published_rules():
    shutil.copytree(ROOT / "tests/stored/format-4", "four")
    with chdir("four"):
        config = Path("run/config.yaml")
        config.write_text(config.read_text().replace("FOLDER", str(Path.cwd())))
        for folder, file, more in (
            ("run", "run.csv", ["--user", "u1", "u2", "stranger"]),
            ("live", "live.csv", ["--basket", "basket.csv"]),
        ):
            cli("recommend", folder, "--k", 4, *more, "--out", "now.csv")
            assert_same_lists(file)
        assert str(graphcf.load("live").saved.offering.rules) == "at most 1 for each brand"
        scores = graphcf.evaluate("run")["test"]
        assert scores["ndcg@20"] == pytest.approx(result("run")["test"]["ndcg@20"], abs=0.01)
