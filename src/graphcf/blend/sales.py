"""Signals from how much each item sells."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.inputs import Ask, Lesson, halved
from graphcf.blend.signal import ByItem, ItemValues, Signal
from graphcf.settings import Positive, Share

_ENOUGH_USERS = 5


class Sales(ByItem):
    """log(floor + an item's buyers), each of whom halves every `half_life` spans after buying.

    With `repeats`, a buyer counts once for each visit.
    """

    kind = "sales"
    never_negative = True  # Otherwise an item would rise for not selling.

    half_life: Positive
    floor: Positive = 1.0
    repeats: bool = False

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.is_dated else None

    def by_item(self, ask: Ask) -> NDArray:
        moments = ask.queries.moments
        if moments is None and hasattr(self, "_now"):
            return self._now
        buyers = ask.past.sales(lambda age: halved(age, self.half_life), moments, self.repeats)
        found = np.log(self.floor + buyers)
        if moments is None:
            self._now: NDArray = found
        return found


class Popularity(ByItem):
    """log(0.1 + an item's users).

    Beside sales its weight is negative, which would lift an item for being rare. So in a dated log
    the rarest items, up to `rare_share` of all pairs, count alike.
    """

    kind = "popularity"

    rare_share: Share = 0.05

    fewest_users = 0  # no setting: `fit` finds it

    def start(self, signals: Iterable[Signal]) -> float:
        """Recent sales stand in for all-time popularity, which then only corrects them."""
        return self.prior - 0.75 * sum(each.prior for each in signals if isinstance(each, Sales))

    def fit(self, lesson: Lesson) -> Signal:
        if lesson.is_dated:
            degrees = np.sort(lesson.model.item_degrees).astype(np.int64)
            rarest = np.searchsorted(degrees.cumsum(), self.rare_share * degrees.sum())
            self.fewest_users = int(degrees[rarest])
        return self

    def by_item(self, ask: Ask) -> NDArray:
        if not hasattr(self, "_now"):
            self._now = np.log(0.1 + ask.past.item_degrees[None].clip(self.fewest_users))
        return self._now


class Rarity(Signal):
    """1 / 5 - 1 / an item's users, and 0 from five users on.

    It keeps a buyer or two from making a trend.
    """

    never_negative = True

    def fit(self, lesson: Lesson) -> Signal | None:
        values = 1 / _ENOUGH_USERS - 1 / lesson.model.item_degrees.clip(1, _ENOUGH_USERS)
        return ItemValues(values=values) if lesson.is_dated else None


class Lone(ItemValues):
    """-1 for an item with one user, whose word alone should not put it into other users' lists.

    It is for logs where such items have under `rare_share` of the pairs, which is too few for the
    regression to learn their worth.
    """

    kind, keeps_its_prior = "lone", True

    values: Any = None
    rare_share: Share = 0.02

    def fit(self, lesson: Lesson) -> Signal | None:
        is_lone = lesson.model.item_degrees == 1
        self.values = -is_lone.astype(np.float32)
        return self if is_lone.sum() < self.rare_share * lesson.fold.train.nnz else None


class Age(ByItem):
    """log(1 + an item's age / `unit`), in spans since its second user. One user makes no news."""

    kind = "age"

    unit: Positive = 0.25

    def fit(self, lesson: Lesson) -> Signal | None:
        if not lesson.is_dated:
            return None
        train, past = lesson.fold.train, lesson.past
        firsts = np.full(train.nnz, -1, np.float32)
        ages: Any = past.ages
        # Undated rows count as the oldest, but say nothing of an item's age.
        np.maximum.at(firsts, past.edges, np.where(ages < ages.max(), ages, -1))  # type: ignore[arg-type]
        oldest, self.ages = np.full((2, train.shape[1]), -1, np.float32)
        np.maximum.at(oldest, train.indices, firsts)
        is_first = firsts == oldest[train.indices]
        np.maximum.at(self.ages, train.indices, np.where(is_first, -1, firsts))
        self.ages = np.where(past.by_item(is_first) > 1, oldest, self.ages)
        self.ages[(self.ages < 0) | (lesson.model.item_degrees < 2)] = ages.max()
        return self

    def by_item(self, ask: Ask) -> NDArray:
        if (moments := ask.queries.moments) is not None:
            return np.log1p((self.ages - moments[:, None]).clip(0) / self.unit)
        if not hasattr(self, "_now"):
            self._now = np.log1p(self.ages[None] / self.unit)
        return self._now
