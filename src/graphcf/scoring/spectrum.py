"""The leading singular values and vectors of a sparse matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds


def top_singular(matrix: csr_array, rank: int) -> tuple[NDArray, NDArray, NDArray]:
    """U, s and V, with a column for each of at most `rank` values, largest first."""
    if min(matrix.shape) <= 2 * rank + 1:
        # ARPACK needs room for twice the rank.
        left, values, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        left, values, right = svds(matrix, rank, rng=0)
    best = np.argsort(-values)[:rank]
    return np.ascontiguousarray(left[:, best]), values[best], np.ascontiguousarray(right[best].T)
