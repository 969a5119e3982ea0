"""What a fold knows beside its pairs: when and how each was chosen, and guests' baskets."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.log import GOAL, REMOVED
from graphcf.data.pairs import Guests, Pairs, incidence

LAST_TICK = 2**30


class Visits(NamedTuple):
    """Each time that a training pair was chosen, by the pair's place in CSR order.

    With dates, `ages` say how many spans before the end of training that was. With dates or an
    order, later visits have higher `ticks`. `kinds` are those of `data.events`.
    """

    edges: NDArray[np.int32]
    ages: NDArray[np.float32] | None = None
    ticks: NDArray[np.int32] | None = None
    kinds: NDArray[np.int8] | None = None


class Baskets(NamedTuple):
    """`items` is (baskets, items). Each basket may have a user's row and an age in spans."""

    items: csr_array
    users: NDArray | None = None
    ages: NDArray | None = None


@dataclass(frozen=True)
class Past:
    """The visits that a model may learn from, which end on day `end`. A `span` is in days.

    `rows` reached the goal, and `hints` are the other events. `guests` have days for times, and
    `later` are the held-out visits, repeats included.
    """

    rows: Pairs
    rebuys: bool
    end: int = 0
    span: int = 1
    each_user_apart: bool = False
    hints: Pairs | None = None
    guests: Guests | None = None
    later: Pairs | None = None

    def ages(self, days: NDArray) -> NDArray[np.float32]:
        return np.divide(self.end - days, self.span, dtype=np.float32)

    @property
    def interests(self) -> Pairs | None:
        """The hints that join the graph."""
        return self.hints and self.hints[np.asarray(self.hints.kinds) != REMOVED]

    def visits(self, train: csr_array, user_rows: NDArray, item_rows: NDArray) -> Visits:
        """The rows give each id's number in `train`."""
        groups = [self.rows, *filter(None, [self.hints])]

        def joined(name: str) -> NDArray | None:
            columns = [getattr(each, name) for each in groups]
            if any(column is None for column in columns):
                return None
            return np.concatenate(columns) if len(columns) > 1 else columns[0]

        edges = places(train, user_rows[joined("users")], item_rows[joined("items")])
        days, times, kinds = joined("days"), joined("times"), None
        if self.hints and self.hints.kinds is not None:
            kinds = np.append(np.full(len(self.rows), GOAL, np.int8), self.hints.kinds)
        ticks = _ticks(times) if times is not None and self.rows.reading.rules > 2 else None
        found = edges, None if days is None else self.ages(days), ticks, kinds
        known = slice(None) if edges.min(initial=0) >= 0 else edges >= 0
        return Visits(*(None if each is None else each[known] for each in found))  # type: ignore[arg-type]

    def guest_baskets(self, item_rows: NDArray, items: int) -> Baskets | None:
        if (guests := self.guests) is None:
            return None
        is_known = item_rows[guests.items] < items
        is_known &= True if guests.times is None else guests.times <= self.end
        _, firsts, rows = np.unique(guests.baskets[is_known], True, True)
        cells = incidence(rows, item_rows[guests.items[is_known]], (len(firsts), items))
        return Baskets(
            cells, None, None if guests.times is None else self.ages(guests.times[is_known][firsts])
        )

    def later_baskets(
        self, part: int, user_rows: NDArray, item_rows: NDArray, shape: tuple
    ) -> Baskets | None:
        """A part's visits by trained users, as a basket for each user and day."""
        if self.later is None:
            return None
        rows = self.later[(self.later.parts == part) & (user_rows[self.later.users] < shape[0])]
        users = user_rows[rows.users].astype(np.int64)
        _, firsts, baskets = np.unique(users << 32 | rows.days, True, True)
        return Baskets(
            incidence(baskets, item_rows[rows.items], (len(firsts), shape[1])), users[firsts]
        )


def places(matrix: csr_array, rows: NDArray, columns: NDArray) -> NDArray[np.int32]:
    """Each cell's place in the matrix's CSR order, or -1."""
    is_inside = (rows < matrix.shape[0]) & (columns < matrix.shape[1])
    found = np.full(len(rows), -1, np.int32)
    if is_inside.any():
        numbers = np.arange(1, matrix.nnz + 1, dtype=np.int32)
        numbered = csr_array((numbers, matrix.indices, matrix.indptr), matrix.shape)
        found[is_inside] = numbered[rows[is_inside], columns[is_inside]] - 1
    return found


def _ticks(times: NDArray) -> NDArray[np.int32]:
    """Times as whole numbers. Far-off placeholders would use up the scale, so they count as 0."""
    sample = times[:: 1 + len(times) // 100_000]
    low, high = np.nanmin(times), np.nanmax(times)
    low = max(low, high - 5 * (high - np.nanquantile(sample, 0.3)) - 1)
    return (np.fmax(times - low, 0) * (LAST_TICK / max(high - low, 1e-9))).astype(np.int32)
