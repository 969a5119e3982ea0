"""The best k items of each user. Ties go to the lower item number."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.compiling import kernel
from graphcf.kernels.dense import add_product, aligned, fill_panel
from graphcf.kernels.lanes import LANES, above, load, store
from graphcf.kernels.threads import in_blocks

_USER_BLOCK = 64


class Ranking(NamedTuple):
    """Both are (users, k), best first. Rows that run out of items end in item -1."""

    items: NDArray[np.int32]
    scores: NDArray[np.float32]

    @classmethod
    def empty(cls, users: int, k: int) -> Ranking:
        return cls(np.full((users, k), -1, np.int32), np.full((users, k), -np.inf, np.float32))

    def cells(self, items: int) -> csr_array:
        """Which of so many items each list holds, as (users, items)."""
        users, places = (self.items >= 0).nonzero()
        found = np.ones(len(users), bool), (users, self.items[users, places])
        return csr_array(found, (len(self.items), items))


@kernel()
def as_panels(items: NDArray) -> NDArray:
    """Lay item vectors out for `top_by_product`."""
    count, width = -(-len(items) // LANES), items.shape[1]
    panels = aligned(count * width, LANES).reshape(count, width, LANES)
    for index in range(count):
        fill_panel(panels[index], items[index * LANES : (index + 1) * LANES])
    return panels


def top_by_product(
    users: NDArray, panels: NDArray, bias: NDArray, seen: csr_array, k: int
) -> Ranking:
    """Rank by `users @ items.T + bias`. A bias of minus infinity bars an item."""
    ranking = Ranking.empty(len(users), k)
    users = np.require(users, np.float32, ["C", "W"])
    padded = np.full((len(panels), LANES), -np.inf, np.float32)
    padded.reshape(-1)[: len(bias)] = bias
    starts, known = rows_of(seen)

    def rank(part: slice) -> None:
        best, scores = ranking.items[part], ranking.scores[part]
        _rank_products(users[part], panels, padded, starts[part.start :], known, best, scores)

    in_blocks(rank, len(users))
    return ranking


def top_by_score(scores: NDArray, seen: csr_array, k: int, bias: NDArray | None = None) -> Ranking:
    """Rank a block of ready scores, plus a bias for each item."""
    ranking, block = Ranking.empty(len(scores), k), np.ascontiguousarray(scores, np.float32)
    offsets = np.zeros(block.shape[1], np.float32) if bias is None else bias.astype(np.float32)
    _rank_scores(block, offsets[None], *rows_of(seen), *ranking)
    return ranking


def top_of_order(order: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> NDArray:
    """For each user, the first k items in `order` that are not seen or barred, as (users, k)."""
    best = np.full((seen.shape[0], k), -1, np.int32)
    _first_unseen(order.astype(np.int32, copy=False), bars(bias), *rows_of(seen), best)
    return best


def union(lists: list[NDArray]) -> NDArray[np.int32]:
    """Each row's distinct items from all the lists, rising, after as many -1 as it takes."""
    items = np.sort(np.concatenate(lists, axis=1, dtype=np.int32), axis=1)
    items[:, :-1][items[:, :-1] == items[:, 1:]] = -1
    items.sort(axis=1)
    return items[:, min(np.count_nonzero(items.max(axis=0, initial=-1) < 0), items.shape[1] - 1) :]


def top_of_shortlists(items: NDArray, scores: NDArray, k: int) -> Ranking:
    """Rank each row's own `items`, which rise along the row. An item of -1 is none."""
    ranking = Ranking.empty(len(items), k)
    _rank_shortlists(
        items.astype(np.int32, copy=False), scores.astype(np.float32, copy=False), *ranking
    )
    return ranking


def top_of_cells(cells: csr_array, scores: NDArray, k: int) -> Ranking:
    """Rank each row's own few items, whose scores are in CSR order."""
    ranking, (users, items) = Ranking.empty(cells.shape[0], k), cells.tocoo().coords
    order, places = np.lexsort((items, -scores, users)), np.arange(cells.nnz) - cells.indptr[users]
    is_kept = (places < k) & (scores[order] > -np.inf)
    kept, spots = order[is_kept], (users[is_kept], places[is_kept])
    ranking.items[spots], ranking.scores[spots] = items[kept], scores[kept]
    return ranking


def bars(bias: NDArray | None) -> NDArray:
    """A bias as one type for kernels: read-only, and empty if there is none."""
    view = np.empty(0, np.float32) if bias is None else bias.astype(np.float32, copy=False).view()
    view.flags.writeable = False
    return view


def rows_of(seen: csr_array) -> tuple[NDArray, NDArray]:
    seen.sort_indices()
    return seen.indptr.astype(np.int64), np.require(seen.indices, np.int32, "W")


