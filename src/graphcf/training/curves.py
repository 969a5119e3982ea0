"""A row of numbers for each epoch, in `metrics.csv` and in the logger."""

import csv
import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger

from graphcf.output import write_text


class Curves(Callback):
    """Rows are part of the checkpoint and are published with it, so a resume repeats none."""

    def __init__(self, path: Path | None = None, logger: Logger | None = None) -> None:
        self.path, self.logger = path, logger
        self.rows: list[dict[str, float]] = []
        self.published = 0

    @property
    def seconds(self) -> float:
        return self.rows[-1]["seconds"] if self.rows else 0.0

    def on_train_epoch_start(self, trainer: Trainer, model: Any) -> None:
        self.rate, self.validated = trainer.optimizers[0].param_groups[0]["lr"], False
        self.triples, self.began = 0, time.perf_counter()

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        self.origin = time.perf_counter()  # Building the graph and the start count as training.

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        if self.rows:
            self.origin = time.perf_counter() - self.seconds

    def on_train_batch_start(self, trainer: Trainer, model: Any, batch: Any, index: int) -> None:
        self.triples += batch.rows.shape[1]

    def on_validation_start(self, trainer: Trainer, model: Any) -> None:
        self.validated, self.ended = True, time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        now = time.perf_counter()
        row = {
            "epoch": trainer.current_epoch + 1,
            "step": trainer.global_step,
            "seconds": round(now - self.origin, 3),
            "learning_rate": self.rate,
            "triples_per_second": round(
                self.triples / ((self.ended if self.validated else now) - self.began)
            ),
        }
        for name, value in trainer.callback_metrics.items():
            if self.validated or not name.startswith("valid/"):
                row[name] = float(value)
        self.rows.append(row)

    def publish(self) -> None:
        if self.path is not None:
            text = io.StringIO()
            columns = dict.fromkeys(name for row in self.rows for name in row)
            writer = csv.DictWriter(text, columns, lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows)
            write_text(self.path, text.getvalue())
        if self.logger is not None:
            for row in self.rows[self.published :]:
                self.logger.log_metrics(row, int(row["step"]))
        self.published = len(self.rows)

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows = state["rows"]


@contextmanager
def logging_to(logger: Logger | None) -> Iterator[Logger | None]:
    """Finish the logger's run, as a success unless an error ends it."""
    status = "failed"
    try:
        yield logger
        status = "success"
    finally:
        if logger is not None:
            logger.finalize(status)
