"""Signals for buying again, which a blend has only with `data.rebuys`."""

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.signal import ByOwnItem, Lesson, Signal
from graphcf.scoring.visits import Owned
from graphcf.settings import Positive


class Bought(ByOwnItem):
    """1 for an item that the user has."""

    kind = "bought"

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.fold.rebuys else None

    def by_own_item(self, owned: Owned) -> NDArray:
        return owned.visits > 0


class TimesBought(Bought):
    """log(1 + the user's visits to the item)."""

    kind = "times_bought"

    def by_own_item(self, owned: Owned) -> NDArray:
        return np.log1p(owned.visits)


class BoughtLately(Bought):
    """The user's last visit to the item, which halves every `half_life` spans."""

    kind = "bought_lately"

    half_life: Positive

    def fit(self, lesson: Lesson) -> Signal | None:
        return super().fit(lesson) if lesson.is_dated else None

    def by_own_item(self, owned: Owned) -> NDArray:
        return 0.5 ** (owned.age / self.half_life)
