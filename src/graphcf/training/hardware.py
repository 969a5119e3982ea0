"""Where a job runs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from graphcf.errors import UserError
from graphcf.models import Ranker
from graphcf.ranks import Ranks
from graphcf.training.capture import CapturedSteps

log = logging.getLogger(__name__)


def resolve(trainer: dict[str, Any]) -> dict[str, Any]:
    """Trainer arguments with a named accelerator, and devices as a count or a list of GPUs."""
    accelerator, devices, gpus = (
        trainer["accelerator"],
        trainer["devices"],
        torch.cuda.device_count(),
    )
    if accelerator in ("auto", "gpu"):
        accelerator = "cuda" if gpus or accelerator == "gpu" else "cpu"
    if accelerator == "cuda" and not gpus:
        raise UserError("torch sees no CUDA device here. Leave trainer.accelerator at auto.")
    if devices in ("auto", -1):
        devices = gpus if accelerator == "cuda" else 1
    nodes, launched = trainer["num_nodes"], Ranks.launched()
    if launched and launched.local and not isinstance(devices, list):
        devices, nodes = launched.local, launched.count // launched.local
    if nodes > 1 and not launched:
        raise UserError("With trainer.num_nodes above 1, start each node with torchrun or srun.")
    needed = max(devices) + 1 if isinstance(devices, list) else devices
    if accelerator == "cuda" and needed > gpus:
        raise UserError(f"trainer.devices is {devices}, but torch sees {gpus} GPUs.")
    return trainer | {"accelerator": accelerator, "devices": devices, "num_nodes": nodes}


def placement(trainer: dict[str, Any], model: Ranker, capture: bool | None) -> dict[str, Any]:
    """The Trainer's strategy and plugins. A strategy that the user named stays."""
    if Ranks.planned(trainer).count > 1:
        # The graph is a buffer, which DDP would otherwise send at every step.
        return {
            "strategy": trainer.get("strategy") or DDPStrategy(broadcast_buffers=False),
            "plugins": [],
        }
    alone: dict[str, Any] = {"plugins": [LightningEnvironment()]}
    if trainer["accelerator"] != "cuda" or "strategy" in trainer or capture is False:
        return alone
    # A replay would silently freeze any Python state that an unknown step depends on.
    if not capture and not type(model).__module__.startswith("graphcf."):
        log.info("Your model trains eagerly. If its step only does tensor work, set capture=true.")
        return alone
    return alone | {"strategy": CapturedSteps(first_gpu(trainer))}


def first_gpu(trainer: dict[str, Any]) -> torch.device:
    devices = trainer["devices"]
    return torch.device("cuda", devices[0] if isinstance(devices, list) else 0)


@contextmanager
def seeded(seed: int, trainer: dict[str, Any]) -> Iterator[None]:
    """Seed torch's generators, and afterwards give the caller back their own."""
    uses_cuda = trainer["accelerator"] == "cuda" or torch.cuda.is_initialized()
    with torch.random.fork_rng(range(torch.cuda.device_count() if uses_cuda else 0)):
        torch.manual_seed(seed)
        yield
