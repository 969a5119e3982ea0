"""One atomic, versioned checkpoint that holds all that a resume needs."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins import TorchCheckpointIO

from graphcf.errors import UserError
from graphcf.output import atomic, private
from graphcf.training.curves import Curves

FORMAT = 1
_WORK_PER_WRITE = 25


class AtomicIO(TorchCheckpointIO):
    """Lightning's own writer renames across file systems and swallows permission errors."""

    def __init__(self, fingerprints: dict[str, str]) -> None:
        self.fingerprints = fingerprints

    def save_checkpoint(self, checkpoint: dict, path: Any, storage_options: Any = None) -> None:
        checkpoint["graphcf"] = {"format": FORMAT} | self.fingerprints
        with atomic(Path(path)) as draft, private(draft).open("wb") as stream:
            try:
                torch.save(checkpoint, stream)
            except RuntimeError as error:
                # On a full disk, torch hides the cause behind its own failure to finish the file.
                raise error.__context__ or error from None

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            with ZipFile(path) as archive:
                if archive.testzip():
                    raise ValueError("a checksum differs")
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = checkpoint["graphcf"]["format"]
        except Exception as error:
            raise UserError(f"{path} is damaged. Delete it to train this run anew.") from error
        if version > FORMAT:
            raise UserError(f"{path} has format {version}, newer than {FORMAT}. Upgrade graphcf.")
        require_same_data(checkpoint["graphcf"], self.fingerprints, path)
        return checkpoint


class Checkpoints(Checkpoint):
    """Writes after the first and last epoch, and between as often as costs 4% of the time."""

    def __init__(self, path: Path, curves: Curves) -> None:
        self.path, self.curves, self.due = path, curves, 0.0

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        start = time.perf_counter()
        is_last = trainer.should_stop or trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.strategy.broadcast(is_last or start >= self.due):
            trainer.save_checkpoint(self.path, weights_only=False)
            self.curves.publish()
            self.due = start + _WORK_PER_WRITE * (time.perf_counter() - start)


def keep_only_weights(kept: Path, fingerprints: dict[str, str]) -> None:
    """Once a run is finished, delete its other checkpoints, and all in this one but the weights."""
    for other in set(kept.parent.glob("*.ckpt")) - {kept}:
        other.unlink()
    if kept.exists():
        whole = torch.load(kept, "cpu", weights_only=True)
        weights = whole["callbacks"]["BestEpoch"]["weights"] or whole["state_dict"]
        lean = {"state_dict": weights, "callbacks": {"BestEpoch": {"weights": weights}}}
        AtomicIO(fingerprints).save_checkpoint(lean, kept)


def is_resumable(path: Path) -> bool:
    """A damaged one counts, so that resuming reports it."""
    with suppress(Exception):
        return "optimizer_states" in torch.load(path, "cpu", weights_only=True, mmap=True)
    return path.exists()


def require_same_data(before: dict[str, Any], now: dict[str, str], stored: Path) -> None:
    if any(before[key] != now[key] for key in before.keys() & now.keys()):
        raise UserError(
            f"The data has changed since {stored} was written. Restore the data, or start a new "
            "run in another folder (hydra.run.dir, or hydra.sweep.dir for a sweep)."
        )
