"""The truncated SVD and the filters, against dense formulas."""

import numpy as np
import pytest
from helpers import communities
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import chebyshev
from scipy.sparse import block_diag, csr_array

from graphcf.scoring import FilterScorer, Queries
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.spectrum import top_singular


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 90), st.integers(1, 40))
def test_triples_of_any_small_matrix(seed, users, items, rank):
    cells = np.random.default_rng(seed).random((users, items)) < 0.2
    cells[0, 0] = True
    matrix = degree_scaled(csr_array(cells))
    left, values, right = top_singular(matrix, rank)
    exact = np.linalg.svd(matrix.toarray(), compute_uv=False)[:rank]
    assert len(values) >= (exact > 0.01).sum()
    assert values == pytest.approx(exact[: len(values)], abs=2e-3)
    assert left.T @ matrix @ right == pytest.approx(np.diag(values), abs=2e-3)
    assert right.T @ right == pytest.approx(np.eye(len(values)), abs=2e-3)


@pytest.mark.parametrize("shape", [(900, 600), (600, 900)])
@pytest.mark.parametrize("power", [0.25, 0.5])
def test_the_leading_space_of_a_larger_matrix(shape, power):
    matrix = degree_scaled(csr_array(communities(*shape, groups=20)), power)
    _, exact, vectors = np.linalg.svd(matrix.toarray())
    _, values, right = top_singular(matrix, 20)
    assert values == pytest.approx(exact[:20], rel=1e-4)
    assert right @ right.T == pytest.approx(vectors[:20].T @ vectors[:20], abs=1e-4)


def test_a_large_matrix_of_low_rank():
    matrix = degree_scaled(csr_array(block_diag([csr_array(np.ones((100, 70)))] * 3)))
    _, values, right = top_singular(matrix, 8)
    assert values == pytest.approx([1, 1, 1], abs=1e-4)
    assert right.T @ right == pytest.approx(np.eye(3), abs=2e-3)


@given(st.integers(0, 999), st.integers(2, 9), st.floats(0, 1), st.floats(0, 1))
def test_a_filter_of_any_polynomial(seed, terms, b, p):
    rng, r = np.random.default_rng(seed), communities(70, 90, outside=0.05)
    c, v = rng.normal(size=terms), rng.normal(size=(90, 5)).astype(np.float32) / 10
    d, n = r.sum(0), r / np.sqrt(r.sum(1)[:, None] * r.sum(0))
    values, vectors = np.linalg.eigh(np.eye(90) - 2 * n.T @ n)
    polynomial = vectors * chebyshev.chebval(values, c) @ vectors.T
    expected = r * d**-b @ polynomial * d**b + 0.7 * (r * d**-p) @ v @ v.T * d**p
    scorer = FilterScorer(csr_array(r), v, 0.7, c.tolist(), b, p)
    assert scorer.scores(Queries(np.arange(70)), scorer.train) == pytest.approx(expected, abs=1e-3)
