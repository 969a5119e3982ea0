"""Signals from tables of each item's strongest links: chosen by one user, or in one basket."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from graphcf.blend.inputs import Ask, Lesson, halved
from graphcf.blend.signal import Signal, per_user, root
from graphcf.data.log import GOAL
from graphcf.kernels.asinh import scaled_asinh
from graphcf.kernels.tables import Rows, product_at, top_of_product
from graphcf.scoring.neighbours import co_occurrences
from graphcf.scoring.rows import as_rows, row_numbers
from graphcf.scoring.scorers import Scorer
from graphcf.settings import Count, Positive, Unit

_MOST_BASKETS = 20  # that one user counts for


class Linked(Signal):
    """asinh(x T / its root mean square), for a user's items x and a `table` T of `size` links an
    item. With a `half_life`, x halves every so many places back from the user's last item.
    """

    never_negative = True

    size: Count = 50
    half_life: Positive | None = None

    def fit(self, lesson: Lesson) -> Signal | None:
        if self.half_life and not lesson.is_ordered:
            return None
        table = self.links(lesson)
        return None if table is None else Links(half_life=self.half_life, table=table)

    def links(self, lesson: Lesson) -> csr_array | None:
        raise NotImplementedError


class Links(Signal):
    """A fitted `Linked`."""

    kind = "links"

    half_life: Positive | None
    table: csr_array
    only_goals: bool = False

    def items(self, ask: Ask) -> csr_array:
        if self.only_goals:
            return ask.owned().valued(ask.owned().visits > 0)
        return ask.latest(self.half_life) if self.half_life else ask.histories

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        scores, squares = product_at(self.items(ask), self._rows, per_user(users, items))
        scaled_asinh(scores, root(squares / self.table.shape[1]))
        return scores

    def nominees(self, ask: Ask, count: int, bias: NDArray | None) -> NDArray:
        return top_of_product(self.items(ask), self._rows, count, ask.seen, bias).items

    def influence(self, model: Scorer, own: NDArray, offered: NDArray) -> NDArray:
        return self.table[own][:, offered].toarray()

    @cached_property
    def _rows(self) -> Rows:
        return Rows.of(self.table)


class BasketLinks(Links):
    kind, is_for_baskets = "basket_links", True


class Neighbours(Linked):
    """Items are linked by their shared users, as in ItemKNN."""

    size: Count = 100
    own_power: Unit = 0.6
    neighbour_power: Unit = 0.3

    def links(self, lesson: Lesson) -> csr_array | None:
        return co_occurrences(lesson.fold.train, self.size, (self.own_power, self.neighbour_power))


class GoalNeighbours(Neighbours):
    """The same on the goal's events alone, in a log that has others."""

    def fit(self, lesson: Lesson) -> Signal | None:
        if lesson.past.kinds is None:
            return None
        table = co_occurrences(lesson.fold.owned, self.size, (self.own_power, self.neighbour_power))
        return Links(half_life=None, table=table, only_goals=True)


class Together(Signal):
    """Items are linked by shared baskets: a user's day, or a guest's order. It scores only baskets.

    A basket halves every `half_life` spans.
    """

    never_negative = True

    size: Count = 50
    half_life: Positive = 8.0

    def fit(self, lesson: Lesson) -> Signal | None:
        groups = [self._of_users(lesson)] if lesson.is_dated else []
        if (guests := lesson.fold.guests) is not None:
            ages = np.zeros(guests.items.shape[0]) if guests.ages is None else guests.ages
            groups.append((guests.items, halved(ages, self.half_life)))
        if not groups:
            return None
        baskets, weights = zip(*groups, strict=True)
        every = vstack(baskets, "csr") if len(baskets) > 1 else baskets[0]
        table = co_occurrences(every, self.size, (0.5, 0.3), weights=np.concatenate(weights))
        return BasketLinks(half_life=None, table=table) if table.nnz else None

    def _of_users(self, lesson: Lesson) -> tuple[csr_array, NDArray]:
        train, visits = lesson.fold.train, lesson.fold.visits
        assert visits is not None and visits.ages is not None
        rows = slice(None) if visits.kinds is None else visits.kinds == GOAL
        edges, ages = visits.edges[rows], visits.ages[rows]
        # Ages are never negative, so their bits sort as they do.
        users = row_numbers(train)[edges]
        order = np.argsort(users.astype(np.int64) << 32 | ages.view(np.int32))
        users, ages, items = users[order], ages[order], train.indices[edges[order]]
        is_first = np.append(True, (users[1:] != users[:-1]) | (ages[1:] != ages[:-1]))
        starts, users = np.append(np.flatnonzero(is_first), len(items)), users[is_first]
        baskets = as_rows(np.ones(len(items), bool), items, starts, train.shape[1])
        shares = np.minimum(_MOST_BASKETS / np.bincount(users).clip(1), 1).astype(np.float32)
        return baskets, shares[users] * halved(ages[is_first], self.half_life)
