"""What a signal is given: a `Lesson` to fit to, and an `Ask` to score."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.log import GOAL
from graphcf.data.split import Split
from graphcf.scoring.rows import row_numbers
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.visits import Owned, VisitScorer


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


def halved(ages: NDArray, half_life: float) -> NDArray:
    """0.5^(ages / half_life). NumPy has vector code for `exp`, and not for powers."""
    return np.exp(ages * np.float32(-np.log(2) / half_life))


def from_the_least(cells: csr_array, values: NDArray) -> NDArray:
    """Each cell's value, less the least in its row."""
    rows, least = row_numbers(cells), np.full(cells.shape[0], np.inf, values.dtype)
    np.minimum.at(least, rows, values)
    return values - least[rows]


def once[Value](store: dict[Any, Any], key: Hashable, make: Callable[[], Value]) -> Value:
    if key not in store:
        store[key] = make()
    return store[key]
