"""Kernels over a graph's entries. `ops.reference` says what each computes.

One thread writes each output row, in a fixed order, so results do not depend on the thread count.
An empty array stands for an argument that was not given.
"""

import numpy as np
from numba import prange
from numpy.typing import NDArray

from graphcf.kernels.compiling import kernel
from graphcf.kernels.lanes import (
    LANES,
    SUM_WIDTH,
    add_row,
    add_scaled,
    add_up,
    load,
    no_rows,
    part,
    prefetch,
    prefetch_row,
    splat,
    store,
)

_AHEAD = 32  # entries; shorter leaves a table beyond the cache waiting for memory
_ROW_BLOCK = 32
_TURNS = 24  # more, and the processor's own prefetching loses its streams


@kernel(nogil=True)
def recur(
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    x: NDArray,
    current: NDArray,
    out: NDArray,
    factors: tuple[float, float, float],
) -> None:
    """`out = a * M @ x + b * current + c * out` on one thread. A factor of 0 reads nothing."""
    (a, b, c), last = factors, len(columns) - 1
    for row in range(len(out)):
        for start in range(0, x.shape[1], LANES):
            total = splat(0.0)
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                prefetch(x, columns[np.uint64(min(entry + _AHEAD, last))], start)
                total = add_scaled(total, values[entry], load(x, columns[entry], start))
            total = total * splat(a)
            if b:
                total = total + load(current, row, start) * splat(b)
            if c:
                total = total + load(out, row, start) * splat(c)
            store(out, row, start, total)


@kernel(nogil=True)
def spread(
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    cells: tuple[NDArray, NDArray, NDArray],
    out: NDArray,
) -> None:
    """`out = M' @ x`, for an x of few `cells`: their rows, columns and values."""
    out[:] = 0
    for row, lane, weight in zip(*cells):  # noqa: B905 (Numba's zip has no strict)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            out[np.uint32(columns[entry]), lane] += weight * values[entry]


@kernel(parallel=True)
def product(
    starts: NDArray,
    columns: NDArray,
    by_row: NDArray,
    values: NDArray,
    x: NDArray,
    add: NDArray,
    scale: float,
    wanted: NDArray,
    nonzero: NDArray,
    out: NDArray,
    threads: int,
) -> None:
    """With scales `by_row`, the `values` are by column and not by entry."""
    block = 1 + len(out) // (_TURNS * threads)
    for thread in prange(threads):
        # Taking turns keeps all threads on one side of the graph, and so on one half of x.
        for first in range(thread * block, len(out), threads * block):
            for row in range(first, min(first + block, len(out))):
                entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
                ahead = np.uint64(min(_AHEAD, len(columns) - starts[row + 1]))
                is_wanted = not len(wanted) or wanted[row]
                for start in range(0, x.shape[1], SUM_WIDTH):
                    total = no_rows()
                    if not is_wanted:
                        pass
                    elif len(nonzero):
                        for entry in entries:
                            coming = np.uint32(columns[entry + ahead])
                            prefetch_row(x, coming * nonzero[coming], start)
                            column = np.uint64(np.uint32(columns[entry]))
                            # Row 0 stands in, at weight 0, for rows of zeros: no branch to miss.
                            live, value = nonzero[column], values[column if len(by_row) else entry]
                            value *= np.float32(live)
                            total = add_row(total, value, x, column * live, start)
                    elif len(by_row):
                        for entry in entries:
                            prefetch_row(x, columns[entry + ahead], start)
                            column = np.uint64(np.uint32(columns[entry]))
                            total = add_row(total, values[column], x, column, start)
                    else:
                        for entry in entries:
                            prefetch_row(x, columns[entry + ahead], start)
                            total = add_row(total, values[entry], x, columns[entry], start)
                    factor = by_row[row] if len(by_row) else np.float32(1)
                    for place in range(start, min(start + SUM_WIDTH, x.shape[1]), LANES):
                        added = load(add, row, place) if len(add) and is_wanted else splat(0.0)
                        added = add_scaled(added, factor, part(total, x, place - start))
                        store(out, row, place, added * splat(scale))


@kernel(parallel=True)
def edge_dot(x: NDArray, left: NDArray, y: NDArray, right: NDArray, out: NDArray) -> None:
    for edge in prange(len(out)):
        ahead = min(edge + _AHEAD, len(out) - 1)
        total = splat(0.0)
        for start in range(0, x.shape[1], LANES):
            prefetch(x, left[ahead], start)
            prefetch(y, right[ahead], start)
            total = total + load(x, left[edge], start) * load(y, right[edge], start)
        out[edge] = add_up(total)


@kernel(parallel=True)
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


@kernel(parallel=True)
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


@kernel(parallel=True)
def normalise_back(
    starts: NDArray,
    ids: NDArray,
    left: NDArray,
    right: NDArray,
    symmetric: bool,
    weights: NDArray,
    grad: NDArray,
    out: NDArray,
) -> None:
    factors = np.empty(len(starts) - 1, np.float32)
    by_id, by_degree = np.empty_like(grad), np.empty_like(factors)
    for row in prange(len(factors)):
        degree = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            degree += weights[np.uint32(ids[entry] >> 1)]
            by_id[np.uint32(ids[entry])] = grad[entry]
        factors[row] = 0 if degree == 0 else 1 / (np.sqrt(degree) if symmetric else degree)
    for edge in prange(len(out)):
        a, b = factors[np.uint32(left[edge])], factors[np.uint32(right[edge])]
        there, back = by_id[2 * edge], by_id[2 * edge + 1]
        out[edge] = (there + back) * a * b if symmetric else there * a + back * b
    for row in prange(len(factors)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            edge = np.uint32(ids[entry] >> 1)
            total += weights[edge] * (out[edge] / 2 if symmetric else grad[entry])
        by_degree[row] = total * factors[row] ** 2
    for edge in prange(len(out)):
        out[edge] -= by_degree[np.uint32(left[edge])] + by_degree[np.uint32(right[edge])]


@kernel(parallel=True)
def drop(values: NDArray, ids: NDArray, seed: int, share: float, out: NDArray) -> None:
    limit, factor = np.uint32(share * 2**31), np.float32(1 / (1 - share))
    for entry in prange(len(out)):
        mixed = np.uint32(np.uint32(ids[entry] ^ seed) * np.uint32(0x2C1B3C6D)) & 0x7FFFFFFF
        mixed = np.uint32(np.uint32(mixed ^ mixed >> 15) * np.uint32(0x297A2D39)) & 0x7FFFFFFF
        out[entry] = values[entry] * (factor if mixed >= limit else np.float32(0))


@kernel(parallel=True)
def lacking(
    starts: NDArray, columns: NDArray, users: NDArray, places: NDArray, out: NDArray
) -> None:
    for index in prange(len(out)):
        first, place = starts[users[index]], places[index]
        low, count = 0, starts[users[index] + 1] - first
        # Bisection without a branch to miss.
        while count > 1:
            middle = low + count // 2 - 1
            low += count // 2 * (columns[np.uint64(first + middle)] - middle <= place)
            count -= count // 2
        out[index] = place + low + (count > 0 and columns[np.uint64(first + low)] - low <= place)
