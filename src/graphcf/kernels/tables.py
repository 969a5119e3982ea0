"""Products of two sparse matrices, of which only a few cells in each row are kept.

Values are positive. The right matrix comes as `Rows`, whose rows may overlap.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.compiling import kernel
from graphcf.kernels.ranking import Ranking, bars
from graphcf.kernels.threads import in_blocks

_TINY, _HUGE = np.float32(1e-30), np.float32(1e6)
_NO_FADE = np.ones(1, np.float32)
_BITS_OF_ONE, _LOG_PER_BIT = np.int32(127 << 23), np.float32(np.log(2) / 2**23)
_BINS, _BINS_PER_UNIT = 512, np.float32(24)
_local = threading.local()


class Rows(NamedTuple):
    """Row r has the entries from `starts[r]` to `ends[r]`. Its n-th also weighs `fade[n]`."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]
    fade: NDArray[np.float32]
    width: int

    @classmethod
    def of(cls, matrix: csr_array) -> Rows:
        bounds = matrix.indptr.astype(np.int64)
        columns = matrix.indices.astype(np.int32, copy=False)
        values = matrix.data.astype(np.float32, copy=False)
        return cls(bounds[:-1], bounds[1:], columns, values, _NO_FADE, int(matrix.shape[1]))


def top_of_product(
    left: csr_array, right: Rows, k: int, seen: csr_array, bias: NDArray | None = None
) -> Ranking:
    """Each row's k largest cells, in no order, without the `seen`.

    With a `bias`, cells count as about asinh(cell / its row's root mean square) + their bias.
    """
    ranking, rows = Ranking.empty(left.shape[0], k), Rows.of(left)
    masks = seen.indptr.astype(np.int64), seen.indices.astype(np.int32, copy=False)
    barred = bars(bias)

    def fill(block: slice) -> None:
        outputs = ranking.items[block], ranking.scores[block]
        _top(rows, right, block.start, *masks, barred, _scratch(right.width), *outputs)

    in_blocks(fill, left.shape[0], 512)
    return ranking


def product_at(left: csr_array, right: Rows, columns: NDArray) -> tuple[NDArray, NDArray]:
    """The cells at `columns` (rows, n), and each whole row's sum of squares."""
    cells, squares = np.empty(columns.shape, np.float32), np.empty(len(columns), np.float32)
    _at(Rows.of(left), right, columns, *_scratch(right.width)[:2], cells, squares)
    return cells, squares


def cells_at(matrix: csr_array, columns: NDArray) -> NDArray:
    """Each row's cells at its own `columns`."""
    cells = np.empty(columns.shape, np.float32)
    _cells_at(Rows.of(matrix), columns, _scratch(matrix.shape[1]).sums, cells)
    return cells


class _Scratch(NamedTuple):
    """One thread's work space. Each kernel leaves `sums` as it found it: all zero."""

    sums: NDArray[np.float32]
    touched: NDArray[np.int32]  # the cells of `sums` that are in use
    scores: NDArray[np.float32]  # of those cells
    bins: NDArray[np.int32]  # of those scores
    sizes: NDArray[np.int32]  # of the bins


def _scratch(width: int) -> _Scratch:
    if not hasattr(_local, "scratch") or len(_local.scratch.sums) < width:
        _local.scratch = _Scratch(
            np.zeros(width, np.float32),
            np.empty(width + 1, np.int32),
            np.empty(width + 1, np.float32),
            np.empty(width + 1, np.int32),
            np.empty(_BINS, np.int32),
        )
    return _local.scratch


@kernel(inline="always")
def _add_up(left: Rows, right: Rows, row: int, sums: NDArray, touched: NDArray) -> int:
    count, last = 0, len(right.fade) - 1
    for entry in range(left.starts[row], left.ends[row]):
        middle, weight = left.columns[entry], left.values[entry]
        first = right.starts[middle]
        for cell in range(np.uint64(first), np.uint64(right.ends[middle])):
            column, value = np.uint32(right.columns[cell]), weight * right.values[cell]
            if last:
                value *= right.fade[min(np.int64(cell) - first, last)]
            touched[np.uint64(count)] = column
            count += sums[column] == 0
            sums[column] += value + _TINY
    return count


@kernel(inline="always")
def _rough_log(x: np.float32) -> np.float32:
    """A float's bits rise with it, and are nearly linear in its logarithm."""
    return np.float32(np.float32(x).view(np.int32) - _BITS_OF_ONE) * _LOG_PER_BIT


