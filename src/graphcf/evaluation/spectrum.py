"""The leading singular vectors of a sparse matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds


def top_singular(matrix: csr_array, rank: int) -> tuple[NDArray, NDArray]:
    _, values, right = svds(matrix, rank, rng=0)
    return values, np.ascontiguousarray(right.T)
