"""Several real processes over gloo, against one."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import (
    COMMAND,
    TRAINED,
    cli,
    communities,
    quick,
    read_csv,
    result,
    spawn,
    train,
    weights,
    write_csv,
)

from graphcf.models import NCL
from graphcf.nn import Encoder, Supports
from graphcf.runs.locks import is_busy
from graphcf.training import ColumnShards
from graphcf.training.hardware import placement

pytestmark = pytest.mark.usefixtures("warm")

TORCHRUN = [sys.executable, "-m", "torch.distributed.run"]


def assert_close(run, other):
    for name, tensor in weights(run).items():
        assert (tensor - weights(other)[name]).float().norm() <= 2e-3 * tensor.float().norm(), name
    assert result(run)["test"] == pytest.approx(result(other)["test"], rel=2e-2, abs=2e-3)
    one, two = (
        [float(row["train/loss"]) for row in read_csv(each / "metrics.csv")]
        for each in (run, other)
    )
    assert one == pytest.approx(two, rel=1e-3)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def by_model(sweep):
    return {result(file.parent)["model"]: file.parent for file in Path(sweep).glob("*/result.json")}


def test_two_nodes_and_three_ranks_match_one_process(shop, monkeypatch):
    # Adam would magnify the rounding of bfloat16, which depends on a rank's share.
    monkeypatch.setenv("GRAPHCF_OPS", "reference")
    few = ["ncl", "buir", "ease"]
    sweep, small_sweep = (
        ["train", "-m", *quick(shop, ",".join(names), 2), "trainer.accelerator=cpu"]
        for names in (TRAINED, few)
    )
    meeting = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    Path("conf/tuned").mkdir(parents=True)
    Path("conf/tuned/ncl-file.yaml").write_text("# @package _global_\nmodel: {warm_up_epochs: 1}\n")
    nodes = [
        subprocess.Popen(
            [
                *TORCHRUN,
                *meeting,
                f"--node-rank={n}",
                "-m",
                "--",
                "graphcf",
                *small_sweep,
                "hydra.sweep.dir=two",
            ]
        )
        for n in range(2)
    ]
    try:
        assert [node.wait(timeout=200) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    cli(*sweep, "hydra.sweep.dir=one")
    one, two = by_model("one"), by_model("two")
    assert set(two) == set(few) and {result(run)["ranks"] for run in two.values()} == {2}
    for name in few[:-1]:
        assert_close(two[name], one[name])
    assert float(read_csv(two["ncl"] / "metrics.csv")[-1]["train/prototype"]) > 0
    # Three ranks have 22, 22 and 20 of the 64 columns.
    three = [*TORCHRUN, "--nproc-per-node=3", *meeting[1:], "-m", "--", "graphcf", *sweep]
    done = subprocess.run([*three, "hydra.sweep.dir=three"], capture_output=True, timeout=300)
    assert done.returncode == 0 and done.stderr.count(b"DDP") == 2, done.stderr.decode()
    for name in set(TRAINED) - {"multvae"}:  # Under DDP, each rank draws noise for its own users.
        assert_close(by_model("three")[name], one[name])


def test_a_sweep_over_devices_with_the_flag_last(shop):
    arguments = [
        *quick(shop, "xsimgcl,ncl"),
        "trainer.devices=1,2",
        "trainer.accelerator=cpu",
        "logger=wandb",
    ]
    cli("train", *arguments, "hydra.sweep.dir=sweep", "-m")
    runs = {
        (result(f.parent)["model"], result(f.parent)["ranks"]): f.parent
        for f in Path("sweep").glob("*/result.json")
    }
    assert len(runs) == 4 and all(
        len(list(run.glob("wandb/offline-run-*"))) == 1 for run in runs.values()
    )
    for model in ("xsimgcl", "ncl"):
        assert_close(runs[model, 2], runs[model, 1])


KILLING = """
import os, signal
from pytorch_lightning.callbacks import Checkpoint

