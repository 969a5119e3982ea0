"""Compares each kernel with the reference before its first use on a device."""

from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import Any, TypeVar, cast

import torch
import triton
from torch import Tensor

from graphcf.errors import UserError
from graphcf.ops import reference
from graphcf.ops.cuda.examples import Example
from graphcf.ops.pattern import Pattern

Launcher = TypeVar("Launcher", bound=Callable[..., Any])


def checked(example_like: Callable[..., Example]) -> Callable[[Launcher], Launcher]:
    """Run a launcher on its tensors' device, once it has matched its namesake in `reference`.

    Each width and set of options compiles to different code, so each gets its own check.
    """

    def decorate(launcher: Launcher) -> Launcher:
        passed: set[tuple] = set()

        @wraps(launcher)
        def launch(*args: Any, **kwargs: Any) -> Any:
            arguments = (*args, *kwargs.values())
            tensor = next(value for value in arguments if isinstance(value, Tensor))
            variant = (tensor.device, *kwargs, *map(_compiled_part, arguments))
            # Triton launches on the current device, wherever the tensors are.
            with torch.cuda.device_of(tensor):
                if variant not in passed and not _capturing(tensor):
                    with torch.device("cpu"):
                        example = example_like(*args, **kwargs)
                    _check(launcher, example, tensor.device)
                    passed.add(variant)
                return launcher(*args, **kwargs)

        return cast(Launcher, launch)

    return decorate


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
    try:
        actual = _results(launcher, example, device, torch.float32)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        # Triton's compile errors quote the source first and give the reason last.
        reason = f"{type(error).__name__}: {str(error).strip()}".splitlines()[-1]
        raise _failure(name, device, f"failed to compile or run ({reason})") from error
    for got, wanted in zip(actual, expected, strict=True):
        gap = float((got - wanted).abs().max() / wanted.abs().max())
        if not gap <= example.tolerance:
            raise _failure(name, device, f"differs from the reference (relative error {gap:.2g})")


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
    return value.to(device) if isinstance(value, Tensor | Pattern) else value


def _failure(name: str, device: torch.device, problem: str) -> UserError:
    return UserError(
        f"The Triton kernel '{name}' {problem} on {device}, with Triton {triton.__version__} and "
        f"torch {torch.__version__}. Set GRAPHCF_OPS=reference to run the slower plain-torch ops."
    )
