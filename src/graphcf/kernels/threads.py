"""Sharing work among Python's threads, which unlike OpenMP's survive a server's fork."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba


def in_blocks(work: Callable[[slice], None], rows: int, size: int = 128) -> None:
    """Call `work` on each block of `size` rows."""
    blocks = [slice(first, first + size) for first in range(0, rows, size)]
    if len(blocks) == 1:
        return work(blocks[0])
    with ThreadPoolExecutor(numba.get_num_threads()) as pool:
        list(pool.map(work, blocks))
