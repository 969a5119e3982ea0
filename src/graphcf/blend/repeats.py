"""Signals for buying again, which count where a list may repeat what a user has."""

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.inputs import Lesson, halved
from graphcf.blend.signal import ByOwnItem, Signal
from graphcf.scoring.visits import Owned
from graphcf.settings import Positive


class Bought(ByOwnItem):
    """1 for an item that the user has."""

    kind, is_for_repeats = "bought", True

    def by_own_item(self, owned: Owned) -> NDArray:
        return owned.visits > 0


class TimesBought(Bought):
    """log(1 + the user's visits to the item)."""

    kind = "times_bought"

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.fold.visits else None

    def by_own_item(self, owned: Owned) -> NDArray:
        return np.log1p(owned.visits)


class BoughtLately(Bought):
    """The user's last visit to the item, which halves every `half_life` spans."""

    kind = "bought_lately"

    half_life: Positive

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.is_dated else None

    def by_own_item(self, owned: Owned) -> NDArray:
        return halved(owned.age, self.half_life)
