"""Numba's `njit`, with a cache on disk wherever one can be kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    def save_overload(self, *compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(*compiled)


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """`cache=True` would fail where no folder can be written, and on a full disk."""

    def compile_lazily(function: Callable) -> Any:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError):
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_lazily
