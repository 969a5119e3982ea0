"""Where a job runs."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from graphcf.errors import UserError
from graphcf.models import Model, Ranker
from graphcf.nn import Supports
from graphcf.ranks import Ranks
from graphcf.training.capture import CapturedSteps
from graphcf.training.sharding import ColumnShards

log = logging.getLogger(__name__)


def resolve(trainer: dict[str, Any]) -> dict[str, Any]:
    """Trainer arguments with a named accelerator, and devices as a count or a list of GPUs."""
    accelerator, devices, nodes = (trainer[key] for key in ("accelerator", "devices", "num_nodes"))
    gpus, launched = torch.cuda.device_count(), Ranks.launched()
    is_asked = accelerator in ("cuda", "gpu")
    if is_asked and not gpus:
        raise UserError("torch sees no CUDA device here. Leave trainer.accelerator at auto.")
    if is_asked or accelerator == "auto":
        accelerator = "cuda" if gpus else "cpu"
    if devices in ("auto", -1):
        devices = gpus if accelerator == "cuda" else 1
    if launched and launched.local and not isinstance(devices, list):
        devices, nodes = launched.local, launched.count // launched.local
    if nodes > 1 and not launched:
        raise UserError("With trainer.num_nodes above 1, start each node with torchrun or srun.")
    needed = max(devices) + 1 if isinstance(devices, list) else devices
    if accelerator == "cuda" and needed > gpus:
        raise UserError(f"trainer.devices is {devices}, but torch sees {gpus} GPUs.")
    trainer = trainer | {"accelerator": accelerator, "devices": devices, "num_nodes": nodes}
    if accelerator == "cuda" and (fault := _fault_of(own_device(trainer))):
        if is_asked:
            raise UserError(f"The GPU cannot be used ({fault}). Leave trainer.accelerator at auto.")
        _say_once(f"The GPU cannot be used ({fault}), so this runs on the CPU.")
        local = Ranks.planned(trainer).local if launched else 1
        return trainer | {"accelerator": "cpu", "devices": local}
    return trainer


@cache
def _fault_of(device: torch.device) -> str | None:
    """torch also counts cards that it cannot start, or has no kernels for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except Exception as error:
        return (str(error).strip() or type(error).__name__).splitlines()[0]
    return None


_say_once = cache(log.warning)


def own_device(trainer: dict[str, Any]) -> torch.device:
    """This process's, for resolved Trainer arguments."""
    if trainer["accelerator"] != "cuda":
        return torch.device("cpu")
    devices, ranks = trainer["devices"], Ranks.planned(trainer)
    place = ranks.rank % ranks.local
    return torch.device("cuda", devices[place] if isinstance(devices, list) else place)


def placement(trainer: dict[str, Any], model: Ranker, capture: bool | None) -> dict[str, Any]:
    """The Trainer's strategy and plugins. A strategy that the user named stays."""
    named = trainer.get("strategy")
    if Ranks.planned(trainer).count > 1:
        if splits_columns(trainer, model):
            return {"strategy": ColumnShards(), "plugins": []}
        if not named:
            note = "The table cannot be split by columns, since %s. Every rank propagates it (DDP)."
            log.warning(note, _obstacle(trainer, model))
        # The graph is a buffer, which DDP would otherwise send at every step.
        strategy = DDPStrategy(forward_sync_buffers=False) if named in (None, "ddp") else named
        return {"strategy": strategy, "plugins": []}
    alone: dict[str, Any] = {"plugins": [LightningEnvironment()]}
    if named not in (None, "ddp"):
        return alone | {"strategy": named}
    if trainer["accelerator"] != "cuda" or capture is False:
        return alone
    # A replay would silently freeze any Python state that an unknown step depends on.
    is_known = model.can(Supports.CAPTURE)
    if not capture and not is_known:
        log.info("Your model trains eagerly. If its step only does tensor work, set capture=true.")
        return alone
    steps = CapturedSteps(own_device(trainer), always=bool(capture), known=is_known)
    return alone | {"strategy": steps}


def splits_columns(trainer: dict[str, Any], model: Ranker) -> bool:
    is_open = Ranks.planned(trainer).count > 1 and not trainer.get("strategy")
    return is_open and isinstance(model, Model) and not _obstacle(trainer, model)


def _obstacle(trainer: dict[str, Any], model: Any) -> str | None:
    ranks, width = Ranks.planned(trainer).count, model.encoder.width
    if not model.can(Supports.COLUMNS):
        return "your own code may mix its columns (if not, declare supports = Supports.COLUMNS)"
    if trainer.get("gradient_clip_val") and trainer.get("gradient_clip_algorithm") != "value":
        return "clipping needs the whole gradient's norm"
    if (ranks - 1) * math.ceil(width / ranks) >= width:
        return f"width {width} leaves one of {ranks} ranks no column"
    return None


@contextmanager
def without_idle_gpus(trainer: dict[str, Any]) -> Iterator[None]:
    """Keep a job on the CPU from starting CUDA, which fails on a card that cannot start.

    Adam and Lightning start it whenever `is_available`, and that only counts the cards.
    """
    is_available = torch.cuda.is_available
    if trainer["accelerator"] == "cpu" and not _has_working_gpu():
        torch.cuda.is_available = lambda: False
    try:
        yield
    finally:
        torch.cuda.is_available = is_available


def _has_working_gpu() -> bool:
    """Whether the caller is using one. A failed start can leave CUDA marked as initialised."""
    return torch.cuda.is_initialized() and not _fault_of(torch.device("cuda"))


@contextmanager
def seeded(seed: int, trainer: dict[str, Any]) -> Iterator[None]:
    """Seed torch's generators, and afterwards give the caller back their own."""
    uses_cuda = trainer["accelerator"] == "cuda" or _has_working_gpu()
    with torch.random.fork_rng(range(torch.cuda.device_count() if uses_cuda else 0)):
        torch.manual_seed(seed)
        yield
