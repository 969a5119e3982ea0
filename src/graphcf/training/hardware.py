"""Where a job runs."""

import logging
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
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
    if launched and Ranks.are_from_srun():
        _require_a_task_each(devices, nodes, launched)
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
    is_alone = Ranks.planned(trainer).count == 1
    # The process that starts ranks leaves the GPUs to them: a probe would hold memory on one.
    if (
        accelerator == "cuda"
        and (is_alone or launched)
        and (fault := _fault_of(own_device(trainer)))
    ):
        if is_asked or not is_alone:  # One rank on the CPU could not talk to the others.
            raise UserError(f"The GPU cannot be used ({fault}). Set trainer.accelerator=cpu.")
        _say_once(f"The GPU cannot be used ({fault}), so this runs on the CPU.")
        return trainer | {"accelerator": "cpu", "devices": 1}
    return trainer


def _require_a_task_each(devices: Any, nodes: int, tasks: Ranks) -> None:
    wanted = len(devices) if isinstance(devices, list) else devices
    if wanted not in (1, "auto", -1, tasks.local) or nodes not in (1, tasks.count // tasks.local):
        raise UserError(
            f"srun started {tasks.count} tasks, {tasks.local} on each node, but each device needs "
            f"its own. Give srun --nodes={nodes} --ntasks-per-node={wanted}."
        )


class _Srun(SLURMEnvironment):
    """Lightning's own checks refuse `srun --ntasks`, and go by the allocation and not the step."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        pass


class SameGpus(Callback):
    """Ranks must draw the same triples, and CUDA's draws depend on a card's multiprocessors."""

    def setup(self, trainer: Trainer, model: Any, stage: str) -> None:
        cards = Ranks.connected().gather(card_of(trainer.strategy.root_device))
        if len({processors for _, processors in cards}) > 1:
            names = ", ".join(sorted({name for name, _ in cards}))
            raise UserError(
                f"The ranks have different GPUs ({names}), which would draw different samples. "
                "Choose GPUs of one kind, as with trainer.devices=[0,1]."
            )


def card_of(device: torch.device) -> tuple[str, int]:
    """Its name and its number of multiprocessors."""
    if device.type != "cuda":
        return device.type, 0
    card = torch.cuda.get_device_properties(device)
    return card.name, card.multi_processor_count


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
        # Inside salloc, Lightning would not notice srun, and would start the ranks again.
        plugins = [_Srun(auto_requeue=False)] if Ranks.are_from_srun() else []
        if splits_columns(trainer, model):
            return {"strategy": ColumnShards(), "plugins": plugins}
        if not named:
            note = "The table cannot be split by columns, since %s. Every rank propagates it (DDP)."
            log.warning(note, _obstacle(trainer, model))
        # The graph is a buffer, which DDP would otherwise send at every step.
        strategy = DDPStrategy(forward_sync_buffers=False) if named in (None, "ddp") else named
        return {"strategy": strategy, "plugins": plugins}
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
        return "the model may mix its columns (if yours does not, set supports = Supports.COLUMNS)"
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
