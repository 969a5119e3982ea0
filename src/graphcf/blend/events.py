"""Signals from events that are not the goal, such as views and carts."""

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.inputs import Lesson, halved
from graphcf.blend.signal import ByOwnItem, ItemValues, Signal
from graphcf.data.events import interests
from graphcf.data.log import GOAL, REMOVED
from graphcf.scoring.visits import Owned
from graphcf.settings import Positive


class Events(Signal):
    """For each other kind of event, 1 for the items on which the user has one. With dates, also a
    second signal that halves every `half_life` spans after the last.
    """

    half_life: Positive = 0.1

    def fit(self, lesson: Lesson) -> dict[str, Signal] | None:
        if (kinds := lesson.past.kinds) is None or lesson.fold.pairs is None:
            return None
        names = dict(enumerate(interests(lesson.fold.pairs.reading.kinds), 1))
        names |= {REMOVED: "removed"} if (kinds == REMOVED).any() else {}
        fades = {"": None} | ({"_lately": self.half_life} if lesson.is_dated else {})
        return {
            f"{name}{ending}": HadEvent(
                event=code, half_life=fade, prior=np.sign(code) * self.prior / len(fades)
            )
            for code, name in names.items()
            for ending, fade in fades.items()
        }


class HadEvent(ByOwnItem):
    kind = "had_event"

    event: int = GOAL
    half_life: Positive | None = None

    def by_own_item(self, owned: Owned) -> NDArray:
        return halved(owned.age, self.half_life or np.inf)


class GoalPopularity(Signal):
    """log(1 + the users for whom an item reached the goal), in a log that has other events."""

    never_negative = True  # Otherwise an item would rise for never being bought.

    def fit(self, lesson: Lesson) -> Signal | None:
        if lesson.past.kinds is None:
            return None
        return ItemValues(values=np.log1p(lesson.fold.owned.sum(axis=0), dtype=np.float32))
