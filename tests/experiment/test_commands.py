import math
import shlex
from datetime import date
from pathlib import Path

import hydra
import pytest
import yaml
from helpers import MODELS, ROOT, cli, quick, read_csv, result, spawn, train, write_csv
from omegaconf import OmegaConf

import graphcf
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.reports.labels import is_number
from graphcf.runs.identity import leaves


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.temprature=0.1", "Did you mean 'model.temperature'"),
        ("model.depth=2", "Did you mean 'model.encoder.depth'"),
        ("+model.anchor=2", "Did you mean 'anchors'"),
        ("trainer.max_epoch=2", "Did you mean 'max_epochs'"),
        ("model=lightgnc", "Did you mean 'lightgcn'"),
        ("modle=ncl", "Did you mean 'model'"),
        ("seed=a(", "quote"),
        ("seed=1,2", "multirun"),
        ("model.temperature=0", "greater than 0"),
        ("model.learning_rate=nan", "finite"),
        ("data.batch_size=-4", "greater than or equal to 1"),
        ("trainer.max_epochs=0", "greater than or equal to 1"),
        ("trainer.devices=0", "greater than or equal to 1"),
        ("trainer.precision=16", "Leave trainer.precision"),
        ("trainer.num_nodes=2", "torchrun"),
        ("monitor=auc", "such as ndcg@20"),
        ("data=file", "data.path=purchases.csv"),
        ("data=file data.path=missing.csv", "missing.csv"),
        ("data.path=log.csv", "add data=file"),
        ("model._target_=nowhere.Model", "Cannot import"),
        ("model.encoder.width=1000000000", "needs about .* GB.*model.encoder.width"),
        ("blend=true", "should be 0, 'auto' or 'fixed'"),
        ("blend=0.5", "should be 0, 'auto' or 'fixed'"),
        ("model=blend +members.weights.margin=1", "no signal 'margin'"),
        ("resume=.", "not a run folder"),
    ],
)
def test_a_mistake_gets_a_short_message_and_leaves_no_folder(arguments, message):
    with pytest.raises(SystemExit, match=message):
        cli("train", *arguments.split())
    assert not list(Path().glob("outputs/*"))


def test_ease_refuses_a_matrix_that_cannot_fit():
    from scipy.sparse import eye_array

    with pytest.raises(graphcf.UserError, match="GB.*gf_cf"):
        graphcf.fit(eye_array(1_000_000), "ease")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "rows",
    [[("u", "a")], [("u", "a"), ("v", "a")], [("u", "a"), ("u", "b")], [("u", "a"), ("v", "b")]],
)
def test_tiny_files_train_or_say_why_not(model, rows):
    try:
        recommender = graphcf.fit(
            write_csv("log.csv", rows), model, settings={"trainer.max_epochs": 1}
        )
    except graphcf.UserError as error:
        assert "nothing to learn" in str(error) and rows[-1] != ("v", "b")
    else:
        assert len(recommender.recommend()) == (2 if rows[-1] == ("v", "b") else 0)


@pytest.mark.parametrize("name", ["Käufe (März), neu.csv", "it's [1] = 1e5.csv", "1e5", "a\\b.csv"])
def test_paths_need_no_quotes_beyond_the_shells(name, shop):
    Path(name).write_bytes(shop.read_bytes())
    assert result(train(*quick(name, "popularity"), run="läuft (1)"))["dataset"] == name


def test_jobs_in_the_same_second_get_separate_folders(monkeypatch):
    monkeypatch.setattr(
        "hydra.core.utils.datetime", type("Frozen", (), {"now": lambda: date(2024, 1, 1)})
    )
    for _ in range(2):
        cli("train", "model=popularity")
    assert len(list(Path("outputs").glob("2024-01-01*/result.json"))) == 2


def test_tuned_settings_can_be_switched_off(capsys):
    cli("train", "model=lightgcn", "~tuned", "--cfg", "job", "data=yelp")
    assert yaml.safe_load(capsys.readouterr().out)["trainer"]["max_epochs"] == 40


def test_someone_elses_folder_is_left_alone():
    Path("run/model").mkdir(parents=True)
    with pytest.raises(SystemExit, match="other files"):
        train("model=popularity")
    assert [each.name for each in Path("run").iterdir()] == ["model"]


def test_an_own_config_with_a_built_in_name_is_refused():
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/ncl.yaml").write_text("{}")
    with pytest.raises(SystemExit, match="built-in config's name"):
        cli("train")


