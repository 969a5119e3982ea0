"""Ranking by inner product within the clusters of items that suit each user best."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from graphcf.kernels.compiling import kernel
from graphcf.kernels.dense import add_product, aligned
from graphcf.kernels.lanes import LANES, above, load, store
from graphcf.kernels.ranking import has_item, insert

_USER_BLOCK, _BINS = 64, 512


@kernel(nogil=True)
def choose(promise: NDArray, sizes: NDArray, budgets: NDArray, turns: NDArray) -> None:
    """Mark each user's most promising clusters, until they hold the user's budget of items.

    `promise` and `turns` are (users, clusters). The best few get turn 1, the others 2.
    """
    totals = np.empty(_BINS, np.int64)
    for user in range(len(promise)):
        row = promise[user]
        high, totals[:] = row.max(), 0
        scale = np.float32((_BINS - 1) / max(high - row.min(), 1e-30))
        for cluster in range(len(row)):
            totals[np.uint32((high - row[cluster]) * scale)] += sizes[cluster]
        first, last, total = 0, 0, totals[0]
        while total < budgets[user] and last < _BINS - 1:
            last += 1
            first += 16 * total < budgets[user]
            total += totals[last]
        for cluster in range(len(row)):
            place = np.uint32((high - row[cluster]) * scale)
            turns[user, cluster] = (sizes[cluster] > 0) * (place <= last) * (1 + (place > first))


@kernel(nogil=True)
def rank_chosen(
    users: NDArray,
    turns: NDArray,
    bounds: NDArray,
    panels: NDArray,
    items: NDArray,
    bias: NDArray,
    starts: NDArray,
    known: NDArray,
    best: NDArray,
    scores: NDArray,
) -> None:
    """Cluster c has the panels from `bounds[c]` on, and `items` and `bias` a row for each panel.

    `turns` is (clusters, users). After turn 1, few items are good enough to be inserted.
    """
    block, vectors = aligned(_USER_BLOCK, LANES), aligned(_USER_BLOCK, users.shape[1])
    block[:], members = 0, np.empty(len(users) + 1, np.int32)
    for turn in (1, 2):
        for cluster in range(len(turns)):
            count = 0
            for user in range(len(users)):
                members[count] = user
                count += turns[cluster, user] == turn
            for first in range(0, count, _USER_BLOCK):
                some = members[first : min(first + _USER_BLOCK, count)]
                for row, user in enumerate(some):
                    for start in range(0, users.shape[1], LANES):
                        store(vectors, row, start, load(users, user, start))
                own = vectors[: len(some)]
                for panel in range(bounds[cluster], bounds[cluster + 1]):
                    for row in range(len(some)):
                        store(block, row, 0, load(bias, panel, 0))
                    add_product(block, own, panels[panel])
                    for row, user in enumerate(some):
                        if above(load(block, row, 0), scores[user, -1]):
                            _offer(block, row, items, panel, user, starts, known, best, scores)


@kernel(_nrt=False)
def _offer(
    block: NDArray,
    row: int,
    items: NDArray,
    panel: int,
    user: int,
    starts: NDArray,
    known: NDArray,
    best: NDArray,
    scores: NDArray,
) -> None:
    better = above(load(block, row, 0), scores[user, -1])
    while better:
        lane = np.int64(trailing_zeros(better))
        better &= better - np.uint64(1)
        item, score = items[panel, lane], block[row, lane]
        if score > scores[user, -1] and not has_item(starts, known, user, item):
            insert(best, scores, user, item, score)
