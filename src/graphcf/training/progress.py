"""A progress bar in a terminal, and about ten lines in a log file."""

import logging
from typing import Any

from pytorch_lightning import Callback, Trainer
from rich.console import Console
from rich.progress import Progress

from graphcf.training.curves import Curves

log = logging.getLogger(__name__)


class ShowProgress(Callback):
    def __init__(self, curves: Curves, monitor: str) -> None:
        self.curves = curves
        self.monitor = f"valid/{monitor}"
        console = Console(stderr=True)
        self.bar = Progress(
            console=console, refresh_per_second=2, disable=not console.is_interactive
        )
        self.score = ""

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        steps = trainer.estimated_stepping_batches
        self.task = self.bar.add_task("training", total=steps, completed=trainer.global_step)
        self.bar.start()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.bar.update(self.task, completed=trainer.global_step)

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        row, epochs = self.curves.rows[-1], trainer.max_epochs or 1
        if self.monitor in row:
            self.score = f"  {self.monitor} {row[self.monitor]:.4f}"
        text = f"epoch {row['epoch']}/{epochs}  loss {row['train/loss']:.4f}{self.score}"
        self.bar.update(self.task, description=text)
        if self.bar.disable and row["epoch"] % max(epochs // 10, 1) == 0:
            log.info(text)

    def on_train_end(self, *_: Any) -> None:
        if not self.bar.disable:
            self.bar.stop()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
