"""Picking, making and multiplying rows of matrices."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.threads import in_blocks

_PAIRS_PER_BLOCK = 2**12


def rows_of(matrix: csr_array, rows: NDArray) -> csr_array:
    """`matrix[rows]`, with an empty row for each -1."""
    found = matrix[rows[rows >= 0]]
    starts = found.indptr[np.concatenate([[0], np.cumsum(rows >= 0)])]
    return csr_array((found.data, found.indices, starts), shape=(len(rows), matrix.shape[1]))


def one_each(items: NDArray, count: int) -> csr_array:
    """A row for each of these items, in which it stands alone."""
    starts = np.arange(len(items) + 1)
    return csr_array((np.ones(len(items), bool), items, starts), (len(items), count))


def row_dots(left: NDArray, right: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """`(left @ right.T)[rows, columns]`, in blocks that stay in the cache."""
    found = np.empty(len(rows), np.result_type(left, right))

    def fill(pairs: slice) -> None:
        found[pairs] = np.vecdot(left[rows[pairs]], right[columns[pairs]])

    in_blocks(fill, len(rows), _PAIRS_PER_BLOCK)
    return found


def inverse_root(degrees: NDArray) -> NDArray[np.float32]:
    return np.maximum(degrees, 1).astype(np.float32) ** -0.5
