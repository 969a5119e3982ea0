import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from helpers import METHODS, cli, quick, read_csv, result, spawn, train, weights, write_csv
from kill_and_resume import check

from graphcf.runs.locks import locked
from graphcf.terminal import Interrupted
from graphcf.training import checkpoints
from graphcf.training.checkpoints import Checkpoints
from graphcf.training.curves import Curves


def train_until(epoch, monkeypatch, *arguments, file="last.ckpt"):
    """Stop a run right after an epoch's checkpoint."""
    save = Checkpoints.on_train_epoch_end

    def save_and_stop(self, trainer, model):
        self.due = 0
        save(self, trainer, model)
        if trainer.current_epoch + 1 == epoch and self.path.name == file:
            raise Interrupted(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(Checkpoints, "on_train_epoch_end", save_and_stop)
        train(*arguments)
    assert not Path("run/result.json").exists()


def assert_same(run, other):
    torch.testing.assert_close(weights(run), weights(other), rtol=0, atol=0)
    assert (
        Path(run, "model/manifest.json").read_text()
        == Path(other, "model/manifest.json").read_text()
    )
    assert result(run) | {"seconds": 0} == result(other) | {"seconds": 0}
    clocks = {"seconds": 0, "triples_per_second": 0}
    one, two = (
        [row | clocks for row in read_csv(Path(each, "metrics.csv"))] for each in (run, other)
    )
    assert one == two


@pytest.mark.parametrize("model", [*METHODS, "sgl", "xsimgcl"])
@pytest.mark.parametrize("every", [1, 3])
def test_two_epochs_and_a_resume_equal_four(model, every, shop, monkeypatch):
    arguments = [*quick(shop, model, epochs=4), f"trainer.check_val_every_n_epoch={every}"]
    train_until(2, monkeypatch, *arguments)
    cli("train", "resume=run")
    assert_same("run", train(*arguments, run="unbroken"))
    assert read_csv("run/metrics.csv")[-1]["valid/ndcg@20"]


def test_patience_survives_a_resume_and_the_best_epoch_is_kept(shop, monkeypatch):
    arguments = [*quick(shop, "lightgcn", epochs=60), "patience=3", "length=long"]
    unbroken = train(*arguments, run="unbroken")
    curve = [float(row["valid/ndcg@20"]) for row in read_csv(unbroken / "metrics.csv")]
    assert len(curve) == result(unbroken)["best_epoch"] + 3 < 60
    assert result(unbroken)["valid"]["ndcg@20"] == pytest.approx(max(curve))
    train_until(len(curve) - 1, monkeypatch, *arguments)
    train_until(len(curve), monkeypatch, *arguments)
    cli("train", "resume=run")
    assert_same("run", unbroken)


def test_a_refit_resumes_too(shop, monkeypatch):
    arguments = [*quick(shop, epochs=4), "refit=true"]
    train_until(1, monkeypatch, *arguments, file="refit.ckpt")
    cli("train", "resume=run")
    assert_same("run", train(*arguments, run="unbroken"))


def test_test_pairs_change_neither_weights_nor_the_chosen_epoch(shop):
    tests = [("u1", "i2"), ("u2", "i3")], [("u1", "i7"), ("a new user", "i0"), ("u5", "a new item")]
    one, other = (
        train(
            *quick(shop, epochs=6), f"data.test_path={write_csv(f'{n}.csv', rows)}", run=f"run{n}"
        )
        for n, rows in enumerate(tests)
    )
    torch.testing.assert_close(weights(one), weights(other), rtol=0, atol=0)
    assert result(one)["best_epoch"] == result(other)["best_epoch"]


@pytest.fixture
def stopped(shop, monkeypatch):
    Path("log.csv").write_bytes(shop.read_bytes())
    train_until(1, monkeypatch, *quick("log.csv"))
    return Path("run/checkpoints/last.ckpt")


def test_changed_data_settings_or_a_second_writer_are_refused(stopped):
    before = stopped.read_bytes()
    with pytest.raises(SystemExit, match="keeps its settings"):
        cli("train", "resume=run", "trainer.max_epochs=9")
    with pytest.raises(SystemExit, match="holds another run, which differs in data"):
        train("model=popularity")
    with locked(Path("run")), pytest.raises(SystemExit, match="Another process"):
        cli("train", "resume=run")
    Path("log.csv").write_text(Path("log.csv").read_text() + "new,i1\n")
    with pytest.raises(SystemExit, match="data has changed"):
        cli("train", "resume=run")
    assert stopped.read_bytes() == before and Path("run/config.yaml").exists()


def test_a_damaged_or_newer_checkpoint_is_refused(stopped):
    content, checkpoint = stopped.read_bytes(), torch.load(stopped, weights_only=True)
    middle = len(content) // 2
    for damaged in (content[:middle], content[:middle] + bytes(500) + content[middle + 500 :]):
        stopped.write_bytes(damaged)
        with pytest.raises(SystemExit, match="is damaged"):
            cli("train", "resume=run")
    torch.save(checkpoint | {"graphcf": {"format": 2}}, stopped)
    with pytest.raises(SystemExit, match="Upgrade graphcf"):
        cli("train", "resume=run")


def test_a_full_disk_is_an_error_and_keeps_the_last_checkpoint(stopped, warm):
    import resource

    before = stopped.read_bytes()
    done = spawn(
        "train",
        "resume=run",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (150_000,) * 2),
    )
    assert done.returncode == 1 and "Cannot write" in done.stderr and "Traceback" not in done.stderr
    assert stopped.read_bytes() == before and list(stopped.parent.iterdir()) == [stopped]


