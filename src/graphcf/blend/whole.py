"""Signals from a whole model that needs no training, such as a graph filter or EASE."""

from typing import Any

from numpy.typing import NDArray

from graphcf.blend.inputs import Ask, Lesson
from graphcf.blend.signal import Signal, root
from graphcf.scoring.arrays import Array
from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.scorers import Scorer


class Member(Signal):
    """asinh(a scorer's score / its root mean square for that user), as such scores have a long
    tail. Without a `scorer`, it is the blend's model.
    """

    kind, never_negative = "member", True

    scorer: Scorer | None = None

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        return ask.past.arrays.get(self.all_scores(ask))[users, items]

    def all_scores(self, ask: Ask) -> Array:
        return ask.once(self, lambda: self._tailed(ask))

    def _tailed(self, ask: Ask) -> Array:
        scorer, arrays = self.scorer or ask.model, ask.past.arrays
        xp, scores = arrays.xp, arrays.put(scorer.scores(ask.queries, ask.seen))
        if not scorer.portable:
            scores = xp.asarray(scores, dtype=xp.float32, copy=True)  # It may keep its array.
        arrays.scaled_asinh(scores, root(xp.linalg.vecdot(scores, scores) / scores.shape[1]))
        return scores

    def influence(self, model: Scorer, own: NDArray, offered: NDArray) -> NDArray | None:
        if isinstance(self.scorer, FilterScorer):  # It would take a pass for each own item.
            return None
        return (self.scorer or model).influence(own, offered)


class Whole(Signal):
    """A model to fit as a `Member`."""

    never_negative = True

    ranker: Any

    def fit(self, lesson: Lesson) -> Signal | None:
        if isinstance(scorer := lesson.fitted(self.ranker), FilterScorer):
            scorer = scorer.without_identity()
        return None if scorer is None else Member(scorer=scorer)


class Filter(Whole):
    most_work: float

    def cost(self, users: int, items: int, pairs: int) -> str | None:
        work = users * pairs * self.ranker.passes
        limit = f"members.most_filter_work={self.most_work:g}"
        return (
            f"users x pairs x order is {work:.2g}, over {limit}" if work > self.most_work else None
        )


class Ease(Whole):
    most_items: int

    def cost(self, users: int, items: int, pairs: int) -> str | None:
        limit = f"members.most_ease_items={self.most_items}"
        return f"{items:,} items, over {limit}" if items > self.most_items else None
