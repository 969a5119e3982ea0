"""Signals from the order of each user's items, for a dated or an ordered log."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.inputs import Lesson
from graphcf.blend.links import Linked
from graphcf.blend.signal import ItemValues, Signal
from graphcf.kernels.tables import Rows, in_order
from graphcf.scoring.neighbours import strongest_links
from graphcf.scoring.rows import valued

_WINDOW, _HALF_LIFE = 10, 2.0  # places
_DAMPING = 5.0


class Sequences(NamedTuple):
    """Each user's items in the order of their last visits, and how many come `later` than each."""

    items: NDArray
    later: NDArray
    ends: NDArray  # of each one's user

    @classmethod
    def of(cls, lesson: Lesson) -> Sequences:
        def make() -> Sequences:
            train, ticks = lesson.fold.train, lesson.past.by_edge(None)[2][1:]
            bounds = train.indptr.astype(np.int64)
            order, later, _ = in_order(bounds, ticks)
            return cls(
                train.indices[order].astype(np.int32), later, bounds[1:].repeat(np.diff(bounds))
            )

        return lesson.once("sequences", make)


def followers(lesson: Lesson, size: int) -> csr_array:
    """T[a, b] counts the users who chose b after a, halving every 2 places, up to 10 places on."""

    def make() -> csr_array:
        (items, later, ends), count = Sequences.of(lesson), lesson.fold.train.shape[1]
        ones, starts = np.ones(len(items), np.float32), ends - later
        fade = 0.5 ** (np.arange(_WINDOW, dtype=np.float32) / np.float32(_HALF_LIFE))
        after = Rows(starts, np.minimum(starts + _WINDOW, ends), items, ones, fade, count)
        places = csr_array((ones, items, np.arange(len(items) + 1)), (len(items), count))
        return strongest_links(places.T.tocsr(), after, size)

    return lesson.once(("followers", size), make)


def _scaled(table: csr_array, by_row: NDArray, by_column: NDArray) -> csr_array:
    values = by_row.repeat(np.diff(table.indptr))
    values *= table.data
    return valued(table, np.multiply(values, by_column[table.indices], out=values))


class Next(Linked):
    """D^-0.5 T D^-0.3: what follows a user's last items."""

    def links(self, lesson: Lesson) -> csr_array | None:
        degrees = lesson.model.item_degrees + _DAMPING
        return _scaled(followers(lesson, self.size), degrees**-0.5, degrees**-0.3)


class Near(Linked):
    """S = D^-1/2 (T + T') D^-1/2: what is chosen shortly before or after. With `two_hops`, S S."""

    never_negative = False  # Beside two hops, one hop is mostly what the user has had already.

    two_hops: bool = False

    def links(self, lesson: Lesson) -> csr_array | None:
        def one_hop() -> csr_array:
            table = followers(lesson, self.size)
            table = table + table.T
            scales = (table.sum(axis=1) + _DAMPING) ** -0.5
            itself = csr_array(
                (np.ones(count := table.shape[0]), np.arange(count), np.arange(count + 1))
            )
            return strongest_links(itself, Rows.of(_scaled(table, scales, scales)), self.size)

        table = lesson.once(("near", self.size), one_hop)
        return strongest_links(table, Rows.of(table), 2 * self.size) if self.two_hops else table


class Latest(Signal):
    """log(0.1 + an item's users), each halving with every later item of theirs.

    In a log without dates, that tells what has sold lately.
    """

    def fit(self, lesson: Lesson) -> Signal | None:
        if lesson.is_dated or not lesson.is_ordered:
            return None
        items, later, _ = Sequences.of(lesson)
        counts = np.bincount(items, 0.5**later, lesson.fold.train.shape[1])
        return ItemValues(values=np.log(0.1 + counts).astype(np.float32))
