"""Each op's value and gradient, in each backend, against dense float64 formulas."""

import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from helpers import assert_edge_gradients, assert_group_bpr
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from graphcf import ops
from graphcf.errors import UserError
from graphcf.kernels.lanes import LANES
from graphcf.ops import cpu

NODES = 300
WIDTHS = [1, 7, 16, 64, 96, 100]


@pytest.fixture(autouse=True, params=["reference", "cpu"])
def backend(request, monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", request.param)
    torch.manual_seed(0)
    return request.param


def graph():
    """Node 0 is a hub, and the first and last items have no edge."""
    cells = torch.rand(100, 200) < 0.03
    cells[0], cells[7], cells[:, 0], cells[:, -1] = True, False, False, False
    left, right = cells.nonzero().T
    return ops.Pattern.of(left, right + 100, NODES), torch.rand(len(left)) + 0.1


def dense(pattern, values):
    rows = torch.arange(NODES).repeat_interleave(pattern.starts.diff())
    matrix = torch.zeros(NODES, NODES, dtype=torch.float64)
    return matrix.index_put_((rows, pattern.columns.long()), ops.by_entry(pattern, values).double())


def check(ours, formula, *inputs, tolerance=1e-4):
    singles = [x.clone().requires_grad_() for x in inputs]
    doubles = [x.double().requires_grad_() for x in inputs]
    got, expected = ours(*singles), formula(*doubles)
    upstream = torch.randn_like(got)
    got.backward(upstream)
    expected.backward(upstream.double())
    for a, b in [
        (got, expected),
        *((x.grad, y.grad) for x, y in zip(singles, doubles, strict=True)),
    ]:
        assert (a - b).norm() <= tolerance * b.norm() + 1e-6


@pytest.mark.parametrize("symmetric", [True, False])
def test_normalised(symmetric):
    pattern, weights = graph()
    weights[pattern.left == 3] = 0
    matrix = torch.zeros(NODES, NODES, dtype=torch.float64)
    matrix[pattern.left, pattern.right] = weights.double()
    matrix = matrix + matrix.T
    degrees = matrix.sum(dim=1, keepdim=True)
    expected = (matrix / ((degrees * degrees.T).sqrt() if symmetric else degrees)).nan_to_num()
    adjacency = ops.normalised(pattern, weights, symmetric)
    assert_close(dense(pattern, adjacency.values), expected, rtol=1e-5, atol=1e-7)
    assert_close(dense(pattern, adjacency.transposed), expected.T, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("width", WIDTHS)
def test_spmm(width):
    adjacency = ops.normalised(*graph(), symmetric=False)
    matrix = dense(*adjacency[:2])
    check(lambda x: ops.spmm(adjacency, x), lambda x: matrix @ x, torch.randn(NODES, width))


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("depth", "tap"), [(0, 0), (1, 1), (2, 2), (3, 0), (3, 2), (4, 1)])
def test_propagate(depth, tap, masked):
    adjacency = ops.normalised(*graph(), symmetric=False)
    matrix, rows = dense(*adjacency[:2]), torch.rand(NODES) < (0.2 if masked else 2)

    def formula(x):
        layers = [matrix.matrix_power(power) @ x for power in range(depth + 1)]
        return torch.cat([sum(layers) / len(layers), layers[tap]], dim=1)[rows]

    def ours(x):
        return torch.cat(ops.propagate(adjacency, x, depth, rows if masked else None, tap), 1)[rows]

    check(ours, formula, torch.randn(NODES, 70))


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(("depth", "width"), [(1, 5), (3, 70)])
def test_gradients_reach_edge_weights(symmetric, depth, width):
    assert_edge_gradients("cpu", symmetric, depth, 60, width)


def test_dropout_passes_the_gradient_of_the_entries_that_it_keeps():
    pattern, weights = graph()
    whole = ops.normalised(pattern, weights.requires_grad_(), True)
    dropped = ops.dropout(whole, torch.tensor(0.5))
    (slopes,) = torch.autograd.grad(dropped.values.sum(), whole.values)
    assert torch.equal(slopes, 2.0 * (dropped.values > 0)) and 0 < slopes.mean() < 2


@pytest.mark.parametrize("width", WIDTHS)
def test_edge_dot_and_gather(width):
    left = torch.randint(NODES, (999,))
    right = torch.randint(5, (999,))
    x = torch.randn(NODES, width)
    check(lambda x: ops.edge_dot(x, left, right), lambda x: (x[left] * x[right]).sum(1), x)
    check(lambda x: ops.edge_dot(x, left, left), lambda x: x[left].square().sum(1), x)
    check(lambda x: ops.gather(x, right), lambda x: x[right], x)


@pytest.mark.parametrize(
    ("anchors", "keys", "width"), [(1, 2, 3), (70, 129, 7), (130, 301, 64), (65, 40, 100)]
)
@pytest.mark.parametrize("temperature", [0.2, 0.05, 0.005])
def test_logsumexp_dot(anchors, keys, width, temperature, backend):
    a, c = F.normalize(torch.randn(anchors, width)), F.normalize(torch.randn(keys, width))
    is_rounded = backend == "cpu" and temperature > 0.02
    check(
        lambda a, c: ops.logsumexp_dot(a, c, 1 / temperature),
        lambda a, c: (a @ c.T / temperature).logsumexp(dim=1),
        a,
        c,
        tolerance=2e-2 if is_rounded else 2e-4,
    )


def test_dropout_is_directed_and_its_transpose_matches():
    pattern, weights = graph()
    whole = ops.normalised(pattern, weights, symmetric=False)
    dropped = ops.dropout(whole, torch.tensor(0.25))
    before, after = dense(*whole[:2]), dense(*dropped[:2])
    assert_close(dense(pattern, dropped.transposed), after.T)
    assert_close(after[after > 0], before[after > 0] / 0.75, rtol=1e-6, atol=0)
    kept, exists = after > 0, before > 0
    assert kept[exists].float().mean() == pytest.approx(0.75, abs=0.04)
    assert (kept & kept.T)[exists].float().mean() == pytest.approx(0.75**2, abs=0.06)
    assert not torch.equal(ops.dropout(whole, torch.tensor(0.25)).values, dropped.values)


def test_perturb_adds_uniform_noise_of_one_length_and_the_same_sign():
    x = torch.randn(4000, 33, requires_grad=True)
    moved = ops.perturb(x, 0.3)
    noise = (moved - x).detach() * x.detach().sign() / 0.3
    expected = F.normalize(torch.rand(4000, 33))
    assert_close(noise.norm(dim=1), torch.ones(4000), atol=1e-4, rtol=0)
    levels = torch.linspace(0, 0.95, 20)
    assert_close(
        noise.flatten().quantile(levels), expected.flatten().quantile(levels), atol=3e-3, rtol=0
    )
    assert (noise.T.corrcoef() - torch.eye(33)).abs().max() < 0.1
    moved.sum().backward()
    assert (x.grad == 1).all()


@pytest.mark.parametrize("width", WIDTHS)
def test_nearest(width):
    points, centres = torch.randn(500, width), torch.randn(9, width)
    expected = torch.cdist(points.double(), centres.double()).argmin(dim=1)
    assert torch.equal(ops.nearest(points, centres).long(), expected)


def test_topk_with_ties_and_short_rows():
    @given(st.integers(0, 999), st.integers(1, 150), st.integers(1, 150), st.integers(1, 60))
    def holds(seed, users, items, k):
        torch.manual_seed(seed)
        queries, keys = (torch.randint(-2, 3, (n, 3)).float() for n in (users, items))
        seen = torch.rand(users, items) < 0.3
        starts = F.pad(seen.sum(dim=1).cumsum(dim=0), (1, 0))
        best, _ = ops.topk(queries, keys, starts, seen.nonzero()[:, 1], k)
        for scores, hidden, got in zip(
            (queries @ keys.T).tolist(), seen.tolist(), best.tolist(), strict=True
        ):
            order = sorted((i for i in range(items) if not hidden[i]), key=lambda i: -scores[i])
            assert got == (order + [-1] * k)[:k]

    holds()


def test_an_unknown_backend_is_refused(monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", "fast")
    with pytest.raises(UserError, match="reference, cpu, cuda"):
        ops.nearest(torch.ones(1, 1), torch.ones(1, 1))


def test_a_cpu_without_wide_vectors_or_bfloat16(backend, tmp_path):
    if backend == "reference" or LANES == 16:
        pytest.skip("the other tests cover this path here")
    generic = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-k", "not reference", __file__]
    done = subprocess.run(command, env=os.environ | generic, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("width", WIDTHS[1:])
def test_unit(width):
    check(ops.unit, F.normalize, torch.randn(NODES, width))


@pytest.mark.parametrize(("width", "tap"), [(7, 1), (64, 2), (100, 3)])
def test_large_tables_are_rounded_in_training_alone(width, tap, backend, monkeypatch):
    monkeypatch.setattr(cpu, "_CACHED_CELLS", 0)
    adjacency, x = ops.normalised(*graph(), symmetric=False), torch.randn(NODES, width)
    matrix = dense(*adjacency[:2])

    def formula(x):
        layers = [matrix.matrix_power(power) @ x for power in range(4)]
        return torch.cat([sum(layers) / 4, layers[tap], layers[1]])

    def ours(x):
        return torch.cat([*ops.propagate(adjacency, x, 3, None, tap), ops.spmm(adjacency, x)])

    check(ours, formula, x, tolerance=1e-2 if backend == "cpu" else 1e-4)
    assert_close(ours(x).double(), formula(x.double()), rtol=0, atol=1e-5)
    assert torch.equal(ours(x), ours(x.clone().requires_grad_())) == (
        backend == "reference" or width % 2
    )


def test_lacking_counts_through_the_missing_items():
    @given(st.integers(0, 999), st.integers(2, 40))
    def holds(seed, items):
        torch.manual_seed(seed)
        cells = torch.rand(9, items) < torch.rand(9, 1)
        cells[range(9), torch.randint(items, (9,))] = False
        left, right = cells.nonzero().T
        users = torch.randint(9, (50,))
        places = torch.randint(2**62, (50,)) % (~cells).sum(dim=1)[users]
        got = ops.lacking(ops.Pattern.of(left, right + 9, 9 + items), users, 9 + places) - 9
        for user, place, item in zip(users, places, got.tolist(), strict=True):
            assert item == (~cells[user]).nonzero()[place]

    holds()


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("masked", [False, True])
def test_an_unweighted_graph_keeps_no_values_and_equals_one_of_unit_weights(symmetric, masked):
    pattern, weights = graph()
    lean = ops.normalised(pattern, None, symmetric)
    matrix = dense(*ops.normalised(pattern, torch.ones_like(weights), symmetric)[:2])
    rows = torch.rand(NODES) < (0.2 if masked else 2)
    assert all(len(each) == NODES for each in (*lean.values, *lean.transposed))
    check(
        lambda x: ops.propagate(lean, x, 2, rows if masked else None)[0][rows],
        lambda x: (x + matrix @ x + matrix @ matrix @ x)[rows] / 3,
        torch.randn(NODES, 70),
    )


@pytest.mark.parametrize(("negatives", "scale"), [(1, 1), (7, 0.1), (64, 1), (100, 30)])
def test_group_bpr(negatives, scale):
    assert_group_bpr("cpu", negatives, scale)
