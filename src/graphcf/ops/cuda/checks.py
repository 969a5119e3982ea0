"""Compares each kernel with the reference before its first use on a device."""

import logging
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, cast

import torch
import triton
from torch import Tensor

from graphcf.errors import UserError
from graphcf.ops import reference
from graphcf.ops.cuda.examples import Example
from graphcf.ops.pattern import Pattern, Scales

log = logging.getLogger(__name__)


def checked[Launcher: Callable[..., Any]](
    example_like: Callable[..., Example],
) -> Callable[[Launcher], Launcher]:
    """Run a launcher on its tensors' device, once it has matched its namesake in `reference`.

    Each width and set of options compiles to different code, so each gets its own check. One that
    cannot compile or launch leaves the work to the reference. Wrong numbers are an error.
    """

    def decorate(launcher: Launcher) -> Launcher:
        fallback = getattr(reference, launcher.__name__)
        passed: set[tuple] = set()
        failed: set[tuple] = set()

        @wraps(launcher)
        def launch(*args: Any, **kwargs: Any) -> Any:
            arguments = (*args, *kwargs.values())
            tensor = next(value for value in arguments if isinstance(value, Tensor))
            variant = (tensor.device, *kwargs, *map(_compiled_part, arguments))
            if variant in failed:
                return fallback(*args, **kwargs)
            # Triton launches on the current device, wherever the tensors are.
            with torch.cuda.device_of(tensor):
                if _capturing(tensor):
                    return launcher(*args, **kwargs)
                try:
                    if variant not in passed:
                        with torch.device("cpu"):
                            example = example_like(*args, **kwargs)
                        _check(launcher, example, tensor.device)
                        passed.add(variant)
                    return launcher(*args, **kwargs)
                except UserError, torch.OutOfMemoryError:
                    raise
                except Exception as error:
                    if not failed:
                        _note_fallback(launcher.__name__, error)
                    failed.add(variant)
            return fallback(*args, **kwargs)

        return cast(Launcher, launch)

    return decorate


def _note_fallback(name: str, error: Exception) -> None:
    # Triton's compile errors quote the source first and give the reason last.
    reason = f"{type(error).__name__}: {str(error).strip()}".splitlines()[-1]
    log.warning(
        "The Triton kernel '%s' cannot compile or launch (%s), so slower plain torch runs in its "
        "place. Triton needs a C compiler and Python's headers.",
        *(name, reason),
    )


def _compiled_part(value: object) -> object:
    if isinstance(value, Tensor):
        return value.shape[1:]
    return value if isinstance(value, bool) else value is None


def _capturing(tensor: Tensor) -> bool:
    """A check waits for its result, which would break a capture."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()


def _check(launcher: Callable[..., Any], example: Example, device: torch.device) -> None:
    name = launcher.__name__
    # Neither autocast nor TF32 touches float64.
    expected = _results(getattr(reference, name), example, torch.device("cpu"), torch.float64)
    actual = _results(launcher, example, device, torch.float32)
    for got, wanted in zip(actual, expected, strict=True):
        gap = float((got - wanted).abs().max() / wanted.abs().max())
        if not gap <= example.tolerance:
            raise UserError(
                f"The Triton kernel '{name}' differs from the reference (relative error {gap:.2g}) "
                f"on {device}, with Triton {triton.__version__} and torch {torch.__version__}. "
                "Set GRAPHCF_OPS=reference to run the slower plain-torch ops."
            )


def _results(
    function: Callable[..., Any], example: Example, device: torch.device, dtype: torch.dtype
) -> list[Tensor]:
    arguments = [_moved(value, device, dtype) for value in deepcopy(example.arguments)]
    results = function(*arguments)
    if results is None:
        # The function works in place.
        results = arguments[0]
    return [result.cpu() for result in (results if isinstance(results, tuple) else [results])]


def _moved(value: object, device: torch.device, dtype: torch.dtype) -> object:
    if isinstance(value, Tensor) and value.is_floating_point():
        return value.to(device, dtype)
    if isinstance(value, Scales):
        return Scales(*(each.to(device, dtype) for each in value))
    return value.to(device) if isinstance(value, Tensor | Pattern) else value
