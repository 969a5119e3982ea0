"""Which version of the primitives runs on a device."""

import logging
import os
from functools import cache
from importlib import import_module
from types import ModuleType

from torch import Tensor

from graphcf.errors import UserError

log = logging.getLogger(__name__)

NAMES = ("reference", "cpu", "cuda")


def backend(tensor: Tensor) -> ModuleType:
    """The fastest version for the tensor's device, unless `GRAPHCF_OPS` names another."""
    return _choose(tensor.device.type, os.environ.get("GRAPHCF_OPS"))


@cache
def _choose(device: str, name: str | None) -> ModuleType:
    if name and name not in NAMES:
        raise UserError(f"GRAPHCF_OPS is '{name}'. Unset it, or choose from {', '.join(NAMES)}.")
    if name or device == "cpu":
        return import_module(f"graphcf.ops.{name or 'cpu'}")
    try:
        if device == "cuda":
            return import_module("graphcf.ops.cuda")
        reason = "it has no kernels for that device"
    except Exception as error:
        reason = str(error)
    log.warning("Triton cannot run on %s (%s), so the slower plain-torch ops do.", device, reason)
    return import_module("graphcf.ops.reference")
