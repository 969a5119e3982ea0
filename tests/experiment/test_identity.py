"""A run says what made it, and is never taken for another."""

import importlib
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from helpers import cli, quick, read_csv, result, train

from graphcf.runs.code import fingerprint, own_sources
from graphcf.runs.locks import FIRST_RANK, OWNER, locked

MODEL = """
from graphcf.models import LightGCN

class Mine(LightGCN):
    def training_step(self, batch):
        from own_parts.scales import SCALE
        return SCALE * super().training_step(batch)
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def config_of(run):
    return yaml.safe_load(Path(run, "config.yaml").read_text())


@pytest.fixture
def edit(monkeypatch):
    """Put a model of one's own here. Calling this changes its helper, as seen by a new process."""

    def forget():
        for name in ("own_model", "own_parts", "own_parts.scales"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def set_scale(scale):
        write("own_parts/scales.py", f"SCALE = {scale}\n")
        forget()

    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("own_model.py", MODEL)
    write("own_parts/__init__.py", "")
    write("conf/model/mine.yaml", "defaults: [lightgcn]\n_target_: own_model.Mine\n")
    set_scale(1)
    yield set_scale
    forget()


def test_edited_code_is_neither_reused_nor_pooled(shop, edit, blank_figures):
    sweep = ["train", "-m", *quick(shop, "mine", 1), "hydra.sweep.dir=runs", "report.write=true"]
    cli(*sweep, "seed=0,1")
    edit(2)
    cli(*sweep, "seed=0,1,2,3")
    rows = {row["label"]: row["seeds"] for row in read_csv("runs/report/table.csv")}
    assert sorted(rows.values()) == ["2", "4"] and all("mine (code=" in label for label in rows)
    copies = [file.read_text() for file in Path("runs").glob("*/model-code/own_parts/scales.py")]
    assert sorted(copies) == ["SCALE = 1\n"] * 2 + ["SCALE = 2\n"] * 4


def test_a_run_keeps_its_command_release_and_code_and_refuses_other_code(shop, edit):
    arguments = quick(shop, "mine", 1)
    run = train(*arguments)
    command = " ".join(["graphcf train", *arguments, "hydra.run.dir=run"])
    assert config_of(run)["origin"] == {"graphcf": version("graphcf"), "command": command}
    assert (run / "model-code/own_model.py").read_text() == MODEL
    cli("train", "resume=run")
    edit(2)
    for again in (["resume=run"], [*arguments, "hydra.run.dir=run"]):
        with pytest.raises(SystemExit, match="code has changed.*model-code"):
            cli("train", *again)


def test_a_study_refuses_edited_code(shop, edit):
    study = ["tune", *quick(shop, "mine", 1), "search=lightgcn", "--out", "study", "--trials"]
    cli(*study, 1)
    edit(2)
    with pytest.raises(SystemExit, match="other code"):
        cli(*study, 2)


def test_the_fingerprint_is_of_the_code_that_was_loaded(edit, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    module = importlib.import_module("own_model")
    before = fingerprint(own_sources([module.Mine]))
    write("own_model.py", MODEL.replace("SCALE *", "2 * SCALE *"))
    assert fingerprint(own_sources([module.Mine])) == before
    assert fingerprint(own_sources([importlib.reload(module).Mine])) != before


def test_a_stored_config_spells_out_the_defaults_that_it_inherits(shop, edit):
    write("conf/model/bare.yaml", "_target_: own_model.Mine\n")
    model = config_of(train(*quick(shop, "bare", 1)))["model"]
    assert (model["schedule"], model["encoder"]["depth"]) == ("cosine", 3)
    cli("train", "resume=run")


@pytest.mark.parametrize("other", ["model=bpr_mf", "model=ncl", "data=demo"])
def test_a_studys_best_is_not_run_under_another_name(other, shop):
    cli("tune", *quick(shop, "lightgcn", 1), "--trials", 1, "--out", "study")
    best = ["--config-dir", "study", "experiment=best"]
    with pytest.raises(SystemExit, match=f"{other} would not be what runs"):
        train(*best, other)
    assert result(train(*best, "model=lightgcn", "seed=3"))["seed"] == 3


@pytest.mark.parametrize(
    ("arguments", "labels"),
    [
        ("model=popularity", ("popularity", "demo")),
        ("model=popularity model._target_=graphcf.models.GFCF", ("GFCF", "demo")),
        ("experiment=swap", ("Mine", "demo")),
        ("model=ease blend=auto", ("ease+blend", "demo")),
        ("model=popularity data=yelp data.preset=demo", ("popularity", "demo")),
    ],
)
def test_a_label_is_what_ran(arguments, labels, edit):
    swap = "model: {_target_: own_model.Mine}\ntrainer: {max_epochs: 1}"
    write("conf/experiment/swap.yaml", f"# @package _global_\n{swap}")
    write("own_model.py", MODEL.replace("LightGCN", "NCL"))
    run = result(train(*arguments.split()))
    assert (run["model"], run["dataset"]) == labels


def test_a_blend_names_its_members(shop, capsys):
    others = [f"members.{name}=null" for name in ("ease", "popularity", "neighbours", "lone")]
    others += ["members.most_filter_work=1e12"]
    weights = ["members.weights.model=0.7", "members.weights.filter=0.3"]
    run = train(*quick(shop, "blend", 1), "blend=fixed", *others, *weights)
    assert result(run)["members"] == {"model": 0.7, "filter": 0.3}
    assert "model 0.70, filter 0.30" in capsys.readouterr().out


@pytest.mark.parametrize(
    "target",
    [
        {"_target_": "builtins.open", "file": "opened", "mode": "w"},
        {"_target_": "graphcf.output.write_text", "target": "opened", "text": ""},
        {"_target_": "filelock.FileLock", "lock_file": "opened"},
        {"_target_": "run.sent.Callback"},
        {"_target_": "sent.Callback"},
        {
            "_target_": "pytorch_lightning.Callback",
            "x": {"_target_": "io.FileIO", "file": "opened"},
        },
    ],
)
def test_a_received_config_builds_nothing_but_parts(target, shop, monkeypatch):
    run = train(*quick(shop, "popularity")).absolute()
    (run / "result.json").unlink()
    write(run / "sent.py", "open('opened', 'w')")
    config = config_of(run)
    config["trainer"]["callbacks"] = [target]
    write(run / "config.yaml", yaml.safe_dump(config))
    monkeypatch.chdir(run if target["_target_"].startswith("sent") else ".")
    with pytest.raises(SystemExit, match="may only build models"):
        cli("train", f"resume={run}")
    assert not Path("opened").exists()


def test_a_stored_callback_is_built(shop):
    timer = "trainer.callbacks=[{_target_:pytorch_lightning.callbacks.Timer}]"
    (train(*quick(shop), timer) / "result.json").unlink()
    cli("train", "resume=run")
    assert result("run")["steps"] == 12


@pytest.mark.parametrize("lock", [OWNER, FIRST_RANK])
def test_a_job_that_is_running_elsewhere_is_no_failure(lock, shop, capsys):
    sweep = ["train", "-m", *quick(shop, "ease,popularity"), "hydra.sweep.dir=runs"]
    cli(*sweep)
    (job,) = Path("runs").glob("*ease*")
    (job / "result.json").unlink()
    with locked(job, lock):
        cli(*sweep)
    assert "running" in capsys.readouterr().out and not (job / "error.txt").exists()


def test_a_sweep_answers_for_its_own_jobs_alone(shop, capsys):
    with pytest.raises(SystemExit, match="1 of 1 jobs failed"):
        cli("train", "-m", *quick("missing.csv", "ease"), "hydra.sweep.dir=runs")
    (train(*quick(shop, "gf_cf"), run="runs/killed") / "result.json").unlink()
    cli("train", "-m", *quick(shop, "ease,popularity"), "hydra.sweep.dir=runs")
    assert "unfinished" in capsys.readouterr().out
