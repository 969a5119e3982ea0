"""How well the rest of the data predicts each interaction."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.scoring.arrays import HOST, Arrays
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.rows import inverse_root, row_dots
from graphcf.scoring.spectrum import top_singular

_RANK = 64


def held_out_scores(matrix: csr_array, arrays: Arrays = HOST) -> NDArray:
    """For each pair in CSR order, a low-rank estimate of its cell that leaves the pair itself out.

    With X = D_U^-1/4 R D_I^-1/4 = U s V' and shrinkage f = 1 - (s_last / s)^2, the estimate is
    U f s V'. It owes h_u + h_i - h_u h_i of its own cell to itself, where h is a row's leverage
    under f. That part is taken out and the rest rescaled, as in leave-one-out ridge regression.
    """
    by_user, by_item = (inverse_root(matrix.sum(axis=axis)) ** 0.5 for axis in (1, 0))
    rank = min(_RANK, 2 + min(matrix.shape) // 10)
    left, values, right = top_singular(degree_scaled(matrix, 0.25), rank, arrays=arrays)
    shrinkage = 1 - (values[-1] / np.maximum(values, 1e-9)) ** 2
    user_rest, item_rest = 1 - left**2 @ shrinkage, 1 - right**2 @ shrinkage
    left, right = left * values * shrinkage / by_user[:, None], right / by_item[:, None]
    users, items = matrix.tocoo().coords
    estimates = row_dots(left, right, users, items)
    rest = user_rest[users] * item_rest[items]
    return (estimates - (1 - rest)) / np.maximum(rest, 0.05)


def held_out_reliability(matrix: csr_array, arrays: Arrays = HOST) -> NDArray[np.float32]:
    """For each pair, the share of pairs that are predicted no better."""
    scores = held_out_scores(matrix, arrays)
    _, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return (counts.cumsum()[level] / matrix.nnz).astype(np.float32)