def test_a_failing_job_costs_no_other_and_a_rerun_skips_the_finished(shop, capsys, blank_figures):
    sweep = ["train", "-m", *quick("log.csv,late.csv", "lightgcn,ease"), "report.write=true"]
    Path("log.csv").write_bytes(shop.read_bytes())
    with pytest.raises(SystemExit, match="2 of 4 jobs failed"):
        cli(*sweep)
    finished = {file: file.stat().st_mtime_ns for file in Path("outputs").glob("*/*/result.json")}
    Path("late.csv").write_bytes(shop.read_bytes())
    cli(*sweep)
    assert len(finished) == 2 and all(
        file.stat().st_mtime_ns == time for file, time in finished.items()
    )
    assert len(list(Path("outputs").glob("*/*/result.json"))) == 4
    assert "LightGCN" in next(Path("outputs").glob("*/report/table.tex")).read_text()
    write_csv("late.csv", [("a", "b"), ("c", "d")])
    with pytest.raises(SystemExit, match="2 of 4 jobs failed"):
        cli(*sweep)
    assert "data has changed" in capsys.readouterr().out


@pytest.mark.parametrize("launcher", ["cores", "submitit_local"])
def test_launchers(launcher, shop, warm):
    done = spawn("train", "-m", *quick(shop, "lightgcn,ncl"), f"hydra/launcher={launcher}")
    assert done.returncode == 0, done.stderr
    results = {
        result(file.parent)["model"]: result(file.parent)
        for file in Path().glob("outputs/*/*/result.json")
    }
    assert (
        len(results) == 2
        and results["lightgcn"]["test"] == result(train(*quick(shop, "lightgcn")))["test"]
    )


