"""The real W&B client, offline."""

import json
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli, quick, read_csv, result, train

import graphcf
from graphcf.training.checkpoints import Checkpoints


def records(folder):
    """A .wandb file is a LevelDB log of protobuf records, in blocks of 32 KiB."""
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pending = next(folder.glob("*.wandb")).read_bytes(), 7, b""
    while at + 7 <= len(data):
        _, size, kind = struct.unpack_from("<IHB", data, at)
        pending, at = pending + data[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""
        at += -at % 32768 if -at % 32768 < 7 else 0


def values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def read_back(folder):
    every = list(records(folder))
    history = [values(each.history.item) for each in every if each.HasField("history")]
    summary, config = (
        {k: v for each in every for k, v in values(getattr(each, kind).update).items()}
        for kind in ("summary", "config")
    )
    return next(each.run for each in every if each.HasField("run")), history, summary, config


def test_each_job_of_a_sweep_has_its_own_run_with_every_curve(shop):
    cli(
        "train",
        "-m",
        *quick(shop, "rgcf,buir"),
        "logger=wandb",
        "hydra.sweep.dir=study",
        "trainer.check_val_every_n_epoch=1",
    )
    ids = set()
    for model, curves in (
        ("rgcf", {"train/bpr", "train/diversity", "diagnostics/pruned_share"}),
        ("buir", {"train/bootstrap", "diagnostics/target_drift"}),
    ):
        (folder,) = Path("study").glob(f"*{model}*/wandb/offline-run-*")
        (run, history, summary, config), job = read_back(folder), folder.parents[1]
        for sent, row in zip(history, read_csv(job / "metrics.csv"), strict=True):
            assert curves | {"valid/ndcg@20", "learning_rate", "triples_per_second"} <= set(row)
            assert {name: sent[name] for name in row} == pytest.approx(
                {k: float(v) for k, v in row.items()}
            )
        assert summary["test/recall@20"] == result(job)["test"]["recall@20"]
        assert run.run_group == "study" and config["name"] == model
        assert b"u119" not in next(folder.glob("*.wandb")).read_bytes()
        ids.add(run.run_id)
    assert len(ids) == 2


def test_a_resume_is_the_same_run_and_no_login_means_offline(shop, monkeypatch, tmp_path, capsys):
    import wandb

    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "no-netrc"))
    # Were the run to go online after all, it would reach nothing.
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    wandb.teardown()
    save = Checkpoints.on_train_epoch_end
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Checkpoints, "on_train_epoch_end", lambda *given: save(*given) or 1 / 0)
        train(*quick(shop), "logger=wandb")
    first = read_back(next(Path("run/wandb").glob("offline-run-*")))[0].run_id
    cli("train", "resume=run")
    wandb.teardown()
    messages = capsys.readouterr().err
    run, history, _, _ = read_back(Path(messages.rpartition("wandb sync ")[2].splitlines()[0]))
    assert run.run_id == first and [row["epoch"] for row in history] == [1, 2, 3]
    assert "not reachable" not in messages


def test_the_default_logger_stays_local(shop):
    assert not (train(*quick(shop)) / "wandb").exists()


@pytest.fixture
def logged_in(monkeypatch, tmp_path):
    """A login to a self-hosted address. Runs stay offline, and the modes asked for are listed."""
    import wandb

    for name in ("WANDB_MODE", "WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    Path("netrc").write_text(f"machine 127.0.0.1:9 login user password {'0' * 40}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("WANDB_CONFIG_DIR", str(tmp_path / "config"))
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    modes, init = [], wandb.init

    def start(mode, resume=None, **options):
        modes.append(mode)
        assert 0 < options["settings"].finish_timeout < 600  # for a network that has gone down
        return init(mode="offline" if mode == "online" else mode, **options)

    monkeypatch.setattr(wandb, "init", start)
    wandb.teardown()
    yield modes
    wandb.teardown()


@pytest.mark.parametrize("mode", ["online", "offline", "disabled"])
def test_a_login_goes_online_unless_wandb_was_told_otherwise(mode, logged_in, shop):
    if mode != "online":
        subprocess.run([sys.executable, "-m", "wandb", mode], check=True, capture_output=True)
    assert result(train(*quick(shop, "ease"), "logger=wandb")) and logged_in == [mode]


@pytest.mark.parametrize("under_agent", [False, True])
def test_the_callers_own_run_is_left_alone(under_agent, shop, monkeypatch):
    import wandb

    if under_agent:
        monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
        monkeypatch.setenv("WANDB_RUN_ID", "theirs")
    wandb.teardown()
    try:
        with wandb.init() as theirs:
            graphcf.fit(shop, "ease", out="run", settings={"logger": "wandb"})
            assert wandb.run is theirs
            theirs.log({"mine": 1})
    finally:
        wandb.teardown()
    ours, _, summary, _ = read_back(next(Path("run/wandb").glob("offline-run-*")))
    _, history, untouched, config = read_back(Path(theirs.dir).parent)
    assert ours.run_id != theirs.id and "test/recall@20" in summary
    assert [row["mine"] for row in history] == [1] and "test/recall@20" not in untouched
    assert "model" not in config
