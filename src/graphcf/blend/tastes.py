"""Signals from the model's vectors."""

from numpy.typing import NDArray

from graphcf.blend.inputs import Ask, Lesson, from_the_least, halved
from graphcf.blend.signal import Signal, Taste
from graphcf.blend.whole import Member
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Scorer
from graphcf.settings import Positive


class Model(Taste):
    """The model's own score. Without vectors, it is scaled as a member's is."""

    kind = "model"

    def fit(self, lesson: Lesson) -> Signal:
        return self.of(lesson.model)

    def of(self, model: Scorer) -> Signal:
        return self if type(model) is DotScorer else Member()

    def taste(self, ask: Ask, model: DotScorer) -> NDArray:
        return model.user_vectors(ask.queries)

    def influence(self, model: Scorer, own: NDArray, offered: NDArray) -> NDArray:
        return model.influence(own, offered)


class RecentItems(Taste):
    """The sum of a user's unit item vectors, each halving every `half_life` spans before the
    user's last visit.
    """

    kind = "recent_items"

    half_life: Positive

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.is_dated and type(lesson.model) is DotScorer else None

    def taste(self, ask: Ask, model: DotScorer) -> NDArray:
        owned = ask.owned(None)
        fading = halved(from_the_least(owned.items, owned.age), self.half_life)
        return owned.valued(fading) @ model.unit_items


class LastItems(Taste):
    """The sum of a user's unit item vectors, each halving every `half_life` places back."""

    kind = "last_items"

    half_life: Positive

    def fit(self, lesson: Lesson) -> Signal | None:
        return self if lesson.is_ordered and type(lesson.model) is DotScorer else None

    def taste(self, ask: Ask, model: DotScorer) -> NDArray:
        return ask.latest(self.half_life) @ model.unit_items
