"""Which version of the primitives runs on a device."""

import logging
import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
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
    if not name:
        name = device if device == "cpu" or (device == "cuda" and find_spec("triton")) else None
    if not name:
        log.warning("Triton is missing on %s, so the slower plain-torch ops run.", device)
    return import_module(f"graphcf.ops.{name or 'reference'}")
