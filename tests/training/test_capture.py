"""Captured against eager training. Without a GPU, a stand-in for the CUDA graph checks the rest."""

import pytest
import torch
from helpers import MODELS, cli, plain_trainer, quick, read_csv, train, weights

from graphcf import models
from graphcf.experiment.build import build
from graphcf.experiment.config import compose
from graphcf.training import hardware
from graphcf.training.capture import CapturedSteps
from graphcf.training.checkpoints import Checkpoints

TRAINED = [
    name for name in MODELS if name not in ("popularity", "ease", "gf_cf", "chebycf", "blend")
]


def rerun(step):
    """Like a graph, recording draws no random numbers, and a replay refills the same tensors."""
    with torch.random.fork_rng([]):
        outputs = [torch.full_like(each, torch.nan) for each in step()]
    return lambda: [a.copy_(b) for a, b in zip(outputs, step(), strict=True)], outputs


def fitted(arguments, **options):
    config, _ = compose(arguments)
    torch.manual_seed(0)
    model = build(config["model"], "model")
    plain_trainer(max_epochs=3, **options).fit(model, build(config["data"], "data"))
    return model.state_dict()


@pytest.mark.parametrize("model", TRAINED)
def test_replayed_steps_equal_eager_ones(model, shop):
    recordings = []
    strategy = CapturedSteps(torch.device("cpu"), lambda step: recordings.append(1) or rerun(step))
    options = {"accumulate_grad_batches": 2}
    replayed = fitted(quick(shop, model), strategy=strategy, **options)
    torch.testing.assert_close(replayed, fitted(quick(shop, model), **options), rtol=0, atol=0)
    assert len(recordings) == 3


def test_a_step_that_cannot_be_captured_runs_eagerly(shop, caplog):
    def refuse(step):
        raise RuntimeError("it waits for the device")

    state = fitted(quick(shop), strategy=CapturedSteps(torch.device("cpu"), refuse))
    torch.testing.assert_close(state, fitted(quick(shop)), rtol=0, atol=0)
    assert caplog.text.count("runs eagerly: it waits for the device") == 1


def test_a_users_model_is_not_captured_unasked(caplog):
    class Own(models.LightGCN):
        pass

    options = hardware.placement({"accelerator": "cuda", "devices": 1, "num_nodes": 1}, Own(), None)
    assert "strategy" not in options and "trains eagerly" in caplog.text


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("model", TRAINED)
def test_cuda_graphs_equal_eager_training_across_epochs_and_a_resume(
    model, shop, monkeypatch, capsys
):
    arguments, save = (
        [*quick(shop, model, epochs=4), "model.learning_rate=0.003"],
        Checkpoints.on_train_epoch_end,
    )
    eager = train(*arguments, "capture=false", run="eager")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Checkpoints, "on_train_epoch_end", lambda *given: save(*given) or 1 / 0)
        train(*arguments)
    cli("train", "resume=run")
    assert "eagerly" not in capsys.readouterr().err
    one, other = (
        [float(row["train/loss"]) for row in read_csv(f"{run}/metrics.csv")]
        for run in ("run", eager)
    )
    assert one == pytest.approx(other, rel=2e-3)
    one, other = (weights(run)["encoder.table"] for run in ("run", eager))
    assert (one - other).norm() < 0.02 * other.norm()
