"""Kernels over a graph's entries. `ops.reference` says what each computes.

One thread writes each output row, in a fixed order, so results do not depend on the thread count.
An empty array stands for an argument that was not given.
"""

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from graphcf.kernels.lanes import LANES, add_scaled, add_up, load, prefetch, splat, store

_AHEAD = 48  # entries; shorter leaves a table beyond the cache waiting for memory
_ROW_BLOCK = 32


@njit(cache=True, parallel=True)
def product(
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    x: NDArray,
    add: NDArray,
    scale: float,
    wanted: NDArray,
    nonzero: NDArray,
    out: NDArray,
    threads: int,
) -> None:
    last = len(columns) - 1
    for thread in prange(threads):
        # Taking turns keeps all threads on one side of the graph, and so on one half of x.
        for first in range(thread * _ROW_BLOCK, len(out), threads * _ROW_BLOCK):
            for row in range(first, min(first + _ROW_BLOCK, len(out))):
                for start in range(0, x.shape[1], LANES):
                    if len(wanted) and not wanted[row]:
                        store(out, row, start, splat(0.0))
                        continue
                    total = load(add, row, start) if len(add) else splat(0.0)
                    entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
                    if len(nonzero):
                        for entry in entries:
                            coming = columns[np.uint64(min(entry + _AHEAD, last))]
                            prefetch(x, coming * nonzero[np.uint32(coming)], start)
                            # Row 0 stands in, at weight 0, for rows of zeros: no branch to miss.
                            live = nonzero[np.uint32(columns[entry])]
                            vector = load(x, columns[entry] * live, start)
                            total = add_scaled(total, values[entry] * np.float32(live), vector)
                    else:
                        for entry in entries:
                            ahead = np.uint64(min(entry + _AHEAD, last))
                            prefetch(x, columns[ahead], start)
                            total = add_scaled(total, values[entry], load(x, columns[entry], start))
                    store(out, row, start, total * splat(scale))


@njit(cache=True, parallel=True)
def edge_dot(x: NDArray, left: NDArray, right: NDArray, out: NDArray) -> None:
    for edge in prange(len(out)):
        ahead = min(edge + _AHEAD, len(out) - 1)
        total = splat(0.0)
        for start in range(0, x.shape[1], LANES):
            prefetch(x, left[ahead], start)
            prefetch(x, right[ahead], start)
            total = total + load(x, left[edge], start) * load(x, right[edge], start)
        out[edge] = add_up(total)


@njit(cache=True, parallel=True)
def scatter(
    out: NDArray, targets: NDArray, x: NDArray, sources: NDArray, weights: NDArray, threads: int
) -> None:
    for thread in prange(threads):
        mine, count = np.empty(len(targets) + 1, np.int32), 0
        for edge in range(len(targets)):
            mine[count] = edge
            count += np.uint32(targets[edge] // _ROW_BLOCK) % np.uint32(threads) == thread
        for index in range(count):
            edge, ahead = mine[index], mine[min(index + _AHEAD, count - 1)]
            for start in range(0, x.shape[1], LANES):
                prefetch(out, targets[ahead], start)
                prefetch(x, sources[ahead], start)
                before, vector = load(out, targets[edge], start), load(x, sources[edge], start)
                store(out, targets[edge], start, add_scaled(before, weights[edge], vector))


@njit(cache=True, parallel=True)
def normalise(
    starts: NDArray,
    columns: NDArray,
    ids: NDArray,
    weights: NDArray,
    symmetric: bool,
    values: NDArray,
    transposed: NDArray,
) -> None:
    factors = np.empty(len(starts) - 1, np.float32)
    for row in prange(len(factors)):
        degree = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            values[entry] = weights[np.uint32(ids[entry] >> 1)]
            degree += values[entry]
        factors[row] = 0 if degree == 0 else 1 / (np.sqrt(degree) if symmetric else degree)
    for row in prange(len(factors)):
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            by_column = values[entry] * factors[np.uint32(columns[entry])]
            values[entry] = (by_column if symmetric else values[entry]) * factors[row]
            transposed[entry] = values[entry] if symmetric else by_column


@njit(cache=True, parallel=True)
def drop(values: NDArray, ids: NDArray, seed: int, share: float, out: NDArray) -> None:
    limit, factor = np.uint32(share * 2**31), np.float32(1 / (1 - share))
    for entry in prange(len(out)):
        mixed = np.uint32(np.uint32(ids[entry] ^ seed) * np.uint32(0x2C1B3C6D)) & 0x7FFFFFFF
        mixed = np.uint32(np.uint32(mixed ^ mixed >> 15) * np.uint32(0x297A2D39)) & 0x7FFFFFFF
        out[entry] = values[entry] * (factor if mixed >= limit else np.float32(0))
