"""Scoring by vectors, and estimating the vector of a user with new items."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking, top_of_order
from graphcf.scoring.arrays import Array
from graphcf.scoring.index import Index, sample_of
from graphcf.scoring.rows import inverse_root, one_each, row_dots, unit_rows
from graphcf.scoring.scorers import Queries, Scorer, Vectors

_FEW_USERS, _ENOUGH_USERS = 5, 100_000


@dataclass(frozen=True, eq=False)
class DotScorer(Scorer):
    """The inner product of a user's and an item's vector."""

    kind, portable = "dot", True
    users: NDArray
    items: NDArray
    _index: ClassVar[Index | None] = None  # A copy from `served` has its own.

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        return self.products(self.user_vectors(queries))

    def pair_scores(self, queries: Queries, seen: csr_array, pairs: csr_array) -> NDArray:
        return row_dots(self.user_vectors(queries), self.items, *pairs.tocoo().coords)

    def products(self, users: NDArray) -> Array:
        """From (users, d) to (users, items)."""
        return self.arrays.put(users) @ self._items.T

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        return self.rank_vectors(self.user_vectors(queries), seen, k, bias)

    def rank_vectors(
        self, users: NDArray, seen: csr_array, k: int, bias: NDArray | None
    ) -> Ranking:
        if self.items.shape[1] == 1 and (users == 1).all():
            return same_for_all(self.items[:, 0], self._order, seen, k, bias)
        if self._index:
            return self._index.top(users, seen, k, bias)
        bias = np.zeros(len(self.items), np.float32) if bias is None else bias
        return self.arrays.top_by_product(users, self._keys, bias, seen, k)

    def served(self) -> DotScorer:
        copy, rows = replace(self), sample_of(len(self.users))
        vars(copy)["_index"] = Index(self.items, lambda: (self.users[rows], self.train[rows]))
        return copy

    def vectors(self) -> Vectors:
        return Vectors(self.users, self.items)

    def similar(self, items: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        """By cosine, shrunk for a neighbour with few users, whose vector copies one basket's."""
        return self._neighbours.top(self.unit_items[items], seen, k, bias)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """Through the map that folds a user in."""
        return self.items[own] @ (self._summary_to_user @ self.items[offered].T)

    @cached_property
    def _neighbours(self) -> Index:
        units, rows = self.unit_items, sample_of(len(self.items))
        trust = self.item_degrees / (self.item_degrees + _FEW_USERS)
        return Index(units * trust[:, None], lambda: (units[rows], one_each(rows, len(units))))

    @cached_property
    def _order(self) -> NDArray:
        return best_first(self.items[:, 0])

    @cached_property
    def unit_items(self) -> NDArray:
        return unit_rows(self.items)

    @cached_property
    def item_covariance(self) -> NDArray:
        centred = self.items - self.items.mean(axis=0)
        return centred.T @ centred / len(centred)

    def user_vectors(self, queries: Queries) -> NDArray:
        """A trained vector, moved by as much as the added items move its estimate."""
        vectors = self.users[queries.users] * (queries.users >= 0)[:, None]
        if queries.added is not None and queries.added.nnz:
            now, before = self.histories(queries), self.histories(Queries(queries.users))
            vectors += (self._summarise(now) - self._summarise(before)) @ self._summary_to_user
        return vectors

    def _summarise(self, histories: csr_array) -> NDArray:
        return histories @ self.items * inverse_root(np.diff(histories.indptr))[:, None]

    @cached_property
    def _summary_to_user(self) -> NDArray:
        """The linear map that best gives trained users' vectors from their items' vectors."""
        rows = slice(None, None, 1 + len(self.users) // _ENOUGH_USERS)
        summaries = self._summarise(self.train[rows].astype(np.float32)).astype(np.float64)
        gram = summaries.T @ summaries
        gram += np.eye(len(gram)) * (1e-3 * gram.trace() / len(gram) + 1e-12)
        return np.linalg.solve(gram, summaries.T @ self.users[rows]).astype(np.float32)

    @cached_property
    def _keys(self) -> Array:
        return self.arrays.keys(self.items)

    @cached_property
    def _items(self) -> Array:
        return self.arrays.put(self.items)


def most_popular(train: csr_array) -> DotScorer:
    """Scores each item by its number of users."""
    degrees = np.bincount(train.indices, minlength=train.shape[1]).astype(np.float32)
    return DotScorer(train, np.ones((train.shape[0], 1), np.float32), degrees[:, None])


def best_first(scores: NDArray) -> NDArray[np.int32]:
    return np.argsort(-scores, kind="stable").astype(np.int32)


def same_for_all(
    scores: NDArray, order: NDArray, seen: csr_array, k: int, bias: NDArray | None
) -> Ranking:
    """Rank by one score for each item, whose `best_first` is given. A bias can only bar items."""
    best = top_of_order(order, seen, k, bias)
    return Ranking(best, np.where(best < 0, np.float32(-np.inf), scores[best]))
