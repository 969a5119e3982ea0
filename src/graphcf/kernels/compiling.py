"""Numba's `njit`, with a cache on disk wherever one can be kept."""

import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.np.ufunc import parallel

log = logging.getLogger(__name__)

# Numba's lock between processes would start a helper process, which outlives a stopped job.
# It does without that lock wherever processes are spawned.
parallel._backend_init_process_lock = parallel._backend_init_process_lock or nullcontext()


@cache
def _announce() -> None:
    if sys.stderr and sys.stderr.isatty():
        log.info("Compiling kernels for this processor, which later runs will reuse.")


@cache
def _sources_stamp() -> bytes:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class _Cache(FunctionCache):
    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        # Numba watches only a kernel's own file, though it inlines code from the others.
        self._cache_file._source_stamp = self._cache_file._source_stamp, _sources_stamp()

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
