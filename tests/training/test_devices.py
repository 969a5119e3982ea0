"""What a GPU would run, checked without one."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import TRAINED, plain_trainer, quick, result, seasonal_log, train, write_dated
from scipy.sparse import block_diag, csr_array

import graphcf
from graphcf import ops
from graphcf.experiment.build import build
from graphcf.experiment.config import compose
from graphcf.models import LightGCN
from graphcf.models.base import Model
from graphcf.ops.arrays import DeviceArrays
from graphcf.ranks import Ranks
from graphcf.scoring import FilterScorer, Queries
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.spectrum import top_singular
from graphcf.training import DataModule, hardware

TORCH = DeviceArrays(torch.device("cpu"))


@pytest.mark.parametrize("name", TRAINED)
def test_a_step_never_reads_a_value_or_leaves_its_device(name, shop):
    """The meta device has no values, and refuses operands from the CPU."""
    config, _ = compose(quick(shop, name))
    model, data = build(config["model"], "model"), build(config["data"], "data")
    plain_trainer(max_epochs=2, limit_train_batches=1, limit_val_batches=0).fit(model, data)
    batch = next(iter(data.train_dataloader())).to("meta")
    for key, value in vars(model).items():
        if isinstance(value, torch.Tensor):
            setattr(model, key, value.to("meta"))
    model.to("meta").zero_grad()
    model.training_step(batch).backward()
    assert model.encoder.table.grad.is_meta


def test_off_the_cpu_negatives_come_from_31_bits(shop, monkeypatch):
    graph, limits, draw = DataModule(path=shop).graph.to("meta"), [], torch.randint
    monkeypatch.setattr(torch, "randint", lambda n, *a, **k: limits.append(n) or draw(n, *a, **k))
    assert graph.negatives(graph.left).is_meta and max(limits) < 2**31


@pytest.fixture
def dead_gpus(monkeypatch):
    """As with an old driver: the system lists two cards, and torch cannot start CUDA."""
    if torch.cuda.is_available():
        pytest.skip("CUDA works here")
    monkeypatch.setattr(torch.cuda, "_is_compiled", lambda: True)
    monkeypatch.setattr(torch.cuda, "_device_count_nvml", lambda: 2)
    assert torch.cuda.is_available()
    hardware._say_once.cache_clear()


@pytest.mark.parametrize("devices", ["1", "[1]"])
def test_a_gpu_that_cannot_start_costs_a_note(shop, dead_gpus, devices, capsys):
    run = train(*quick(shop), f"trainer.devices={devices}")
    assert (result(run)["device"], result(run)["ranks"]) == ("cpu", 1)
    assert capsys.readouterr().err.count("The GPU cannot be used") == 1


def test_such_a_gpu_does_not_disturb_a_job_that_asks_for_the_cpu(shop, dead_gpus):
    assert result(train(*quick(shop), "trainer=cpu"))["steps"] == 12
    assert torch.cuda.is_available()


def test_such_a_gpu_is_an_error_for_one_rank_of_several(dead_gpus, monkeypatch):
    trainer, probed = {"accelerator": "auto", "devices": "auto", "num_nodes": 1}, []
    monkeypatch.setattr(hardware, "_fault_of", lambda device: probed.append(device) or "busy")
    assert hardware.resolve(trainer)["devices"] == 2 and not probed  # in the parent of the ranks
    for name, value in Ranks(1, 2, 2).environment().items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(graphcf.UserError, match="cannot be used"):
        hardware.resolve(trainer)
    assert probed == [torch.device("cuda:1")]


def test_eases_inverse_takes_the_matrixs_place_and_avoids_a_small_card(monkeypatch):
    root = np.random.default_rng(0).random((9, 9), np.float32)
    matrix = root @ root.T + np.eye(9, dtype=np.float32)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (2 * matrix.nbytes, 0))
    for arrays in (TORCH, DeviceArrays(torch.device("cuda"))):
        own = matrix.copy()
        assert arrays.inverse(own) is own
        np.testing.assert_allclose(own @ matrix, np.eye(9), atol=1e-4)


def test_such_a_gpu_is_refused_if_it_was_asked_for(shop, dead_gpus):
    with pytest.raises(SystemExit, match="The GPU cannot be used"):
        train(*quick(shop), "trainer.accelerator=gpu")


def test_validation_makes_no_scorer_on_the_host(shop, monkeypatch):
    monkeypatch.setattr(Model, "scorer", lambda _: pytest.fail("the vectors were copied"))
    trainer = plain_trainer(max_epochs=1)
    trainer.fit(LightGCN(), DataModule(path=shop))
    assert trainer.callback_metrics["valid/recall@20"] > 0


def test_the_svd_and_filters_agree_with_the_hosts():
    cells = np.random.default_rng(0).random((400, 90)) < np.geomspace(0.5, 0.02, 90)
    matrix = csr_array(block_diag([csr_array(cells), csr_array(np.ones((3, 2), bool))]))
    host, other = (top_singular(degree_scaled(matrix), 8, **x) for x in ({}, {"arrays": TORCH}))
    np.testing.assert_allclose(other.values, host.values, atol=1e-4)
    np.testing.assert_allclose(other.right @ other.right.T, host.right @ host.right.T, atol=2e-3)
    scorer = FilterScorer(matrix, host.right, 0.3, [0.4, -0.6, 0.1, 0.2, -0.1], 0.3)
    queries = Queries(np.arange(403))
    moved = scorer.on(TORCH).scores(queries, matrix)
    assert isinstance(moved, torch.Tensor)
    np.testing.assert_allclose(moved, scorer.scores(queries, matrix), atol=1e-5)


@pytest.mark.parametrize("settings", [{"data.rebuys": True}, {"data.split": "leave_last_out"}])
def test_a_blend_fitted_and_scored_in_torch_equals_the_hosts(settings, monkeypatch):
    settings = settings | {"trainer.max_epochs": 2, "model.encoder.width": 8}
    settings |= {"members.shortlist": None, "members.most_spans": 1}  # Shortlists stay on the host.
    host = graphcf.fit(write_dated("log.csv", seasonal_log()), settings=settings).result
    monkeypatch.setattr(ops, "arrays_on", lambda _: TORCH)
    monkeypatch.setattr("graphcf.scoring.arrays.Arrays.times", None)
    other = graphcf.fit("log.csv", settings=settings).result
    assert other["members"] == pytest.approx(host["members"], abs=0.03)
    assert other["test"]["ndcg@20"] == pytest.approx(host["test"]["ndcg@20"], abs=0.005)


MEASURING = """
import re, sys, numpy as np
from pathlib import Path
from scipy.sparse import csr_array
from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.training.curves import Curves

def memory(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

config, _ = compose(["model=lightgcn", "trainer.max_epochs=2", "data.steps_per_epoch=3"])
for pairs in (2000, int(sys.argv[2])):  # The first only loads the kernels.
    cells = np.random.default_rng(0).integers(min(int(sys.argv[1]), pairs // 4), size=(2, pairs))
    source = {"preset": None, "path": csr_array((np.ones(pairs), cells)), "valid_users": 100}
    model, data = build(config["model"], "model"), build(config["data"], "data", **source)
    estimate, _ = model.memory(*data.fold.train.shape, data.fold.train.nnz)
    Path("/proc/self/clear_refs").write_text("5")
    before = memory("VmRSS")
    recipe(config).fit(model, data, Path(f"{pairs}.ckpt"), Curves())
print((memory("VmHWM") - before) / estimate)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("nodes", "pairs"), [(40_000, 200_000), (3000, 1_500_000)])
def test_the_memory_estimate_is_near_what_a_fit_takes(nodes, pairs, warm):
    """Once where tables take most of it, and once where pairs do."""
    share = subprocess.check_output([sys.executable, "-c", MEASURING, str(nodes), str(pairs)])
    assert 0.4 < float(share) < 1.2
