"""Dense products, one narrow panel at a time, so that scores never leave the cache."""

import math

import numpy as np
from numba import prange
from numpy.typing import NDArray

from graphcf.kernels.compiling import kernel
from graphcf.kernels.lanes import (
    LANES,
    add_scaled,
    add_term,
    add_up,
    exp2,
    load,
    pair_up,
    prefetch,
    splat,
    store,
)

_KEY_BLOCK = 128
_TILE_ROWS = 64
_LOG2_E = math.log2(math.e)


@kernel()
def aligned(rows: int, width: int) -> NDArray:
    """An empty float32 matrix that starts on a cache line."""
    space = np.empty(rows * width + 16, np.float32)
    skip = (-np.int64(space.ctypes.data) % 64) // 4
    return space[skip : skip + rows * width].reshape(rows, width)


@kernel()
def add_product(out: NDArray, matrix: NDArray, panel: NDArray) -> None:
    """`out += matrix @ panel`, LANES wide. `out` has rows to spare, up to a multiple of four.

    Every cell is summed in the same order, so equal vectors get equal scores wherever they stand.
    """
    if out.shape[1] != LANES or panel.shape[1] != LANES:
        return  # Never taken: it lets the compiler drop the masked loads.
    last = len(matrix) - 1
    for row in range(0, len(matrix), 4):
        second = min(row + 1, last)
        third = min(row + 2, last)
        fourth = min(row + 3, last)
        a, b = load(out, row, 0), load(out, row + 1, 0)
        c, d = load(out, row + 2, 0), load(out, row + 3, 0)
        for inner in range(matrix.shape[1]):
            vector = load(panel, inner, 0)
            a = add_term(a, matrix[np.uint64(row), inner], vector)
            b = add_term(b, matrix[np.uint64(second), inner], vector)
            c = add_term(c, matrix[np.uint64(third), inner], vector)
            d = add_term(d, matrix[np.uint64(fourth), inner], vector)
        store(out, row, 0, a)
        store(out, row + 1, 0, b)
        store(out, row + 2, 0, c)
        store(out, row + 3, 0, d)


@kernel()
def fill_panel(panel: NDArray, rows: NDArray) -> None:
    """Write up to LANES rows as the panel's columns."""
    for inner in range(rows.shape[1]):
        for lane in range(LANES):
            panel[inner, lane] = rows[lane, inner] if lane < len(rows) else 0


@kernel(nogil=True)
def add_and_turn(
    block: NDArray, scales: NDArray, matrix: NDArray, panel: NDArray, out: NDArray
) -> None:
    """`out = (scales[:, None] * block + matrix @ panel).T`, for up to LANES rows of `out`."""
    tile = aligned(_TILE_ROWS, LANES)
    tile[:] = 0
    for first in range(0, len(block), _TILE_ROWS):
        count = min(_TILE_ROWS, len(block) - first)
        for row in range(count):
            store(
                tile, row, 0, load(block, first + row, 0) * splat(np.float64(scales[first + row]))
            )
        add_product(tile, matrix[first : first + count], panel)
        for lane in range(len(out)):
            for row in range(count):
                out[lane, np.uint64(first + row)] = tile[row, lane]