def test_a_folder_that_cannot_be_made_is_an_error():
    Path("file").touch()
    with pytest.raises(SystemExit, match="Cannot write"):
        train(run="file/run")


@pytest.mark.parametrize(
    ("stop", "devices", "options"),
    [(signal.SIGINT, 1, []), (signal.SIGTERM, 1, ["-X", "cold"]), (signal.SIGTERM, 2, [])],
)
def test_a_signal_ends_the_job_and_says_how_to_resume(stop, devices, options, shop, warm):
    command = [sys.executable, *options, "-m", "graphcf", "train", *quick(shop, epochs=100_000)]
    command += [f"trainer.devices={devices}", "trainer=cpu", "hydra.run.dir=run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not Path("run/metrics.csv").exists():
            time.sleep(0.05)
        family = [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == os.getcwd()]  # noqa: PTH109
        others = {each for each in family if each.pid not in (job.pid, os.getpid())}
        os.kill(job.pid, stop)
        message = job.communicate(timeout=60)[1]
    assert job.returncode == 128 + stop and "resume=" in message and "Traceback" not in message
    # A cold job on one device has no other process. A warm one has a stand-in for each.
    assert (not others) == bool(options) and not psutil.wait_procs(others, timeout=5)[1]


def test_checkpoints_take_a_small_share_of_the_time(monkeypatch):
    """On a made-up clock: epochs of 0.1 s, and writes of 0.5 s."""
    clock, writes = [0.0], []
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    trainer = SimpleNamespace(should_stop=False, max_epochs=1000)
    trainer.strategy = SimpleNamespace(broadcast=lambda value: value)

    def write(*_, **__):
        writes.append(trainer.current_epoch)
        clock[0] += 0.5

    trainer.save_checkpoint, callback = write, Checkpoints(Path(), Curves())
    for trainer.current_epoch in range(1000):
        clock[0] += 0.1
        callback.on_train_epoch_end(trainer, None)
    assert (writes[0], writes[-1]) == (0, 999) and 0.02 < 0.5 * len(writes) / clock[0] < 0.06


def test_kill_9(tmp_path, warm):
    check("ncl", kills=1, epochs=12, folder=tmp_path)
    assert result(tmp_path / "killed1")["test"] == result(tmp_path / "unbroken")["test"]
