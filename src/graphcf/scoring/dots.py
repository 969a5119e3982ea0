"""Scoring by vectors, and estimating the vector of a user with new items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking
from graphcf.scoring.arrays import Array
from graphcf.scoring.rows import inverse_root, row_dots
from graphcf.scoring.scorers import Queries, Scorer, Vectors

_FEW_USERS = 5


@dataclass(frozen=True, eq=False)
class DotScorer(Scorer):
    """The inner product of a user's and an item's vector."""

    kind, portable = "dot", True
    users: NDArray
    items: NDArray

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
        bias = np.zeros(len(self.items), np.float32) if bias is None else bias
        return self.arrays.top_by_product(users, self._keys, bias, seen, k)

    def vectors(self) -> Vectors:
        return Vectors(self.users, self.items)

    def similar(self, items: csr_array, k: int, bias: NDArray) -> Ranking:
        """By cosine, shrunk for a neighbour with few users, whose vector copies one basket's."""
        queries = self.unit_items[items.indices]
        return self.arrays.top_by_product(queries, self._neighbours, bias, items, k)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """Through the map that folds a user in."""
        return self.items[own] @ (self._summary_to_user @ self.items[offered].T)

    @cached_property
    def _neighbours(self) -> Array:
        trust = self.item_degrees / (self.item_degrees + _FEW_USERS)
        return self.arrays.keys(self.unit_items * trust[:, None])

    @cached_property
    def unit_items(self) -> NDArray:
        return self.items / np.maximum(np.linalg.norm(self.items, axis=1, keepdims=True), 1e-12)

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
        summaries = self._summarise(self.train.astype(np.float32)).astype(np.float64)
        gram = summaries.T @ summaries
        gram += np.eye(len(gram)) * (1e-3 * gram.trace() / len(gram) + 1e-12)
        return np.linalg.solve(gram, summaries.T @ self.users).astype(np.float32)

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
