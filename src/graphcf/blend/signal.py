"""One term of the blend, and three forms of it that need no work of their own for each item."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.log import GOAL
from graphcf.data.split import Split
from graphcf.kernels.ranking import top_by_score
from graphcf.kernels.tables import cells_at
from graphcf.scoring.arrays import Array, Arrays
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.rows import row_numbers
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
    shared: dict[Any, Any] = field(default_factory=dict)  # for what several signals need

    @property
    def item_ids(self) -> list[str]:
        """Those of the items that can be scored, in their order."""
        return self.fold.item_ids[: self.fold.train.shape[1]]

    @property
    def is_dated(self) -> bool:
        return self.fold.visits is not None and self.fold.visits.ages is not None

    @property
    def is_ordered(self) -> bool:
        return self.fold.visits is not None and self.fold.visits.ticks is not None

    @cached_property
    def past(self) -> VisitScorer:
        visits = self.fold.visits._asdict() if self.fold.visits else {"edges": None, "ages": None}
        return VisitScorer(self.fold.train, **visits)

    def once[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        return once(self.shared, key, make)


@dataclass(frozen=True)
class Ask:
    """Some users to score. `past` has the training pairs and their visits, and `seen` is
    (users, items).
    """

    past: VisitScorer
    model: Scorer
    queries: Queries
    seen: csr_array
    shared: dict[Any, Any] = field(default_factory=dict)

    def once[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        """For what both nominating and scoring need."""
        return once(self.shared, key, make)

    def owned(self, kind: int | None = GOAL) -> Owned:
        kind = (
            GOAL if kind is None and self.past.kinds is None and not self.queries.lately else kind
        )
        return self.once(("owned", kind), lambda: self.past.owned(self.queries, kind))

    def latest(self, half_life: float) -> csr_array:
        """Each user's items, halving every so many places back from their last."""
        owned = self.owned(None)
        places = self.once("places", lambda: from_the_least(owned.items, owned.places()))
        return self.once(half_life, lambda: owned.valued(halved(places, half_life)))

    @cached_property
    def histories(self) -> csr_array:
        return self.past.histories(self.queries)

    @cached_property
    def of_basket(self) -> Ask:
        """The same question for strangers who have only the baskets' items."""
        strangers = Queries(np.full(len(self.queries.users), -1), self.queries.basket)
        return Ask(self.past, self.model, strangers, self.seen)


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


def halved(ages: NDArray, half_life: float) -> NDArray:
    """0.5^(ages / half_life). NumPy has vector code for `exp`, and not for powers."""
    return np.exp(ages * np.float32(-np.log(2) / half_life))


def root(squares: Array) -> Array:
    """As a column to divide by. Scores that are all alike stay as they are."""
    return (squares + (squares <= 1e-30))[:, None] ** 0.5


def per_user(users: NDArray, items: NDArray) -> NDArray[np.int32]:
    """A row of candidates for each user, as kernels take them."""
    return np.require(np.broadcast_to(items, (len(users), items.shape[1])), np.int32, ["C", "W"])


def from_the_least(cells: csr_array, values: NDArray) -> NDArray:
    """Each cell's value, less the least in its row."""
    rows, least = row_numbers(cells), np.full(cells.shape[0], np.inf, values.dtype)
    np.minimum.at(least, rows, values)
    return values - least[rows]


def once[Value](store: dict[Any, Any], key: Hashable, make: Callable[[], Value]) -> Value:
    if key not in store:
        store[key] = make()
    return store[key]
