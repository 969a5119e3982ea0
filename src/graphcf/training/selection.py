"""Choosing the epoch on validation data."""

import math
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

_STATE = ("score", "epoch", "improved", "stopped", "weights")


class BestEpoch(Callback):
    """Keeps the best weights, and stops after `patience` epochs without better ones.

    The weights travel inside the one checkpoint, so a kill can never leave the two out of step.
    """

    def __init__(self, monitor: str, patience: int | None, last_epoch: int | None = None) -> None:
        self.monitor, self.patience, self.last_epoch = monitor, patience, last_epoch
        self.score, self.epoch, self.improved, self.stopped = -math.inf, 0, 0, False
        self.weights: dict[str, Tensor] = {}

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1

    def on_validation_end(self, trainer: Trainer, model: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        score = float(trainer.callback_metrics[f"valid/{self.monitor}"])
        epoch = trainer.current_epoch + 1
        if score >= self.score:
            self.weights = {name: value.clone() for name, value in model.state_dict().items()}
            self.epoch = epoch
        if score > self.score:
            self.score, self.improved = score, epoch
        self.stopped = self.patience is not None and epoch - self.improved >= self.patience

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if not self.weights:
            self.epoch = trainer.current_epoch + 1
        self.stopped |= trainer.current_epoch + 1 == self.last_epoch
        trainer.should_stop |= self.stopped

    def on_load_checkpoint(self, trainer: Trainer, model: Any, checkpoint: dict[str, Any]) -> None:
        trainer.should_stop = checkpoint["callbacks"][self.state_key]["stopped"]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STATE}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
