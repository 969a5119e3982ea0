"""Fitting one model to one split, with Lightning."""

import inspect
import logging
import signal
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from graphcf.blend import Members
from graphcf.errors import UserError, suggest
from graphcf.evaluation.metrics import Metrics
from graphcf.models import Model, Ranker
from graphcf.models.ranking import Fitted
from graphcf.ranks import Ranks
from graphcf.settings import Configurable, Count, Whole, checked
from graphcf.training import hardware, memory
from graphcf.training.checkpoints import AtomicIO, Checkpoints, is_resumable
from graphcf.training.curves import Curves
from graphcf.training.datamodule import DataModule
from graphcf.training.progress import ShowProgress
from graphcf.training.selection import BestEpoch

_OURS = {
    "logger",
    "enable_checkpointing",
    "plugins",
    "default_root_dir",
    "fast_dev_run",
    "barebones",
}
_QUIET = {
    "num_sanity_val_steps": 0,
    "enable_model_summary": False,
    "use_distributed_sampler": False,
}


class Recipe(Configurable):
    """The top-level settings. `trainer` holds arguments for Lightning's Trainer."""

    name: str
    dataset: str
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    monitor: str
    ks: list[int]
    metrics: dict[str, Any]
    patience: Count | None
    blend: Literal[0, "auto", "fixed"]
    members: Members | None
    refit: bool | None
    capture: bool | None
    trainer: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        self.measures = Metrics(ks=self.ks, metrics=self.metrics, monitor=self.monitor)
        known = set(inspect.signature(Trainer).parameters)
        for key in self.trainer:
            if key not in known:
                raise UserError(f"There is no setting trainer.{key}.{suggest(key, known)}")
            if key in _OURS:
                raise UserError(
                    f"graphcf sets trainer.{key} itself. Use a plain Trainer to change it."
                )
        for key in ("max_epochs", "num_nodes", "check_val_every_n_epoch"):
            checked(f"trainer.{key}", self.trainer[key], Count)
        checked(
            "trainer.devices", self.trainer["devices"], Count | list[Whole] | Literal["auto", -1]
        )
        if str(self.trainer.get("precision", 32)) not in ("32", "32-true"):
            raise UserError("Leave trainer.precision at 32: the ops use bfloat16 where it is safe.")
        self.trainer = hardware.resolve(self.trainer)

    def with_trainer(self, **changes: Any) -> Recipe:
        other = copy(self)
        other.trainer = self.trainer | changes
        return other

    def fit(
        self,
        model: Ranker,
        data: DataModule,
        checkpoint: Path,
        curves: Curves,
        last_epoch: int | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> Fitted:
        """Train, or go on from `checkpoint` if it exists, and keep the best epoch."""
        data.metrics = self.measures
        memory.require_memory(model, data.fold, self.trainer)
        with hardware.seeded(self.seed, self.trainer), memory.sparing_old_objects():
            if isinstance(model, Model):
                best = BestEpoch(self.monitor, self.patience, last_epoch)
                return self._train(model, data, checkpoint, curves, best, callbacks)
            start, device = time.perf_counter(), hardware.own_device(self.trainer)
            scorer = model.fitted(data.graph, device)
            curves.rows = [{"epoch": 0, "step": 0, "seconds": time.perf_counter() - start}]
            return Fitted(scorer, device)

    def _train(
        self,
        model: Model,
        data: DataModule,
        checkpoint: Path,
        curves: Curves,
        best: BestEpoch,
        callbacks: Sequence[Callback],
    ) -> Fitted:
        guards = _KeepSigterm(), hardware.SameGpus(), memory.ReturnFreed()
        callbacks = [*guards, best, curves, *callbacks, Checkpoints(checkpoint, curves)]
        reusing = memory.reusing_memory(4 * sum(data.fold.train.shape) * model.encoder.width)
        with _quiet_lightning(), reusing, hardware.without_idle_gpus(self.trainer):
            trainer = self._trainer(model, data, callbacks, curves, checkpoint.parent)
            try:
                trainer.fit(model, data, ckpt_path=checkpoint if is_resumable(checkpoint) else None)
            except SystemExit as stop:
                # Lightning answers Ctrl-C by leaving the interpreter, a notebook's too.
                raise stop.__context__ or stop from None
        if best.weights:
            model.load_state_dict(best.weights)
        device = trainer.strategy.root_device
        # The trainer is in a cycle, so these would wait for the collector.
        model.zero_grad()
        best.weights = {}
        for optimiser in trainer.optimizers:
            optimiser.state.clear()
        return Fitted(model.to(device).scorer(), device, trainer.global_step, best.epoch)

    def _trainer(
        self, model: Model, data: DataModule, callbacks: list, curves: Curves, folder: Path
    ) -> Trainer:
        options: dict[str, Any] = _QUIET | self.trainer | {"strategy": "auto"}
        options |= hardware.placement(self.trainer, model, self.capture)
        options["plugins"].append(AtomicIO(data.fold.fingerprints))
        if options["enable_progress_bar"] and Ranks.is_first():
            callbacks.append(ShowProgress(curves, self.monitor))
        callbacks += options.get("callbacks") or []
        options |= {"callbacks": callbacks, "logger": False, "enable_progress_bar": False}
        # Under SLURM, Lightning resumes any hpc_ckpt_N.ckpt that it finds in this folder.
        options["default_root_dir"] = folder
        try:
            return Trainer(**options)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise UserError(f"A trainer setting is wrong: {error}") from error


class _KeepSigterm(Callback):
    """Lightning's handler would exit with 0, and hang several ranks."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *_: Any) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide banners, tips and advice about data loaders that do not apply here."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
