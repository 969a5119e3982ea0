"""Sharing work among Python's threads, which unlike OpenMP's survive a server's fork."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numba
from threadpoolctl import ThreadpoolController

_LIMITING, _worker = threading.Lock(), threading.local()


def in_blocks(
    work: Callable[[slice], None], rows: int, size: int = 128, threads: int | None = None
) -> None:
    """Call `work` on each block of `size` rows."""
    blocks = [slice(first, first + size) for first in range(0, rows, size)]
    if len(blocks) <= 1 or hasattr(_worker, "is_one"):  # A worker's cores are taken already.
        for block in blocks:
            work(block)
        return
    with (
        one_blas_thread(),
        ThreadPoolExecutor(threads or numba.get_num_threads(), initializer=_mark) as pool,
    ):
        list(pool.map(work, blocks))


def _mark() -> None:
    _worker.is_one = True


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """After each product, OpenBLAS's own threads would spin on the cores that ours need.

    The limit holds for the whole process, so only the first of several callers sets and lifts it.
    """
    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with _openblas().limit(limits=1):
            yield
    finally:
        _LIMITING.release()


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")
