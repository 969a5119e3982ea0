"""Graph filters: a polynomial of the item graph, plus a projection on its leading vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from graphcf.kernels.ranking import top_of_cells
from graphcf.scoring.arrays import Array
from graphcf.scoring.gram import Gram, degree_scaled
from graphcf.scoring.scorers import Queries, Scorer


@dataclass(frozen=True, eq=False)
class FilterScorer(Scorer):
    """x D^-b [sum of c_k T_k(I - 2P)] D^b + weight * x D^-p V V' D^p, for a user's row x.

    P = N'N, where N is R normalised on both sides, and D holds the item degrees. V is the `basis`
    of shape (items, rank), c the two or more `coefficients` of the Chebyshev polynomials T, b the
    `degree_power` and p the `basis_power`. The defaults are GF-CF's, whose polynomial is P.
    """

    kind, portable = "filter", True
    basis: NDArray
    weight: float
    coefficients: Sequence[float] = (0.5, -0.5)
    degree_power: float = 0.0
    basis_power: float = 0.5

    def scores(self, queries: Queries, seen: csr_array) -> Array:
        histories = self.histories(queries)
        users, items = self.train.shape
        arrays = self.arrays
        (inward, outward), scales = self._projection, self._scales
        scores, width = arrays.empty(*histories.shape), arrays.lanes
        # Users are the columns, as many as the sparse kernel takes at once.
        *buffers, panel = (arrays.empty(n, width) for n in (users, items, items, inward.shape[1]))
        for first in range(0, len(scores), width):
            x = histories[first : first + width]
            panel[:] = 0
            panel[:, : x.shape[0]] = arrays.times(x, inward).T
            lanes, chosen = map(arrays.put, x.tocoo().coords)
            cells = chosen, lanes, arrays.put(x.data) / scales[chosen]
            filtered = self._polynomial(cells, *buffers)
            arrays.add_and_turn(filtered, scales, outward, panel, scores[first : first + width])
        self._keep_to_islands(scores, histories)
        return scores

    def strongest(self, histories: csr_array, lists: NDArray) -> NDArray:
        """A listed item's column of the filter is computed once, for all users who get the item."""
        found, (users, places) = np.full(lists.shape, -1), (lists >= 0).nonzero()
        offered, column_of = np.unique(lists[users, places], return_inverse=True)

        def fill(block: slice) -> None:
            columns = self._transposed.scores_of_each(offered[block])
            spots = np.flatnonzero((column_of >= block.start) & (column_of < block.stop))
            own = histories[users[spots]]
            shares = columns[column_of[spots][own.tocoo().row] - block.start, own.indices]
            found[users[spots], places[spots]] = top_of_cells(own, shares, 1).items[:, 0]

        self.arrays.for_users(fill, len(offered), self.train.shape[1])
        return found

    def without_identity(self) -> FilterScorer:
        """The same scores for new items, without the constant that marks a user's own."""
        rest = list(self.coefficients[1:])
        return replace(self, coefficients=[-sum(rest), *rest])

    def _keep_to_islands(self, scores: Array, histories: csr_array) -> None:
        """Zero the items that no path joins to a user's, where the basis has left only noise."""
        islands = self._islands
        if not (remote := np.flatnonzero(islands)).size:
            return
        reached = np.zeros((len(scores), islands.max() + 1), bool)
        users, items = histories.tocoo().coords
        reached[users, islands[items]] = True
        put = self.arrays.put
        scores[:, put(remote)] *= put(reached[:, islands[remote]])
        scores[put(~reached[:, 0])] *= put(islands > 0)

    @cached_property
    def _islands(self) -> NDArray:
        """Each item's connected component. The largest is number 0."""
        (users, items), train = self.train.shape, self.train
        starts = np.pad(train.indptr, (0, items), "edge")
        graph = csr_array((train.data, train.indices + users, starts), (users + items,) * 2)
        labels = connected_components(graph, directed=False)[1][users:]
        return np.where(labels == np.bincount(labels).argmax(), 0, labels + 1)

    def _polynomial(self, x: tuple, half: Array, newer: Array, older: Array) -> Array:
        """Clenshaw's recurrence, y_k = c_k x + 2 (I - 2P) y_k+1 - y_k+2, from the top order down.

        The result is y_0, whose factor is 1 and not 2. The top y is a multiple of x, which has few
        cells, so it never becomes a dense block.
        """
        (items, lanes, values), c = x, list(self.coefficients)
        top = len(c) - 1
        for order in reversed(range(top)):
            twice, share = 2 if order else 1, c[order]
            if order == top - 1:
                self._gram.step(
                    self._gram.half_of_few(x, half), newer, older, -2 * twice * c[top], 0, 0
                )
                share += twice * c[top]
            else:
                is_dense = order < top - 2
                self._gram.step(
                    self._gram.half(newer, half), newer, older, -2 * twice, twice, -is_dense
                )
                share -= 0 if is_dense else c[top]
            older[items, lanes] += float(share) * values
            newer, older = older, newer
        return newer

    @cached_property
    def _transposed(self) -> FilterScorer:
        other = replace(self, degree_power=-self.degree_power, basis_power=-self.basis_power)
        vars(other).update(arrays=self.arrays, _gram=self._gram, _islands=self._islands)
        return other

    @cached_property
    def _gram(self) -> Gram:
        return self.arrays.gram(degree_scaled(self.train), threads=False)

    @cached_property
    def _degrees(self) -> NDArray:
        return np.maximum(self.item_degrees, 1)

    @cached_property
    def _scales(self) -> Array:
        return self.arrays.put(self._degrees**self.degree_power)

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        """weight * D^-p V, and D^p V."""
        basis = np.ascontiguousarray(self.basis, np.float32)
        scales = (self._degrees**self.basis_power)[:, None]
        inward = basis * (np.float32(self.weight) / scales)
        return self.arrays.put(inward), self.arrays.put(basis * scales)
