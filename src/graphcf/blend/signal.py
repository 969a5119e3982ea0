"""One term of the blend, and the three forms that let it be summed without scoring every item."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.split import Split
from graphcf.scoring.arrays import Array, Arrays
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Queries, Scorer, moved
from graphcf.scoring.storable import Storable
from graphcf.scoring.visits import Owned, VisitScorer
from graphcf.settings import Configurable


@dataclass(frozen=True)
class Lesson:
    """What a signal may learn from: the training part of `fold`, and the `model` fitted to it.

    `fitted(ranker)` fits a model that needs no training to the same pairs. It gives None if the
    blend's own model is of that class.
    """

    fold: Split
    model: Scorer
    fitted: Callable[[Any], Scorer | None]

    @property
    def item_ids(self) -> list[str]:
        """Those of the items that can be scored, in their order."""
        return self.fold.item_ids[: self.fold.train.shape[1]]

    @property
    def is_dated(self) -> bool:
        return self.fold.visits is not None and self.fold.visits.ages is not None


@dataclass(frozen=True)
class Ask:
    """Some users to score. `past` has the training pairs and their visits, and `seen` is
    (users, items).
    """

    past: VisitScorer
    model: Scorer
    queries: Queries
    seen: csr_array

    @cached_property
    def owned(self) -> Owned:
        return self.past.owned(self.queries)


class Signal(Storable, Configurable):
    """Annotated attributes are settings. They are saved, with all public ones that `fit` sets.

    `prior` is the weight that the regression starts from.
    """

    section = "members."

    prior: float = 0.0
    never_negative: bool = False  # of its weight

    def start(self, signals: Iterable[Signal]) -> float:
        """The prior, in a blend of these signals."""
        return self.prior

    def cost(self, users: int, items: int, pairs: int) -> str | None:
        """Why the signal is too costly for a log of this size, if it is."""
        return None

    def fit(self, lesson: Lesson) -> Signal | None:
        """The signal that scores, which may be this one. None if the data gives it nothing."""
        return self

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        """For the candidates `items` of the rows `users` of `ask`. The two arrays broadcast."""
        raise NotImplementedError

    def all_scores(self, ask: Ask) -> Array:
        """As (users, items), or in a shape that broadcasts to that."""
        users, items = np.ogrid[: ask.seen.shape[0], : ask.seen.shape[1]]
        return ask.past.arrays.put(np.array(self.scores(ask, users, items), np.float32))

    def influence(self, model: Scorer, own: NDArray, offered: NDArray) -> NDArray | None:
        """How much each own item adds to each offered one, if the signal can tell cheaply."""
        return None

    def on(self, arrays: Arrays) -> Self:
        return self.unchecked(moved(self.state(), arrays))

    def state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def restored(cls, state: dict[str, Any], train: csr_array) -> Self:
        return cls.unchecked(state)


class ByItem(Signal):
    """A score for each item, which is the same for all users who are asked at one moment."""

    def by_item(self, ask: Ask) -> NDArray:
        """As (1, items), or as (users, items) if they are asked at different moments."""
        raise NotImplementedError

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        return np.broadcast_to(self.by_item(ask), ask.seen.shape)[users, items]

    def all_scores(self, ask: Ask) -> Array:
        return ask.past.arrays.put(self.by_item(ask))


class ItemValues(ByItem):
    """A fixed score for each item. A signal that fits to this is served without its own code."""

    kind = "item_values"

    values: Any

    def by_item(self, ask: Ask) -> NDArray:
        return np.asarray(self.values, np.float32)[None]


class ByOwnItem(Signal):
    """A score for each item that a user has, and 0 for the others."""

    def by_own_item(self, owned: Owned) -> NDArray:
        raise NotImplementedError

    def cells(self, ask: Ask) -> csr_array:
        return ask.owned.valued(self.by_own_item(ask.owned))

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        return self.cells(ask)[users, items]

    def all_scores(self, ask: Ask) -> Array:
        return ask.past.arrays.put(self.cells(ask).toarray())


class Taste(Signal):
    """A vector for each user, times the model's item vectors, scaled to a deviation of 1."""

    never_negative = True

    def taste(self, ask: Ask, model: DotScorer) -> NDArray:
        """As (users, d), at any scale."""
        raise NotImplementedError

    def vectors(self, ask: Ask) -> NDArray:
        model: Any = ask.model
        users = self.taste(ask, model)
        return users / root(np.vecdot(users @ model.item_covariance, users))

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        model: Any = ask.model
        return np.vecdot(self.vectors(ask)[users], model.items[items])

    def all_scores(self, ask: Ask) -> Array:
        model: Any = ask.model
        return model.products(self.vectors(ask))


def root(squares: Array) -> Array:
    """As a column to divide by. Scores that are all alike stay as they are."""
    return (squares + (squares <= 1e-30))[:, None] ** 0.5
