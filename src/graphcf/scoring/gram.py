"""N'N for a sparse N, applied to dense columns without being formed."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels import sparse
from graphcf.kernels.threads import in_blocks

_ENTRIES_PER_TASK = 2**17


def degree_scaled(matrix: csr_array, power: float = 0.5, damping: float = 0.0) -> csr_array:
    """D_U^-power R D_I^-power for a binary R, with `damping` added to each degree."""
    degrees = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    by_user, by_item = (np.maximum(d + damping, 1).astype(np.float32) ** -power for d in degrees)
    values = by_user.repeat(degrees[0]) * by_item[matrix.indices]
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


class Gram:
    """P = N'N for N of shape (m, n). With `threads`, each product's rows are shared among them."""

    def __init__(self, matrix: csr_array, threads: bool) -> None:
        self.shape, self.threads = matrix.shape, threads
        self.rows, self.transposed = (
            (each.indptr.astype(np.int32), each.indices.astype(np.int32), each.data)
            for each in (matrix, matrix.T.tocsr())
        )

    def half(self, x: NDArray, out: NDArray) -> NDArray:
        """N x, from (n, d) into `out` of (m, d)."""
        return self._product(self.rows, x, out, out, (1.0, 0.0, 0.0))

    def half_of_few(self, cells: tuple[NDArray, NDArray, NDArray], out: NDArray) -> NDArray:
        """The same for an x of few cells, given by their rows, columns and values."""
        sparse.spread(*self.transposed, cells, out)
        return out

    def step(
        self, half: NDArray, x: NDArray, out: NDArray, a: float, b: float, c: float
    ) -> NDArray:
        """out = a P x + b x + c out, given N x: a step of any three-term recurrence."""
        return self._product(self.transposed, half, x, out, (float(a), float(b), float(c)))

    def _product(
        self, matrix: tuple, x: NDArray, current: NDArray, out: NDArray, factors: tuple
    ) -> NDArray:
        starts, indices, values = matrix

        def fill(rows: slice) -> None:
            sparse.recur(
                starts[rows.start :], indices, values, x, current[rows], out[rows], factors
            )

        tasks = 1 + len(values) // _ENTRIES_PER_TASK if self.threads else 1
        in_blocks(fill, len(out), -(-len(out) // tasks))
        return out
