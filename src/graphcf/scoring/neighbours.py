"""Tables of each item's strongest links to other items, and scoring by one: ItemKNN."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, get_index_dtype

from graphcf.kernels.tables import Rows, top_of_product
from graphcf.scoring.rows import one_each, row_numbers, valued
from graphcf.scoring.scorers import Queries, Scorer

# A row of n items makes n^2 links, so a longer one enters with a sample of this many.
_MOST_IN_A_ROW = 200


@dataclass(frozen=True, eq=False)
class NeighbourScorer(Scorer):
    """R T, for a sparse item-to-item table T."""

    kind = "neighbours"
    table: csr_array

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        return (self.histories(queries) @ self.table).toarray()

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        return self.table[own][:, offered].toarray()


def strongest_links(left: csr_array, right: Rows, size: int) -> csr_array:
    """The `size` largest cells in each row of an items x items product, less its diagonal."""
    items = left.shape[0]
    found = top_of_product(left, right, min(size, items), one_each(np.arange(items), items))
    is_link = found.items >= 0
    starts = np.append(0, np.count_nonzero(is_link, axis=1).cumsum())
    starts = starts.astype(get_index_dtype(maxval=starts[-1]))  # or the columns would widen too
    return csr_array((found.scores[is_link], found.items[is_link], starts), (items, items))


def co_occurrences(
    rows: csr_array,
    size: int,
    powers: tuple[float, float],
    shrinkage: float = 0.0,
    weights: NDArray | None = None,
) -> csr_array:
    """T[i, j] = d_i^-a (d_j + shrinkage)^-b x the sum of weight / length over the rows with both.

    (a, b) are the `powers`, and d is an item's sum of the rows' weights, plus 1.
    """
    lengths = np.diff(rows.indptr).clip(1)
    weights = np.ones(len(lengths), np.float32) if weights is None else weights.astype(np.float32)
    degrees = weights @ valued(rows, np.ones(rows.nnz, np.float32)) + 1
    if lengths.max(initial=0) > _MOST_IN_A_ROW:
        chances = (_MOST_IN_A_ROW / lengths).astype(np.float32)[row_numbers(rows)]
        is_kept = np.random.default_rng(0).random(rows.nnz, np.float32) < chances
        rows = csr_array((is_kept, rows.indices, rows.indptr), rows.shape, copy=True)
        rows.eliminate_zeros()
    shares = weights / lengths.clip(max=_MOST_IN_A_ROW).astype(np.float32)
    by_item = rows.T.tocsr()
    left = valued(by_item, shares[by_item.indices])
    right = valued(rows, ((degrees + shrinkage) ** -powers[1])[rows.indices])
    table = strongest_links(left, Rows.of(right), size)
    table.data *= (degrees ** -powers[0]).repeat(np.diff(table.indptr))
    return table
