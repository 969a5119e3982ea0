"""Signals from the model's vectors."""

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.signal import Ask, Lesson, Signal, Taste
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
        owned = ask.owned
        users, last_visit = owned.items.tocoo().row, np.full(len(ask.queries.users), np.inf)
        np.minimum.at(last_visit, users, owned.age)
        fading = 0.5 ** ((owned.age - last_visit[users]) / self.half_life)
        return owned.valued(fading) @ model.unit_items
