"""One term of the blend, and three forms of it that need no work of their own for each item."""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.inputs import Ask, Lesson
from graphcf.data.log import GOAL
from graphcf.kernels.ranking import top_by_score
from graphcf.kernels.tables import cells_at
from graphcf.scoring.arrays import Array, Arrays
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Scorer, moved
from graphcf.scoring.storable import Storable
from graphcf.scoring.visits import Owned
from graphcf.settings import Configurable


class Signal(Storable, Configurable):
    """Annotated attributes are settings. They are saved, with all public ones that `fit` sets.

    `prior` is the weight that the regression starts from. With a `basket_prior`, the signal also
    scores a basket as if it were a stranger's history, under a weight of its own.
    """

    section = "members."

    prior: float = 0.0
    basket_prior: float | None = None
    never_negative: bool = False  # of its weight

    keeps_its_prior: ClassVar[bool] = False  # whether the regression leaves its weight alone
    is_personal: ClassVar[bool] = True  # whether it needs to know the user
    is_for_repeats: ClassVar[bool] = False  # whether it scores only the items that a user has
    is_for_baskets: ClassVar[bool] = False  # whether it scores only baskets

    def start(self, signals: Iterable[Signal]) -> float:
        """The prior, in a blend of these signals."""
        return self.prior

    def cost(self, users: int, items: int, pairs: int) -> str | None:
        """Why the signal is too costly for a log of this size, if it is."""
        return None

    def fit(self, lesson: Lesson) -> Signal | dict[str, Signal] | None:
        """The signal that scores, which may be this one, or several by name. None if the data gives
        it nothing.
        """
        return self

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        """For each user's candidates. `users` is a column of all the rows of `ask`, and `items`
        has a row for each, or one row for all.
        """
        raise NotImplementedError

    def nominees(self, ask: Ask, count: int, bias: NDArray | None) -> NDArray | None:
        """Each user's best few unseen items by this signal, which join their candidates.

        `bias` is to be added to the scores, and is minus infinity for a barred item.
        """
        scores = np.broadcast_to(ask.past.arrays.get(self.all_scores(ask)), ask.seen.shape)
        return top_by_score(scores, ask.seen, count, bias).items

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

    is_personal = False

    def by_item(self, ask: Ask) -> NDArray:
        """As (1, items), or as (users, items) if they are asked at different moments."""
        raise NotImplementedError

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        values = self.by_item(ask)
        return values[0].take(items) if len(values) == 1 else values[users, items]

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

    event = GOAL  # no setting: the kind of event that it counts

    def by_own_item(self, owned: Owned) -> NDArray:
        raise NotImplementedError

    def cells(self, ask: Ask) -> csr_array:
        owned = ask.owned(self.event)
        return owned.valued(self.by_own_item(owned) * (owned.visits > 0))

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        return cells_at(self.cells(ask), per_user(users, items))

    def all_scores(self, ask: Ask) -> Array:
        return ask.past.arrays.put(self.cells(ask).toarray())


class Taste(Signal):
    """A vector for each user, times the model's item vectors, scaled to a deviation of 1."""

    never_negative = True

    def taste(self, ask: Ask, model: DotScorer) -> NDArray:
        """As (users, d), at any scale."""
        raise NotImplementedError

    def vectors(self, ask: Ask) -> NDArray:
        def scaled(model: Any = ask.model) -> NDArray:
            users = self.taste(ask, model).astype(np.float32, copy=False)
            return users / root(np.vecdot(users @ model.item_covariance, users))

        return ask.once(self, scaled)


def root(squares: Array) -> Array:
    """As a column to divide by. Scores that are all alike stay as they are."""
    return (squares + (squares <= 1e-30))[:, None] ** 0.5


def per_user(users: NDArray, items: NDArray) -> NDArray[np.int32]:
    """A row of candidates for each user, as kernels take them."""
    return np.require(np.broadcast_to(items, (len(users), items.shape[1])), np.int32, ["C", "W"])
