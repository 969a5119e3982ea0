"""Where a job runs, and whether it fits there."""

import ctypes
import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy

from graphcf.data.split import Split
from graphcf.errors import UserError
from graphcf.models import Model, Ranker
from graphcf.ranks import Ranks
from graphcf.training.capture import CapturedSteps

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4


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
    return alone | {"strategy": CapturedSteps(_first_gpu(trainer))}


def require_memory(model: Ranker, split: Split, trainer: dict[str, Any]) -> None:
    needed, remedy = model.memory(split.train.shape[0], split.train.shape[1], split.train.nnz)
    if isinstance(model, Model) and trainer["accelerator"] == "cuda":
        free = torch.cuda.get_device_properties(_first_gpu(trainer)).total_memory
    else:
        free = psutil.virtual_memory().available // Ranks.planned(trainer).local
    if needed > free:
        raise UserError(
            f"This job needs about {needed / 1e9:,.1f} GB, and has {free / 1e9:,.1f} GB. {remedy}"
        )


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Let each step reuse the last one's buffers. glibc would hand them back to be zeroed anew."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        # The values that glibc's own tuning ends at, which the calls above switched off.
        libc.mallopt(_M_MMAP_MAX, 2**16)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**26)
        libc.malloc_trim(0)


def _first_gpu(trainer: dict[str, Any]) -> torch.device:
    devices = trainer["devices"]
    return torch.device("cuda", devices[0] if isinstance(devices, list) else 0)
