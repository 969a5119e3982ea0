"""What every model ends as: plain arrays that score items. Evaluation and serving both use them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking, top_of_cells
from graphcf.scoring.arrays import HOST, Arrays
from graphcf.scoring.rows import one_each, rows_of, valued
from graphcf.scoring.storable import Storable

_NO_EVIDENCE = 1e-25  # Adding this changes no float32 score but 0.


class Queries(NamedTuple):
    """Trained users by row, or -1 for new ones, and the items `added` to each since training.

    With `moments`, each is asked as of that many spans before the end of training. `lately` has
    the new events by their kind, numbered from 1 in their order; without it, `added` are goals of
    one moment. A `basket` is what each has in hand. `repeats` says that own items may be offered.
    """

    users: NDArray
    added: csr_array | None = None
    moments: NDArray | None = None
    lately: dict[int, csr_array] | None = None
    basket: csr_array | None = None
    repeats: bool | None = None

    def block(self, rows: slice | NDArray) -> Queries:
        names = (name for name in ("added", "moments", "basket") if getattr(self, name) is not None)
        parts = {name: getattr(self, name)[rows] for name in names}
        lately = self.lately and {kind: cells[rows] for kind, cells in self.lately.items()}
        return self._replace(users=self.users[rows], lately=lately, **parts)


class Vectors(NamedTuple):
    """(users, d) and (items, d). Their inner products are the scores, less what is `left_out`."""

    users: NDArray
    items: NDArray
    left_out: tuple[str, ...] = ()


def moved(state: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The same state, whose scorers compute with these arrays."""

    def move(value: Any) -> Any:
        if isinstance(value, dict):
            return moved(value, arrays)
        return value.on(arrays) if hasattr(value, "on") else value

    return {name: move(value) for name, value in state.items()}


def _without_tie_breaks(ranking: Ranking) -> Ranking:
    ranking.scores[(ranking.scores > 0) & (ranking.scores <= _NO_EVIDENCE)] = 0
    return ranking


@dataclass(frozen=True, eq=False)
class Scorer(Storable):
    """Its fields are all that gets saved, and a subclass is a dataclass too.

    The columns of `train` are its catalogue, which may hold items that have no training pair.
    """

    arrays: ClassVar[Arrays] = HOST  # A copy from `on` has its own.
    portable: ClassVar[bool] = False  # whether the class is written in terms of `arrays`
    train: csr_array

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.portable = vars(cls).get("portable", False)

    def state(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)[1:]}

    @classmethod
    def restored(cls, state: dict[str, Any], train: csr_array) -> Self:
        return cls(train, **state)

    def on(self, arrays: Arrays) -> Self:
        """A copy that computes with these arrays, if its class can."""
        if arrays is self.arrays or not self.portable:
            return self
        copy = replace(self, **moved(self.state(), arrays))
        vars(copy)["arrays"] = arrays
        return copy

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        """As (users, items), for a small block of users. `seen` has the same shape."""
        raise NotImplementedError

    def pair_scores(self, queries: Queries, seen: csr_array, pairs: csr_array) -> NDArray:
        """The scores of just these cells of (users, items), in CSR order."""
        found = np.empty(pairs.nnz, np.float32)

        def fill(rows: slice) -> None:
            first, cells = pairs.indptr[rows.start], pairs[rows].tocoo()
            if cells.nnz:
                scores = self.block_pair_scores(queries.block(rows), seen[rows], cells.coords)
                found[first : first + cells.nnz] = scores

        self.arrays.for_users(fill, *pairs.shape)
        return found

    def block_pair_scores(self, queries: Queries, seen: csr_array, cells: tuple) -> NDArray:
        """The same for a small block of users, with the cells as their rows and columns."""
        return self.arrays.get(self.scores(queries, seen))[cells]

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        """The k best unseen items for each query. A bias of minus infinity bars an item.

        A score of exactly 0 means that there is no evidence, and best-sellers come first there.
        """
        ranking = Ranking.empty(len(queries.users), k)
        bias = self.arrays.put(self._with_tie_breaks(bias))

        def rank_block(rows: slice) -> None:
            known = seen[rows]
            top = self.arrays.top(self.scores(queries.block(rows), known), known, k, bias)
            ranking.items[rows], ranking.scores[rows] = top

        self.arrays.for_users(rank_block, *seen.shape)
        return _without_tie_breaks(ranking)

    def rank_among(
        self, only: csr_array, queries: Queries, seen: csr_array, k: int, bias: NDArray | None
    ) -> Ranking:
        """The same among each query's own candidates, which are the cells of `only`."""
        pairs = only > seen
        scores = self.pair_scores(queries, seen, pairs) + self._with_tie_breaks(bias)[pairs.indices]
        return _without_tie_breaks(top_of_cells(pairs, scores, k))

    def _with_tie_breaks(self, bias: NDArray | None) -> NDArray:
        return self._tie_breaks if bias is None else bias + self._tie_breaks

    @cached_property
    def item_degrees(self) -> NDArray[np.float32]:
        return np.bincount(self.train.indices, minlength=self.train.shape[1]).astype(np.float32)

    @cached_property
    def _tie_breaks(self) -> NDArray:
        return np.float32(_NO_EVIDENCE) * self.item_degrees / (self.item_degrees.max() + 1)

    def vectors(self) -> Vectors | None:
        return None

    def served(self) -> Scorer:
        """A scorer whose lists may miss a few of the exact ones' items, if that saves much time."""
        return self

    def takes_baskets(self) -> bool:
        """Whether it reads a query's `basket`. If not, a basket is more history."""
        return False

    def similar(self, items: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        """For each item, the list of someone who has only that one."""
        alone = one_each(items, self.train.shape[1])
        return self.rank(Queries(np.full(len(items), -1), alone), seen, k, bias)

    def scores_of_each(self, items: NDArray) -> NDArray:
        """For each of a few items, the scores of someone who has only that one."""
        alone = one_each(items, self.train.shape[1])
        return self.scores(Queries(np.full(len(items), -1), alone), alone)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """How much each of a user's own items adds to each offered one, as (own, offered)."""
        found = np.empty((len(own), len(offered)), np.float32)

        def fill(rows: slice) -> None:
            found[rows] = self.scores_of_each(own[rows])[:, offered]

        self.arrays.for_users(fill, len(own), self.train.shape[1])
        return found

    def strongest(self, histories: csr_array, lists: NDArray) -> NDArray:
        """For `lists` of (users, k), the own item of most influence on each place, or -1."""
        found = np.full(lists.shape, -1)
        for row, own in enumerate(np.split(histories.indices, histories.indptr[1:-1])):
            if len(own) and len(offered := lists[row][lists[row] >= 0]):
                found[row, : len(offered)] = own[self.influence(own, offered).argmax(axis=0)]
        return found

    def histories(self, queries: Queries) -> csr_array:
        trained = rows_of(self.train, queries.users)
        both = trained if queries.added is None else trained + queries.added
        return valued(both, np.ones(both.nnz, np.float32))
