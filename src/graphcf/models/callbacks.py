"""The callbacks that models install themselves, so that they also work with a plain Trainer."""

from typing import Any

import torch
from numpy.random import SeedSequence
from pytorch_lightning import Callback, Trainer
from torch import Tensor

from graphcf.errors import UserError


class NotFinite(UserError):
    """Training diverged."""


class EpochSeed(Callback):
    """Seeds each epoch alike on all ranks, so they draw the same, and a resumed run does too."""

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        self.seed = trainer.strategy.broadcast(torch.initial_seed())

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        torch.manual_seed(SeedSequence([self.seed, trainer.current_epoch]).generate_state(1)[0])

    def state_dict(self) -> dict[str, Any]:
        return {"seed": self.seed}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.seed = state["seed"]


class LossLog(Callback):
    """Logs the mean of each term once an epoch. Until then nothing waits for the device."""

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        self.steps: dict[tuple[str, ...], list[Tensor]] = {}

    def on_train_batch_end(
        self, trainer: Trainer, model: Any, outputs: Any, batch: Any, index: int
    ) -> None:
        names, values = getattr(model, "terms", None) or (("loss",), outputs["loss"][None])
        self.steps.setdefault(names, []).append(values.clone())
        if index + 1 == trainer.num_training_batches or trainer.global_step == trainer.max_steps:
            self._log(trainer, model, index + 1)

    def _log(self, trainer: Trainer, model: Any, count: int) -> None:
        means: dict[str, float] = {}
        for names, steps in self.steps.items():
            values = trainer.strategy.reduce(torch.stack(steps)).cpu()
            # One bad term soon spoils the others, so the first is the one to name.
            for _, term in (~values.isfinite()).nonzero().tolist():
                raise NotFinite(
                    f"The loss term '{names[term]}' is not finite in epoch "
                    f"{trainer.current_epoch + 1}. Lower its weight or model.learning_rate."
                )
            for name, total in zip(names, values.sum(dim=0).tolist(), strict=True):
                means[f"train/{name}"] = means.get(f"train/{name}", 0) + total / count
        means["train/loss"] = sum(means.values())
        with torch.no_grad():
            means |= {f"diagnostics/{k}": float(v) for k, v in model.diagnostics().items()}
        model.log_dict(means, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)


class MovingAverage(Callback):
    """After each optimiser step: target = momentum * target + (1 - momentum) * online."""

    def __init__(self, online: str, target: str, momentum: float) -> None:
        self.online, self.target, self.momentum = online, target, momentum

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        self.step = trainer.global_step

    @torch.no_grad()
    def on_train_batch_end(self, trainer: Trainer, model: Any, *_: Any) -> None:
        if trainer.global_step > self.step:
            model.get_buffer(self.target).lerp_(model.get_parameter(self.online), 1 - self.momentum)