@kernel(inline="always")
def has_item(starts: NDArray, known: NDArray, user: int, item: int) -> bool:
    low, high = starts[user], starts[user + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if known[middle] < item else (low, middle)
    return low < starts[user + 1] and known[low] == item


@kernel(nogil=True)
def _first_unseen(
    order: NDArray, bias: NDArray, starts: NDArray, known: NDArray, best: NDArray
) -> None:
    for user in range(len(best)):
        count = 0
        for item in order:
            if count == best.shape[1]:
                break
            if not (len(bias) and bias[item] == -np.inf) and not has_item(
                starts, known, user, item
            ):
                best[user, count] = item
                count += 1


@kernel(nogil=True)
def capped(
    items: NDArray, scores: NDArray, groups: NDArray, caps: NDArray, k: int
) -> tuple[NDArray, NDArray]:
    """The first k of each list that keep to the caps. `groups` is (caps, users, places)."""
    best, kept = np.full((len(items), k), -1, np.int32), np.empty(k, np.int64)
    values = np.full((len(items), k), -np.inf, np.float32)
    for user in range(len(items)):
        count = 0
        for place in range(items.shape[1]):
            fits = count < k and items[user, place] >= 0
            for cap in range(len(caps) * fits):
                group, same = groups[cap, user, place], 0
                for earlier in kept[:count]:
                    same += groups[cap, user, earlier] == group
                fits &= group < 0 or same < caps[cap]
            if fits:
                best[user, count], values[user, count] = items[user, place], scores[user, place]
                kept[count], count = place, count + 1
    return best, values


@kernel(inline="always")
def insert(best: NDArray, scores: NDArray, user: int, item: int, score: float) -> None:
    place = best.shape[1] - 1
    while place > 0 and scores[user, place - 1] < score:
        best[user, place], scores[user, place] = best[user, place - 1], scores[user, place - 1]
        place -= 1
    best[user, place], scores[user, place] = item, score


@kernel(nogil=True, _nrt=False)
def _rank_shortlists(items: NDArray, found: NDArray, best: NDArray, scores: NDArray) -> None:
    for user in range(len(items)):
        for place in range(items.shape[1]):
            if items[user, place] >= 0 and found[user, place] > scores[user, -1]:
                insert(best, scores, user, items[user, place], found[user, place])


# Without reference counting, which would cost more than the insertion.
@kernel(_nrt=False)
def _offer(
    block: NDArray,
    row: int,
    start: int,
    first_item: int,
    user: int,
    cursor: tuple[NDArray, NDArray, NDArray],
    best: NDArray,
    scores: NDArray,
) -> None:
    """Insert the good unseen items of one vector. They come in rising order, as seen items do."""
    unread, starts, known = cursor
    better = above(load(block, row, start), scores[user, -1])
    while better:
        lane = np.int64(trailing_zeros(better))
        better &= better - np.uint64(1)
        if start + lane >= block.shape[1]:
            return
        item, score = first_item + lane, block[row, start + lane]
        while unread[user] < starts[user + 1] and known[unread[user]] < item:
            unread[user] += 1
        is_seen = unread[user] < starts[user + 1] and known[unread[user]] == item
        if not is_seen and score > scores[user, -1]:
            insert(best, scores, user, item, score)


@kernel(nogil=True)
def _rank_products(
    users: NDArray,
    panels: NDArray,
    bias: NDArray,
    starts: NDArray,
    known: NDArray,
    best: NDArray,
    scores: NDArray,
) -> None:
    block, cursor = aligned(_USER_BLOCK, LANES), (starts[: len(users)].copy(), starts, known)
    block[:] = 0
    for first in range(0, len(users), _USER_BLOCK):
        vectors = users[first : first + _USER_BLOCK]
        for index in range(len(panels)):
            for row in range(len(vectors)):
                store(block, row, 0, load(bias, index, 0))
            add_product(block, vectors, panels[index])
            for row in range(len(vectors)):
                if above(load(block, row, 0), scores[first + row, -1]):
                    _offer(block, row, 0, index * LANES, first + row, cursor, best, scores)


@kernel(nogil=True)
def _rank_scores(
    block: NDArray, bias: NDArray, starts: NDArray, known: NDArray, best: NDArray, scores: NDArray
) -> None:
    cursor, row = (starts.copy(), starts, known), np.empty_like(bias)
    for user in range(len(block)):
        for start in range(0, block.shape[1], LANES):
            biased = load(block, user, start) + load(bias, 0, start)
            if above(biased, scores[user, -1]):
                store(row, 0, start, biased)
                _offer(row, 0, start, start, user, cursor, best, scores)