@pytest.mark.parametrize(
    ("launcher", "expected"), [("slurm", "tasks_per_node: 2"), ("gpus", "n_jobs: 3\n")]
)
def test_other_launchers_compose(launcher, expected, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = hydra.compose("graphcf", [f"hydra/launcher={launcher}", "trainer.devices=2"], True)
    assert expected in OmegaConf.to_yaml(config.hydra.launcher, resolve=True)


def test_parallel_jobs_take_different_gpus(monkeypatch, tmp_path):
    from types import SimpleNamespace

    from graphcf.experiment import many

    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    launcher = SimpleNamespace(launcher=SimpleNamespace(_target_="joblib"))
    launcher.runtime = SimpleNamespace(choices={"hydra/launcher": "gpus"})
    monkeypatch.setattr(many.HydraConfig, "get", lambda: launcher)
    monkeypatch.setattr(many.HydraConfig, "initialized", lambda: True)
    config = {"trainer": {"devices": 1, "accelerator": "auto"}}
    with many.own_gpu(config, tmp_path) as first:
        jobs = [first]
        for _ in range(2):
            with many.own_gpu(config, tmp_path) as job:
                jobs.append(job)
    assert [job["trainer"]["devices"] for job in jobs] == [[0], [1], [1]]
    launcher.runtime.choices["hydra/launcher"] = "cores"
    with many.own_gpu(config, tmp_path) as job:
        assert job["trainer"] == {"devices": 1, "accelerator": "cpu"}


@pytest.mark.parametrize(
    "file", sorted((ROOT / "conf/experiment").rglob("*.yaml")), ids=lambda file: file.stem
)
def test_every_experiment_composes(file):
    config, _ = compose(
        [f"experiment={file.relative_to(ROOT / 'conf/experiment').with_suffix('')}"]
    )
    assert build(config["model"], "model") and build(config["data"], "data") and recipe(config)


@pytest.mark.parametrize(
    "file", sorted((ROOT / "conf/tuned").glob("*.yaml")), ids=lambda file: file.stem
)
def test_tuned_settings_apply_by_themselves_and_change_numbers_only(file):
    arguments = "model={} data={}".format(*file.stem.split("-")).split()
    config, _ = compose(arguments)
    tuned, plain = (dict(leaves(each)) for each in (config, compose([*arguments, "~tuned"])[0]))
    changed = [v for key, v in tuned.items() if v not in (None, "row") and v != plain[key]]
    assert changed and all(map(is_number, changed)) and build(config["model"], "model")


@pytest.mark.parametrize("model", [name for name in MODELS if name != "popularity"])
def test_every_search_space_names_real_settings(model):
    config, _ = compose([f"model={model}", f"search={model}"])
    for key in config["search"]:
        node = config
        for part in key.split("."):
            assert part in node, key
            node = node[part]


def test_tuning_resumes_and_its_best_file_trains_to_the_same_score(shop, capsys):
    arguments = ["tune", *quick(shop, "lightgcn", 4), "model.encoder.init=0.05", "--out", "study"]
    cli(*arguments, "--trials", 3)
    cli(*arguments, "--trials", 9)
    out, err = capsys.readouterr()
    trials = [line.split("  ")[1] for line in err.splitlines() if line.startswith("trial ")]
    assert len(trials) == len(set(trials)) == 9 and "init" not in "".join(trials)
    run = train(*shlex.split(out.splitlines()[-1])[2:])
    assert f"{result(run)['valid']['ndcg@20']:.4f}" in out.splitlines()[-2]
    assert yaml.safe_load((run / "config.yaml").read_text())["model"]["encoder"]["init"] == 0.05
    with pytest.raises(SystemExit, match="other settings"):
        cli(*arguments[:1], "seed=5", *arguments[1:])


@pytest.mark.parametrize(
    "file", sorted((ROOT / "conf/experiment/study").glob("*.yaml")), ids=lambda file: file.stem
)
def test_every_study_ends_in_a_report(file, shop, blank_figures):
    cli(
        "train",
        f"experiment=study/{file.stem}",
        *quick(shop, "", 1)[1:],
        "seed=0",
        "report.metrics=[ndcg@10]",
        "hydra.sweep.dir=study",
    )
    swept = yaml.safe_load(file.read_text())["hydra"]["sweeper"]["params"]
    variants = math.prod(len(str(v).split(",")) for key, v in swept.items() if key != "seed")
    assert len(read_csv("study/report/table.csv")) == variants >= 3


@pytest.mark.parametrize(
    "file", sorted((ROOT / "conf/experiment/paper").glob("*.yaml")), ids=lambda file: file.stem
)
def test_a_paper_keeps_its_random_start_and_exact_losses(file):
    config, _ = compose([f"experiment=paper/{file.stem}"])
    assert config["model"]["encoder"]["start"] == "random"
    assert file.stem == "base" or config["model"].get("keys") is None


@pytest.mark.parametrize(
    "file", sorted((ROOT / "conf/experiment/study").glob("*.yaml")), ids=lambda file: file.stem
)
def test_a_study_gives_all_its_rows_one_start(file):
    swept = yaml.safe_load(file.read_text())["hydra"]["sweeper"]["params"].get("model", "")
    rows = [[f"model={name}"] for name in swept.split(",")] if swept else [[]]
    configs = (compose([f"experiment=study/{file.stem}", *row])[0] for row in rows)
    assert len({config["model"]["encoder"]["start"] for config in configs}) == 1


def test_ones_own_files_come_before_a_models_length():
    Path("conf/trainer").mkdir(parents=True)
    Path("conf/trainer/mine.yaml").write_text("defaults: [default]\nmax_epochs: 7")
    Path("conf/model").mkdir()
    Path("conf/model/heir.yaml").write_text("defaults: [ncl]")
    config, _ = compose(["model=heir", "trainer=mine"])
    assert (config["trainer"]["max_epochs"], config["data"]["steps_per_epoch"]) == (7, 10)


def test_hydras_own_help_is_shown(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli("train", "--hydra-help")
    assert "--multirun" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "line", "offers"),
    [
        ([], "graphcf train data=yelp model=n", "model=navip model=ncl model=ngcf"),
        ([], "graphcf train model=ncl model.temp", "model.temperature="),
        ([], "graphcf recommend mo", ""),
        (["train"], "python train.py data=ml1", "data=ml100k data=ml1m"),
    ],
)
def test_the_shell_completes_settings(command, line, offers, monkeypatch, capsys):
    monkeypatch.setenv("COMP_LINE", line)
    cli(*command, "-sc", "query=bash")
    assert capsys.readouterr().out.split() == offers.split()


def test_bad_input_is_named_where_a_held_lock_cannot_be_deleted(monkeypatch):
    unlink = Path.unlink

    def as_on_windows(path, **options):
        if path.name == ".lock":
            raise PermissionError(13, "The file is in use", str(path))
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    with pytest.raises(SystemExit, match="No file matches"):
        train("data=file", "data.path=missing.csv")