@kernel(inline="always")
def _replace_least(items: NDArray, scores: NDArray, size: int, item: int, score: float) -> None:
    """The first `size` places are a heap, with the least score first."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and scores[child + 1] < scores[child]
        if scores[child] >= score:
            break
        items[place], scores[place] = items[child], scores[child]
        place = child
    items[place], scores[place] = item, score


@kernel(_nrt=False)
def _select(space: _Scratch, count: int, by_log: bool, items: NDArray, scores: NDArray) -> None:
    """Take the best of the first `count` scores, in no order.

    A histogram finds the bin that the last place falls in. Only that bin's scores need a heap.
    """
    _, touched, found, bins, sizes = space
    sizes[:], highest = 0, np.int32(-(2**31))
    for index in range(count):
        level = _rough_log(found[index]) if by_log else found[index]
        bins[index] = np.int32(max(min(level, _HUGE), -_HUGE) * _BINS_PER_UNIT)
        highest = max(highest, bins[index])
    for index in range(count):
        sizes[np.uint32(min(highest - bins[index], _BINS - 1))] += 1
    depth, room, kept = 0, min(count, len(items)), 0
    while sizes[depth] < room:
        room, depth = room - sizes[depth], depth + 1
    for index in range(count):  # Without a branch, which would often be mispredicted.
        below = min(highest - bins[index], _BINS - 1)
        bins[np.uint64(kept)] = 2 * index + (below == depth)
        kept += below <= depth
    place = room
    for code in bins[:kept]:
        item, score = touched[code >> 1], found[code >> 1]
        if not code & 1:
            items[place], scores[place], place = item, score, place + 1
        elif score > scores[0]:
            _replace_least(items, scores, room, item, score)


@kernel(nogil=True, _nrt=False)
def _top(
    left: Rows,
    right: Rows,
    first: int,
    starts: NDArray,
    seen: NDArray,
    bias: NDArray,
    space: _Scratch,
    items: NDArray,
    scores: NDArray,
) -> None:
    sums, touched, found = space[:3]
    for row in range(len(items)):
        count, squares = _add_up(left, right, first + row, sums, touched), _TINY
        for index in range(count if len(bias) else 0):
            squares += sums[np.uint32(touched[index])] ** 2
        scale = np.float32(2 * np.sqrt(right.width / squares))
        for entry in range(starts[first + row], starts[first + row + 1]):
            sums[seen[entry]] = 0
        kept = 0
        for index in range(count):
            item = np.uint32(touched[index])
            score, sums[item] = sums[item], 0
            is_open = score > 0
            if len(bias):  # log(1 + 2x) is near asinh(x).
                score = _rough_log(np.float32(1) + scale * score) + bias[item]
            touched[np.uint64(kept)], found[np.uint64(kept)] = item, score
            kept += is_open & (score > -np.inf)
        _select(space, kept, len(bias) == 0, items[row], scores[row])


@kernel(nogil=True, _nrt=False)
def _at(
    left: Rows,
    right: Rows,
    columns: NDArray,
    sums: NDArray,
    touched: NDArray,
    cells: NDArray,
    squares: NDArray,
) -> None:
    for row in range(len(columns)):
        count, total = _add_up(left, right, row, sums, touched), np.float32(0)
        for place in range(columns.shape[1]):
            cells[row, place] = sums[columns[row, place]]
        for index in range(count):
            item = np.uint32(touched[index])
            total += sums[item] * sums[item]
            sums[item] = 0
        squares[row] = total


@kernel(nogil=True, _nrt=False)
def _cells_at(matrix: Rows, columns: NDArray, sums: NDArray, cells: NDArray) -> None:
    for row in range(len(columns)):
        for entry in range(matrix.starts[row], matrix.ends[row]):
            sums[matrix.columns[entry]] = matrix.values[entry]
        for place in range(columns.shape[1]):
            cells[row, place] = sums[columns[row, place]]
        for entry in range(matrix.starts[row], matrix.ends[row]):
            sums[matrix.columns[entry]] = 0


@kernel(nogil=True)
def in_order(starts: NDArray, ticks: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each row's entries sorted by their ticks; and in that order, how many of the row's entries
    are later than each, and how many are as late.
    """
    order, later = np.empty(len(ticks), np.int32), np.empty(len(ticks), np.int32)
    ties = np.empty(len(ticks), np.int32)
    for row in range(len(starts) - 1):
        first, end = starts[row], starts[row + 1]
        order[first:end] = first + np.argsort(ticks[first:end], kind="mergesort")
        while first < end:
            last = first + 1
            while last < end and ticks[order[last]] == ticks[order[first]]:
                last += 1
            later[first:last], ties[first:last] = end - last, last - first
            first = last
    return order, later, ties
