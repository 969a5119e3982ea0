"""BPR against the negatives that a group of users shares."""

import math

import numpy as np
from numba import prange
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from graphcf.kernels.compiling import kernel
from graphcf.kernels.dense import aligned
from graphcf.kernels.lanes import LANES, add_scaled, add_up, exp2, if_positive, load, splat, store

_LOG2_E = math.log2(math.e)
# log2(1 + t) / t on [0, 1] to five digits, highest power first.
_SERIES = Chebyshev.interpolate(lambda t: np.log2(1 + t) / t, 5, (0, 1)).convert(kind=Polynomial)
_LOG2_1P = tuple(_SERIES.coef[::-1].tolist())
_ROW_BLOCK = 64


@kernel()
def _by_row(rows: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """The pairs in order of their rows, and where each row's begin."""
    bounds, order = np.zeros(count + 2, np.int32), np.empty(len(rows), np.int32)
    for row in rows:
        bounds[row + 2] += 1
    for row in range(count):
        bounds[row + 2] += bounds[row + 1]
    for pair in range(len(rows)):
        order[bounds[rows[pair] + 1]] = pair
        bounds[rows[pair] + 1] += 1
    return order, bounds


@kernel(inline="always")
def _add_pair(scratch: NDArray, positive: float, factor: np.float32) -> tuple[float, float]:
    """Against the scores in row 0, in base 2: add `factor` times the pair's slopes to row 1.

    Returns the sums of its softplus, in base 2, and of its slopes.
    """
    zero, one, losses, slopes = splat(0.0), splat(1.0), splat(0.0), splat(0.0)
    for start in range(0, scratch.shape[1], LANES):
        margin = load(scratch, 0, start) - splat(positive)
        small = exp2(if_positive(margin, zero - margin, margin))
        series = splat(_LOG2_1P[0])
        for term in _LOG2_1P[1:]:
            series = series * small + splat(term)
        slope = if_positive(margin, one, small) / (one + small)
        losses, slopes = losses + if_positive(margin, margin, zero) + series * small, slopes + slope
        store(scratch, 1, start, add_scaled(load(scratch, 1, start), factor, slope))
    return add_up(losses), add_up(slopes)


@kernel(parallel=True)
def group_bpr(
    starts: NDArray,
    columns: NDArray,
    users: NDArray,
    places: NDArray,
    scores: NDArray,
    rows: NDArray,
    positives: NDArray,
    weights: NDArray,
    losses: NDArray,
    slopes: NDArray,
    positive_slopes: NDArray,
) -> None:
    """See `ops.reference.group_bpr`. `places` has each node's place among all the negatives."""
    (count, width), (order, bounds) = scores.shape, _by_row(rows, len(scores))
    for block in prange(-(-count // _ROW_BLOCK)):
        scratch = aligned(2, -(-width // LANES) * LANES)
        for row in range(block * _ROW_BLOCK, min((block + 1) * _ROW_BLOCK, count)):
            for start in range(0, width, LANES):
                store(scratch, 0, start, load(scores, row, start) * splat(_LOG2_E))
                store(scratch, 1, start, splat(0.0))
            for place in range(width, scratch.shape[1]):
                scratch[0, place] = -np.inf
            if bounds[row] < bounds[row + 1]:
                group, lacked = row // users.shape[1], width
                user = users[group, row % users.shape[1]]
                for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
                    place = places[np.uint32(columns[entry])] - group * width
                    if np.uint64(place) < np.uint64(width):
                        scratch[0, place] = -np.inf
                        lacked -= 1
                share = 1 / lacked if lacked else 0.0
                for index in range(bounds[row], bounds[row + 1]):
                    pair = order[index]
                    factor = np.float32(weights[pair] * share)
                    loss, slope = _add_pair(scratch, positives[pair] * _LOG2_E, factor)
                    losses[pair], positive_slopes[pair] = loss * share / _LOG2_E, -factor * slope
            for start in range(0, width, LANES):
                # Slopes too small to matter would turn denormal, which slows every later product.
                total = load(scratch, 1, start)
                store(slopes, row, start, if_positive(total * total, total, splat(0.0)))