class Kill(Checkpoint):
    def on_train_epoch_start(self, trainer, model):
        if str(trainer.current_epoch) == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_job_resumes_on_other_numbers_of_ranks(shop, monkeypatch):
    Path("killing.py").write_text(KILLING)
    arguments = [*quick(shop, "buir", 4), "trainer.accelerator=cpu"]
    arguments += [
        "trainer.check_val_every_n_epoch=1",
        "trainer.callbacks=[{_target_:killing.Kill}]",
    ]
    unbroken = train(*arguments, run="unbroken")
    monkeypatch.setenv("KILL_AT", "1")
    with pytest.raises(SystemExit, match="the job was stopped"):
        train(*arguments, "trainer.devices=2")
    assert weights("run")["target"].shape == (200, 64)
    monkeypatch.delenv("KILL_AT")
    while is_busy(Path("run")):  # A warm rank outlives its stand-in by a moment.
        time.sleep(0.05)
    shutil.copytree("run", "copy")
    for run, devices in (("run", 1), ("copy", 2)):
        cli("train", f"resume={run}", f"trainer.devices={devices}")
        assert_close(Path(run), unbroken)


@pytest.mark.parametrize(
    ("model", "settings", "note"),
    [
        (NCL(), {}, None),
        (NCL(), {"strategy": "ddp"}, ""),
        (NCL(), {"gradient_clip_val": 1}, "whole gradient's norm"),
        (NCL(encoder=Encoder(width=4)), {}, "leaves one of 3 ranks no column"),
        (type("Empty", (NCL,), {"temperature": 0.1})(), {}, None),
        (type("Own", (NCL,), {"check": lambda _: None})(), {}, "may mix its"),
        (
            type("Mixed", (type("Mixin", (), {"check": lambda _: None}), NCL), {})(),
            {},
            "may mix its",
        ),
        (NCL(encoder=type("Own", (Encoder,), {"check": lambda _: None})()), {}, "may mix its"),
        (type("Own", (NCL,), {"check": lambda _: None, "supports": Supports.COLUMNS})(), {}, None),
    ],
)
def test_what_cannot_be_split_falls_back_with_a_note(model, settings, note, caplog):
    trainer = {"accelerator": "cpu", "devices": 3, "num_nodes": 1} | settings
    strategy = placement(trainer, model, None)["strategy"]
    assert isinstance(strategy, ColumnShards) == (note is None)
    assert note in caplog.text if note else not caplog.text
    assert note is None or strategy._ddp_kwargs == {"forward_sync_buffers": False}


RECORDING = """
import atexit, json, os, time
from pathlib import Path
from graphcf.models import NCL

class AbortsAtShutdown:
    # As one of gloo's threads does now and then.
    def __del__(self, abort=os.abort):
        abort()

if os.environ.get("RANK", "0") != "0":
    os.thread = AbortsAtShutdown()

class Recording(NCL):
    def training_step(self, batch):
        if os.environ.get("FAIL") == str(self.global_rank):
            atexit.register(time.sleep, 600)  # as NCCL's teardown waits for the other ranks
            raise eval(os.environ["ERROR"])("this rank fails")
        self.edges = batch.edges.tolist(), batch.whole.edges.tolist()
        return super().training_step(batch)

    def on_train_end(self):
        state = {name: value.tolist() for name, value in self.state_dict().items()}
        file = Path(f"rank{self.global_rank}.json")
        atexit.register(file.write_text, json.dumps([state, *self.edges]))
"""


@pytest.mark.parametrize(("users", "ranks"), [(10, 3), (1, 2)])
def test_uneven_and_empty_shares_give_the_metrics_of_one_process(users, ranks):
    Path("recording.py").write_text(RECORDING)
    cells = communities(30, 40)
    write_csv("train.csv", zip(*cells.nonzero(), strict=True))
    write_csv(
        "test.csv", zip(*(~cells & communities(30, 40, inside=0.7))[:users].nonzero(), strict=True)
    )
    arguments = [
        *quick("train.csv"),
        "data.test_path=test.csv",
        "trainer.accelerator=cpu",
        "model.learning_rate=1e-9",
    ]
    alone = train(*arguments, run="alone")
    run = train(*arguments, f"trainer.devices={ranks}", "model._target_=recording.Recording")
    assert (
        result(run)["test"] == result(alone)["test"]
        and result(run)["valid"] == result(alone)["valid"]
    )
    states, shares, wholes = zip(
        *(json.loads(Path(f"rank{n}.json").read_text()) for n in range(ranks)), strict=True
    )
    assert all(state == states[0] for state in states)
    assert sorted(edge for share in shares for edge in share) == sorted(wholes[0])


