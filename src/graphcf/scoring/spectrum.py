"""A truncated SVD of a sparse matrix, by subspace iteration with Chebyshev polynomials."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.scoring.arrays import HOST, Array, Arrays
from graphcf.scoring.gram import Gram

# float32 loses the weaker directions if one round makes the strongest gain much more than this.
_MOST_GAIN = 1e5
_MOST_DEGREE = 6
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue


class Singular(NamedTuple):
    """U (m, r), s (r,) and V (n, r), largest first."""

    left: NDArray
    values: NDArray
    right: NDArray


def top_singular(
    matrix: csr_array, rank: int, rounds: int = 4, seed: int = 0, arrays: Arrays = HOST
) -> Singular:
    """At most `rank` singular triples of a float32 matrix, without those whose value is zero.

    Each round multiplies a few more than `rank` columns by a polynomial of N'N that is small up to
    the least eigenvalue found so far and steep beyond it. A small matrix is solved exactly.
    """
    if matrix.shape[0] < matrix.shape[1]:
        right, values, left = top_singular(matrix.T.tocsr(), rank, rounds, seed, arrays)
        return Singular(left, values, right)
    gram = arrays.gram(matrix, True)
    rows, size = matrix.shape
    width = _with_spares(rank)
    if size <= 2 * width:
        width, rounds = size, 0
    xp, (x, spare, half) = arrays.xp, (arrays.empty(n, width) for n in (size, size, rows))

    def ritz() -> tuple[NDArray, Array]:
        squares = (arrays.get(each.T @ each) for each in (x, gram.half(x, half)))
        values, rotation = _ritz(*squares)
        return values, arrays.put(rotation)

    if rounds:
        spare[:] = arrays.put(np.random.default_rng(seed).random((size, width), np.float32))
        spare -= 0.5
        gram.step(gram.half(spare, half), spare, x, 1, 0, 0)
    else:
        x[:] = arrays.put(np.eye(size))
    values, rotation = ritz()
    for _ in range(rounds):
        x, spare = xp.matmul(x, rotation, out=spare), x
        x, spare = _amplify(gram, x, spare, half, values)
        values, rotation = ritz()
    # A vector's sign is free. Fixing it keeps rounding from flipping it.
    rotation[:, (x[:256] @ rotation).sum(axis=0) < 0] *= -1
    vectors = arrays.get(xp.matmul(x, rotation, out=spare))
    # Past the matrix's rank, only rounding errors are left: values without a vector.
    is_real = (np.einsum("ij,ij->j", vectors, vectors) > 0.5) & (values > _NEGLIGIBLE * values[0])
    kept = np.flatnonzero(is_real)[:rank]
    values = np.sqrt(values[kept])
    left = arrays.get(half @ arrays.put(arrays.get(rotation)[:, kept] / values))
    return Singular(left, values, vectors.take(kept, axis=1))


def _with_spares(rank: int) -> int:
    """A quarter more, in whole cache lines."""
    return 16 * -(-5 * rank // 64)


def _ritz(overlap: NDArray, projected: NDArray) -> tuple[NDArray, NDArray]:
    """From x'x and x'Px: the best eigenvalues in x's span, and W for their unit vectors x W."""
    overlap, projected = overlap.astype(np.float64), projected.astype(np.float64)
    scales = np.maximum(overlap.diagonal(), 1e-30) ** -0.5
    lengths, axes = np.linalg.eigh(overlap * scales * scales[:, None])
    whitening = scales[:, None] * axes / np.sqrt(np.maximum(lengths, _NEGLIGIBLE * lengths[-1]))
    values, vectors = np.linalg.eigh(whitening.T @ projected @ whitening)
    return values[::-1].astype(np.float32), (whitening @ vectors[:, ::-1]).astype(np.float32)


def _amplify(
    gram: Gram, x: Array, spare: Array, half: Array, values: NDArray
) -> tuple[Array, Array]:
    """T_k(2 P / cut - I) x, in one of the two buffers, and then the other."""
    cut = max(values[-1], 1e-3 * values[0])
    gain = np.arccosh(2.5 * values[0] / cut - 1)
    for order in range(int(np.clip(np.arccosh(_MOST_GAIN) / gain, 1, _MOST_DEGREE))):
        factors = (4 / cut, -2, -1) if order else (2 / cut, -1, 0)
        x, spare = gram.step(gram.half(x, half), x, spare, *factors), x
    return x, spare
