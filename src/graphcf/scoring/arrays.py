"""The few array operations that scorers, filters and the SVD are written in.

These are NumPy and Numba. `ops.arrays` has the same on a torch device.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
lazy from scipy.linalg import lapack

from graphcf.kernels import dense, ranking
from graphcf.kernels.asinh import scaled_asinh
from graphcf.kernels.lanes import LANES
from graphcf.kernels.ranking import Ranking
from graphcf.kernels.threads import in_blocks
from graphcf.scoring.gram import Gram

Array = Any  # NumPy's, or a tensor on the device
_BLOCK = 512


class Arrays:
    """`xp` is the module of functions such as `matmul`. Sparse matrices are always SciPy's."""

    xp: Any = np
    lanes = LANES  # how many users a filter takes as its columns

    def put(self, values: NDArray) -> Array:
        return values

    def get(self, values: Array) -> NDArray:
        return values

    def empty(self, rows: int, width: int) -> Array:
        # Uncompiled, so that NumPy allocates: unlike Numba, it asks for huge pages.
        return dense.aligned.py_func(rows, width)

    def for_users(self, work: Callable[[slice], None], users: int, items: int) -> None:
        """Call `work` on blocks of users whose scores for all items fit in memory."""
        in_blocks(work, users, 128 if items < 2**17 else 32)

    def times(self, matrix: csr_array, x: Array) -> Array:
        return matrix @ x

    def gram(self, matrix: csr_array, threads: bool) -> Gram:
        return Gram(matrix, threads)

    def add_and_turn(
        self, x: Array, scales: Array, matrix: Array, panel: Array, out: Array
    ) -> None:
        """`out = (scales[:, None] * x + matrix @ panel).T`, for the rows that `out` has."""
        dense.add_and_turn(x, scales, matrix, panel, out)

    def scaled_asinh(self, x: Array, scales: Array) -> None:
        """`x = asinh(x / scales)`, with a scale for each row."""
        scaled_asinh(x, scales)

    def inverse(self, matrix: NDArray) -> NDArray | None:
        """Of a symmetric matrix, in its place. None unless it is positive definite."""
        # LAPACK inverts the transposed view in place, and fills only our lower triangle.
        if (
            lapack.spotrf(matrix.T, overwrite_a=True)[1]
            or lapack.spotri(matrix.T, overwrite_c=True)[1]
        ):
            return None
        for rows in (slice(first, first + _BLOCK) for first in range(0, len(matrix), _BLOCK)):
            matrix[rows, rows] += np.tril(matrix[rows, rows], -1).T
            matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T
        return matrix

    def top(self, scores: Array, seen: csr_array, k: int, bias: Array = None) -> Ranking:
        return ranking.top_by_score(scores, seen, k, bias)

    def keys(self, items: NDArray) -> Array:
        """Item vectors as `top_by_product` takes them."""
        return ranking.as_panels(np.require(items, np.float32, ["C", "W"]))

    def top_by_product(
        self, users: NDArray, keys: Array, bias: NDArray, seen: csr_array, k: int
    ) -> Ranking:
        return ranking.top_by_product(users, keys, bias, seen, k)


HOST = Arrays()