def test_a_failed_rank_ends_the_job(shop):
    Path("recording.py").write_text(RECORDING)
    arguments = [
        *quick(shop),
        "trainer.devices=2",
        "trainer.accelerator=cpu",
        "model._target_=recording.Recording",
    ]
    done = spawn("train", *arguments, env=os.environ | {"FAIL": "1", "ERROR": "RuntimeError"})
    assert (
        done.returncode == 1
        and "this rank fails" in done.stderr
        and "the job was stopped" in done.stderr
    )


def test_a_rank_that_runs_out_of_memory_ends_a_sweep_under_torchrun(shop):
    Path("recording.py").write_text(RECORDING)
    sweep = [*quick(shop), "trainer=cpu", "model._target_=recording.Recording", "seed=0,1"]
    command = [*TORCHRUN, "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command += [f"--master-port={free_port()}", "-m", "--", "graphcf", "train", "-m", *sweep]
    env = os.environ | {"FAIL": "1", "ERROR": "MemoryError"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=100, env=env)
    assert done.returncode and "ran out of memory" in done.stderr
    assert not list(Path().glob("outputs/*/seed-1*/*"))


def test_ranks_on_different_gpus_are_refused(shop):
    Path("cards.py").write_text(
        "import os\nfrom pytorch_lightning import Callback\n"
        "from graphcf.training import hardware\n"
        "hardware.card_of = lambda _: [('A100', 108), ('H100', 132)][int(os.environ['RANK'])]\n"
        "class Idle(Callback): pass\n"
    )
    own = "trainer.callbacks=[{_target_:cards.Idle}]"
    done = spawn("train", *quick(shop), "trainer=cpu", "trainer.devices=2", own)
    assert done.returncode == 1 and "different GPUs (A100, H100)" in done.stderr


def as_srun(tasks, nodes=1, task=0, job="interactive"):
    """What srun tells a task. The job is named so inside salloc."""
    sizes = {"STEP_NUM_TASKS": tasks, "NTASKS": tasks, "STEP_NUM_NODES": nodes, "JOB_NAME": job}
    place = {"PROCID": task, "LOCALID": task, "NODEID": 0, "JOB_ID": 1, "NODELIST": "127.0.0.1"}
    return {f"SLURM_{name}": str(value) for name, value in (sizes | place).items()}


@pytest.mark.parametrize("devices", [["trainer.devices=2"], []])
def test_sruns_tasks_become_the_ranks_also_inside_salloc(devices, shop):
    command = [*COMMAND, "train", *quick(shop), "trainer=cpu", *devices, "hydra.run.dir=run"]
    env = os.environ | {"MASTER_PORT": str(free_port())}
    tasks = [subprocess.Popen(command, env=env | as_srun(2, task=n)) for n in range(2)]
    try:
        assert [task.wait(timeout=100) for task in tasks] == [0, 0]
    finally:
        for task in tasks:
            task.kill()
    assert result("run")["ranks"] == 2


@pytest.mark.parametrize(
    ("tasks", "remedy"), [(2, "--nodes=2 --ntasks-per-node=4"), (3, "same number of tasks")]
)
def test_srun_with_the_wrong_number_of_tasks_is_told_the_right_one(tasks, remedy, monkeypatch):
    for name, value in as_srun(tasks, nodes=2).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SystemExit, match=remedy):
        train("trainer=cpu", "trainer.devices=4", "trainer.num_nodes=2")


def test_a_stray_slurm_checkpoint_is_ignored(shop, monkeypatch):
    shutil.copy(train(*quick(shop), run="first") / "checkpoints/last.ckpt", "hpc_ckpt_1.ckpt")
    elsewhere = result(train(*quick(shop), "seed=1", run="elsewhere"))["test"]
    for name, value in as_srun(1, job="nightly").items():
        monkeypatch.setenv(name, value)
    assert result(train(*quick(shop), "seed=1"))["test"] == elsewhere != result("first")["test"]
