"""Captured against eager training. Without a GPU, a stand-in for the CUDA graph checks the rest."""

import gc
import warnings
from contextlib import contextmanager
from unittest.mock import MagicMock

import pytest
import torch
from helpers import TRAINED, cli, plain_trainer, quick, read_csv, train, weights
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from graphcf import models
from graphcf.experiment.build import build
from graphcf.experiment.config import compose
from graphcf.training import capture, hardware
from graphcf.training.capture import CapturedSteps
from graphcf.training.checkpoints import Checkpoints


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it repeats the recorded kernels on the same memory, and runs no Python."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        if function is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("it waits for the device")
        result = function(*args, **kwargs or {})
        # Autograd may reshape or reuse what it is handed, so the tape keeps views of its own.
        self.calls.append((function, *tree_map_only(Tensor, Tensor.detach, (args, kwargs, result))))
        return result

    def replay(self):
        for function, args, kwargs, result in self.calls:
            fresh = function(*args, **kwargs or {})
            for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                if isinstance(old, Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


def taping(tapes, **options):
    def record(step):
        with torch.random.fork_rng([]), Tape() as tape:
            outputs = step()
        tapes.append(tape)
        return tape.replay, outputs

    return CapturedSteps(torch.device("cpu"), lambda _: record, **options)


@pytest.fixture
def torch_ops(monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", "reference")


def fitted(arguments, model=None, epochs=3, **options):
    config, _ = compose(arguments)
    torch.manual_seed(0)
    model = model or build(config["model"], "model")
    plain_trainer(max_epochs=epochs, **options).fit(model, build(config["data"], "data"))
    return model.state_dict()


@pytest.mark.parametrize("model", TRAINED)
def test_replayed_steps_equal_eager_ones_and_are_recaptured_only_for_new_state(
    model, shop, torch_ops
):
    tapes, options = [], {"accumulate_grad_batches": 2}
    strategy = taping(tapes, always=True, known=True)
    replayed = fitted(quick(shop, model), strategy=strategy, **options)
    torch.testing.assert_close(replayed, fitted(quick(shop, model), **options), rtol=0, atol=0)
    assert len(tapes) == {"ncl": 2, "rgcf": 3, "sgl": 3}.get(model, 1)
    assert strategy.replay is None and strategy.record is None


class Annealed(models.LightGCN):
    by: str = "current_epoch"

    def training_step(self, batch):
        return super().training_step(batch) + self.encoder.table.mean() * getattr(self, self.by)


@pytest.mark.parametrize(
    ("by", "known", "is_frozen"),
    [("current_epoch", False, False), ("current_epoch", True, True), ("global_step", False, True)],
)
def test_the_tape_shows_frozen_state(shop, torch_ops, by, known, is_frozen):
    arguments, strategy = quick(shop), taping([], always=True, known=known)
    replayed, eager = (
        fitted(arguments, Annealed(by=by), **options)["encoder.table"]
        for options in ({"strategy": strategy}, {})
    )
    assert torch.equal(replayed, eager) != is_frozen


@pytest.mark.parametrize(
    ("model", "epochs", "captures"), [("lightgcn", 3, 0), ("lightgcn", 10, 1), ("sgl", 10, 0)]
)
def test_only_a_step_that_will_be_replayed_often_is_captured(
    shop, torch_ops, model, epochs, captures
):
    tapes = []
    fitted(quick(shop, model), epochs=epochs, strategy=taping(tapes, known=True))
    assert len(tapes) == captures


def test_a_step_that_cannot_be_captured_runs_eagerly(shop, torch_ops, caplog):
    class Waiting(models.LightGCN):
        def training_step(self, batch):
            return super().training_step(batch) * (batch.users[0].item() >= 0)

    state = fitted(quick(shop), Waiting(), strategy=taping([], always=True))
    torch.testing.assert_close(state, fitted(quick(shop), Waiting()), rtol=0, atol=0)
    assert caplog.text.count("runs eagerly: it waits for the device") == 1


def test_the_recorder_keeps_its_graphs_and_survives_a_failed_capture(monkeypatch, recwarn):
    """Against a stand-in for torch.cuda, whose `graph` leaves its stream current if it fails."""
    cuda = MagicMock(streams=["main"], CUDAGraph=lambda: MagicMock())
    cuda.current_stream = lambda: cuda.streams[-1]
    cuda.set_sync_debug_mode = lambda _: warnings.warn("a prototype", stacklevel=1)

    @contextmanager
    def stream(chosen):
        before = cuda.streams[:]
        cuda.streams.append(chosen)
        try:
            yield
        finally:
            cuda.streams[:] = before

    @contextmanager
    def graph(_, pool, chosen):
        cuda.streams.append(chosen)
        assert not gc.isenabled()
        yield
        if cuda.is_broken is True:
            raise RuntimeError("the capture was invalidated")
        cuda.streams.pop()

    cuda.stream, cuda.graph = stream, graph
    monkeypatch.setattr(capture, "torch", MagicMock(cuda=cuda))
    recorder = capture.CudaRecorder("gpu")
    replays = [recorder(list)[0] for _ in range(2)]
    assert [each.replay for each in recorder.graphs] == replays
    cuda.is_broken = True
    with pytest.raises(RuntimeError, match="invalidated"):
        recorder(list)
    assert cuda.streams == ["main"] and gc.isenabled() and not recwarn


def test_a_users_model_is_not_captured_unasked(caplog):
    class Own(models.LightGCN):
        def check(self):
            pass

    options = hardware.placement({"accelerator": "cuda", "devices": 1, "num_nodes": 1}, Own(), None)
    assert "strategy" not in options and "trains eagerly" in caplog.text


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", TRAINED)
def test_cuda_graphs_equal_eager_training_across_epochs_and_a_resume(
    model, shop, monkeypatch, capsys
):
    arguments = [*quick(shop, model, epochs=4), "model.learning_rate=0.003"]
    save = Checkpoints.on_train_epoch_end
    eager = train(*arguments, "capture=false", run="eager")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Checkpoints, "on_train_epoch_end", lambda *given: save(*given) or 1 / 0)
        train(*arguments, "capture=true")
    cli("train", "resume=run")
    assert "eagerly" not in capsys.readouterr().err
    one, other = (
        [float(row["train/loss"]) for row in read_csv(f"{run}/metrics.csv")]
        for run in ("run", eager)
    )
    assert one == pytest.approx(other, rel=2e-3)
    one, other = (weights(run)["encoder.table"] for run in ("run", eager))
    assert (one - other).norm() < 0.02 * other.norm()
