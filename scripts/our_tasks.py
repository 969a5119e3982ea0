"""graphcf's side of the benchmarks, through the path that `graphcf train` takes."""

import tempfile
from pathlib import Path

import graphcf.experiment  # noqa: F401  (its process settings must come before torch)

# isort: split
import torch
from measuring import StepClock, answer, median_seconds, now, peak_gb
from pytorch_lightning import Callback

from graphcf.experiment.build import build, recipe
from graphcf.experiment.config import compose
from graphcf.models.ranking import Fitted
from graphcf.training.curves import Curves
from graphcf.training.fits import Fit


class Timed(Exception):
    pass


class Timer(Callback):
    """Times steps, then the second epoch's start (sampling, k-means, redraws), then stops."""

    def __init__(self, block):
        self.clock = StepClock(block)

    def on_train_epoch_start(self, trainer, model):
        self.began = now()

    def on_train_batch_start(self, trainer, model, batch, index):
        if trainer.current_epoch:
            steps = len(trainer.train_dataloader)
            self.step = self.clock.seconds + (now() - self.began) / steps
            raise Timed
        self.clock.tick()


def time_graphcf(arguments, block, evaluate=False):
    steps = 4 + 5 * block
    config, _ = compose(
        [*arguments, f"trainer.limit_train_batches={steps}", "trainer.limit_val_batches=0"]
    )
    plan, model, timer = recipe(config), build(config["model"], "model"), Timer(block)
    data, device = build(config["data"], "data"), torch.device(plan.trainer["accelerator"])
    start = now()
    data.graph.to(device)
    result = {"load": now() - start}
    with tempfile.TemporaryDirectory() as scratch:
        try:
            plan.fit(model, data, Path(scratch, "last.ckpt"), Curves(), callbacks=[timer])
        except Timed:
            result |= {"step": timer.step, "memory": peak_gb()}
    if evaluate:
        model.to(device)
        result["eval"] = median_seconds(
            lambda: Fit(plan, data, Fitted(model.scorer(), device)).scores("test")
        )
    return result


answer({"time_graphcf": time_graphcf})
