"""Signals from how much each item sells."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.signal import Ask, ByItem, Lesson, Signal
from graphcf.settings import Positive


class Sales(ByItem):
    """log(0.1 + an item's visits), each of which halves every `half_life` spans."""

    kind = "sales"

    half_life: Positive

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.is_dated else None

    def by_item(self, ask: Ask) -> NDArray:
        moments = ask.queries.moments
        if moments is None and hasattr(self, "_now"):
            return self._now
        found = np.log(0.1 + ask.past.sales(lambda age: 0.5 ** (age / self.half_life), moments))
        if moments is None:
            self._now: NDArray = found
        return found


class Popularity(ByItem):
    """log(0.1 + an item's users)."""

    kind = "popularity"

    def start(self, signals: Iterable[Signal]) -> float:
        """Recent sales stand in for all-time popularity, which then only corrects them."""
        return self.prior - 0.75 * sum(each.prior for each in signals if isinstance(each, Sales))

    def by_item(self, ask: Ask) -> NDArray:
        if not hasattr(self, "_now"):
            self._now = np.log(0.1 + ask.past.item_degrees[None])
        return self._now
