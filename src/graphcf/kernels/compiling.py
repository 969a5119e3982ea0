"""Numba's `njit`, with a cache on disk wherever one can be kept."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

log = logging.getLogger(__name__)


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        log.info("Compiling kernels for this processor, which later runs will reuse.")


class _Cache(FunctionCache):
    def load_overload(self, *wanted: Any) -> Any:
        if (compiled := super().load_overload(*wanted)) is None:
            _announce()
        return compiled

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
