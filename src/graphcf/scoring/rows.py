"""Picking, making and multiplying rows of matrices."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.threads import in_blocks

_PAIRS_PER_BLOCK = 2**12
_EMPTY = csr_array((0, 0))


def rows_of(matrix: csr_array, rows: NDArray) -> csr_array:
    """`matrix[rows]`, with an empty row for each -1."""
    starts, entries = _entries_of(matrix.indptr, rows)
    return as_rows(matrix.data[entries], matrix.indices[entries], starts, matrix.shape[1])


def _entries_of(bounds: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
    firsts, starts = bounds[rows], np.zeros(len(rows) + 1, bounds.dtype)
    sizes = (bounds[rows + 1] - firsts) * (rows >= 0)
    sizes.cumsum(out=starts[1:])
    return starts, np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(sizes)


def as_rows(values: NDArray, columns: NDArray, starts: NDArray, width: int) -> csr_array:
    """A CSR matrix of sound arrays. SciPy's checks would take most of a request's time."""
    matrix, bounds = csr_array.__new__(csr_array), starts.astype(columns.dtype, copy=False)
    own = {"data": values, "indices": columns, "indptr": bounds, "_shape": (len(starts) - 1, width)}
    vars(matrix).update(vars(_EMPTY) | own)
    return matrix


def valued(cells: csr_array, values: NDArray) -> csr_array:
    """The same cells with other values."""
    return as_rows(
        values.astype(np.float32, copy=False), cells.indices, cells.indptr, cells.shape[1]
    )


def row_numbers(matrix: csr_array) -> NDArray:
    """Each entry's row."""
    return np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))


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


def unit_rows(vectors: NDArray) -> NDArray:
    """A row of zeros stays so."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def with_width(cells: csr_array, width: int) -> csr_array:
    """With more columns, which are empty, or without the last ones."""
    if cells.nnz and width < cells.shape[1] and cells.indices.max() >= width:
        return cells[:, :width]
    return as_rows(cells.data, cells.indices, cells.indptr, width)