@kernel()
def pair_rows(matrix: NDArray, out: NDArray) -> None:
    """Round to bfloat16 and merge each two rows into one. `out` may be `matrix`."""
    for row in range(0, len(matrix), 2):
        for start in range(0, matrix.shape[1], LANES):
            high = load(matrix, row + 1, start) if row + 1 < len(matrix) else splat(0.0)
            store(out, row // 2, start, pair_up(load(matrix, row, start), high))


@kernel()
def _attend_panel(
    queries: NDArray,
    keys: NDArray,
    values: NDArray,
    scale: float,
    query_shift: NDArray,
    key_shift: NDArray,
    sums: NDArray,
    weighted: NDArray,
) -> None:
    """For up to LANES queries, which become a panel's columns."""
    width, paired = values.shape[1], values.dtype.type(0.5) == 0  # An integer type rounds it.
    panel = aligned(keys.shape[1], LANES).view(keys.dtype)
    fill_panel(panel, queries)
    weights, totals = aligned(_KEY_BLOCK, LANES), aligned(width + 3, LANES)
    for row in range(len(totals)):
        store(totals, row, 0, splat(0.0))
    offset = load(query_shift.reshape(1, -1), 0, 0) * splat(-_LOG2_E)
    total = splat(0.0)
    for first in range(0, len(keys), _KEY_BLOCK):
        count = min(_KEY_BLOCK, len(keys) - first)
        for row in range(_KEY_BLOCK):
            store(weights, row, 0, splat(0.0))
        add_product(weights, keys[first : first + count], panel)
        for row in range(count):
            shift = offset - splat(key_shift[first + row] * _LOG2_E)
            weight = exp2(add_scaled(shift, np.float32(scale * _LOG2_E), load(weights, row, 0)))
            total = total + weight
            store(weights, row, 0, weight)
        if paired:
            pair_rows(weights[:count], weights)
            block = values[first // 2 : (first + count + 1) // 2]
        else:
            block = values[first : first + count]
        add_product(totals, block.T, weights.view(values.dtype))
    store(sums.reshape(1, -1), 0, 0, total)
    for lane in range(len(queries)):
        for column in range(width):
            weighted[lane, column] = totals[column, lane]


@kernel(parallel=True)
def attend(
    queries: NDArray,
    keys: NDArray,
    values: NDArray,
    scale: float,
    query_shift: NDArray,
    key_shift: NDArray,
    sums: NDArray,
    weighted: NDArray,
) -> None:
    """See `ops.reference.attend`. int32 inputs hold bfloat16 pairs along the summed axis."""
    for index in prange(-(-len(queries) // LANES)):
        a, b = index * LANES, (index + 1) * LANES
        _attend_panel(
            queries[a:b], keys, values, scale, query_shift[a:b], key_shift, sums[a:b], weighted[a:b]
        )


@kernel(inline="always")
def _hashed(position: int) -> np.float32:
    mixed = np.uint32(np.uint32(position) * np.uint32(0x9E3779B1))
    mixed = np.uint32(np.uint32(mixed ^ mixed >> 16) * np.uint32(0x2C1B3C6D))
    mixed = np.uint32(np.uint32(mixed ^ mixed >> 15) * np.uint32(0x297A2D39))
    return np.float32(np.int32(mixed >> 8) + 1)


@kernel(parallel=True, fastmath=True)
def perturb(x: NDArray, size: float, first: int, width: int, seed: int, out: NDArray) -> None:
    """See `ops.reference.perturb`. Hashing each position is far faster than torch's generator."""
    for row in prange(len(x)):
        start, squares = np.uint32(seed + row * width), np.float32(0)
        for column in range(width):
            squares += _hashed(start + column) ** 2
        factor = np.float32(size / np.sqrt(squares))
        for column in range(x.shape[1]):
            noise = factor * _hashed(start + first + column)
            out[row, column] = x[row, column] + np.sign(x[row, column]) * noise


@kernel(inline="always")
def _dot(a: NDArray, b: NDArray, row: int) -> float:
    total = splat(0.0)
    for start in range(0, a.shape[1], LANES):
        total = total + load(a, row, start) * load(b, row, start)
    return add_up(total)


@kernel(parallel=True)
def unit(x: NDArray, units: NDArray, scales: NDArray) -> None:
    """See `ops.reference.unit`."""
    for row in prange(len(x)):
        scales[row] = scale = 1 / max(math.sqrt(_dot(x, x, row)), 1e-12)
        for start in range(0, x.shape[1], LANES):
            store(units, row, start, load(x, row, start) * splat(scale))


@kernel(parallel=True)
def across(x: NDArray, units: NDArray, scales: NDArray, out: NDArray) -> None:
    """See `ops.reference.across`."""
    for row in prange(len(x)):
        along, scale = _dot(x, units, row), splat(np.float64(scales[row]))
        for start in range(0, x.shape[1], LANES):
            rest = add_scaled(load(x, row, start), -along, load(units, row, start))
            store(out, row, start, rest * scale)


@kernel(nogil=True)
def dots_at(users: NDArray, items: NDArray, columns: NDArray) -> NDArray:
    """`users @ items.T` at each user's own `columns`.

    `users` is (m, users, d), `columns` is (users, n), and the result is (m, users, n).
    """
    out, last = np.empty((len(users), *columns.shape), np.float32), columns.shape[1] - 1
    for row in range(len(columns)):
        for turn in range(len(users)):
            vectors = users[turn]
            for place in range(columns.shape[1]):
                total, item = splat(0.0), columns[row, place]
                for start in range(0, items.shape[1], LANES):
                    if turn == 0:
                        prefetch(items, columns[row, min(place + 8, last)], start)
                    total = total + load(vectors, row, start) * load(items, item, start)
                out[turn, row, place] = add_up(total)
    return out
