"""Signals from how much each item sells."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.signal import Ask, ByItem, ItemValues, Lesson, Signal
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
        buyers = ask.past.sales(lambda age: 0.5 ** (age / self.half_life), moments, self.repeats)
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
    """1 / an item's users - 1 / 5, and 0 from five users on.

    Its negative prior keeps a buyer or two from making a trend, unless such items do sell.
    """

    def fit(self, lesson: Lesson) -> Signal | None:
        values = 1 / lesson.model.item_degrees.clip(1, _ENOUGH_USERS) - 1 / _ENOUGH_USERS
        return ItemValues(values=values) if lesson.is_dated else None
