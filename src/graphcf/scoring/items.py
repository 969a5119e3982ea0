"""Scoring by a weight for each pair of items, as EASE does."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.scoring.arrays import Array
from graphcf.scoring.scorers import Queries, Scorer


@dataclass(frozen=True, eq=False)
class ItemScorer(Scorer):
    """R W, for a dense item-to-item matrix W."""

    kind, portable = "item", True
    weights: NDArray

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        return self.arrays.times(self.histories(queries), self._weights)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        return self.weights[np.ix_(own, offered)]

    @cached_property
    def _weights(self) -> Array:
        return self.arrays.put(self.weights)
