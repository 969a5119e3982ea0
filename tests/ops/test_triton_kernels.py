"""The Triton kernels against the reference, on a GPU or else in Triton's interpreter.

Triton reads TRITON_INTERPRET on import, so `test_triton.py` runs this file in a process of its own.
"""

import os

import pytest
import torch
import torch.nn.functional as F

pytest.importorskip("triton")

from helpers import assert_edge_gradients, assert_group_bpr

from graphcf import ops
from graphcf.errors import UserError
from graphcf.ops import cuda, reference
from graphcf.ops.cuda import attention, examples, sparse
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.pieces import PIECE_LENGTH
from graphcf.ops.pattern import Scales

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
if not INTERPRETED:
    no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
    pytestmark = [pytest.mark.gpu, no_gpu]

NODES = 12


@pytest.fixture(autouse=True)
def seeded_on_device():
    with torch.random.fork_rng(), torch.device(DEVICE):
        torch.manual_seed(0)
        yield


def nodes(count, low=0, high=NODES):
    return torch.randint(low, high, (count,), dtype=torch.int32)


def unit_rows(count, width):
    return F.normalize(torch.randn(count, width))


def graph(degrees):
    """Nodes 1, 2, ... have these degrees, the first and last none, and the values no symmetry."""
    left = 1 + torch.repeat_interleave(torch.tensor(degrees))
    pattern = ops.Pattern.of(left, nodes(len(left), len(degrees) + 1, NODES - 1), NODES)
    weights = torch.rand(len(left)) + 0.5
    return ops.Adjacency(pattern, *reference.normalise(pattern, weights, symmetric=False))


def assert_matches(actual, expected, tolerance=1e-5):
    if isinstance(expected, torch.Tensor):
        actual, expected = [actual], [expected]
    for got, wanted in zip(actual, expected, strict=True):
        largest = float(wanted.detach().abs().max()) if wanted.numel() else 0
        torch.testing.assert_close(got, wanted, rtol=0, atol=tolerance * largest)


def compare(name, *arguments, tolerance=1e-5):
    actual, expected = (getattr(backend, name)(*arguments) for backend in (cuda, reference))
    assert_matches(actual, expected, tolerance)


def compare_scatter(out, *arguments):
    expected = out.clone()
    reference.scatter(expected, *arguments)
    cuda.scatter(out, *arguments)
    assert_matches(out, expected)


@pytest.mark.parametrize(
    ("width", "options"),
    [
        (1, ""),
        (7, "add wanted"),
        (7, "wanted"),
        (64, "add nonzero"),
        (130, "add"),
        (64, "add wanted nonzero scales"),
    ],
)
def test_product(width, options):
    pattern, values, _ = graph([3 * PIECE_LENGTH + 1, PIECE_LENGTH + 2, 1])
    x, every = torch.randn(NODES, width), torch.arange(NODES)
    values = Scales(*torch.randn(2, NODES)) if "scales" in options else values
    add = torch.randn_like(x) if "add" in options else None
    wanted = every % 2 == 1 if "wanted" in options else None
    nonzero = every % 3 == 1 if "nonzero" in options else None
    if nonzero is not None:
        x[~nonzero] = 0
    compare("product", pattern, values, x, add, 0.3, wanted, nonzero)


def test_product_with_more_pieces_in_a_row_than_one_tile_joins():
    pattern, values, _ = graph([33 * PIECE_LENGTH])
    compare("product", pattern, values, torch.randn(NODES, 1))


@pytest.mark.parametrize("width", [1, 7, 64, 1024])
def test_edge_dot_and_scatter(width):
    x, left, right = torch.randn(NODES, width), nodes(67), nodes(67)
    compare("edge_dot", x, left, right)
    compare_scatter(torch.randn(5, width), left % 5, x, right, torch.randn(67))


@pytest.mark.parametrize(
    ("queries", "keys", "width", "value_width", "exact"),
    [
        (1, 1, 1, 1, False),
        (65, 600, 7, 7, False),
        (5, 70, 300, 130, False),
        (33, 300, 7, 7, True),
        (5, 40, 65, 3, True),
    ],
)
def test_attend(queries, keys, width, value_width, exact):
    matrices = unit_rows(queries, width), unit_rows(keys, width), torch.randn(keys, value_width)
    shifts = torch.randn(queries), torch.randn(keys)
    compare("attend", *matrices, 5.0, *shifts, exact, tolerance=1e-5 if exact else 2e-2)


@pytest.mark.parametrize(("queries", "keys"), [(0, 3), (3, 0)])
def test_attend_to_nothing(queries, keys):
    matrices = unit_rows(queries, 7), unit_rows(keys, 7), unit_rows(keys, 7)
    compare("attend", *matrices, 5.0, torch.zeros(queries), torch.zeros(keys), False)


def test_no_edges():
    x, none, weights = torch.randn(NODES, 7), nodes(0), torch.zeros(0)
    compare("product", ops.Pattern.of(none, none, NODES), weights, x, x, 2, x[:, 0] > 0, None)
    assert cuda.product(ops.Pattern.of(none, none, 0), weights, x[:0, :1]).shape == (0, 1)
    compare("edge_dot", x, none, none)
    compare_scatter(torch.randn_like(x), none, x, none, weights)


def test_rows_beyond_two_billion_cells():
    first = 2**31 // 64
    try:
        # On a CPU, pages that are never touched take no memory.
        x = torch.empty(first + NODES, 64)
    except RuntimeError:
        pytest.skip("needs 8 GiB of address space")
    tail = x[first:].normal_()
    left, right, weights = nodes(9), nodes(9), torch.randn(9)
    dots = cuda.edge_dot(x, first + left, first + right)
    assert_matches(dots, reference.edge_dot(tail, left, right))

    expected, source = tail.clone(), torch.randn(NODES, 64)
    reference.scatter(expected, left, source, right, weights)
    cuda.scatter(x, first + left, source, right, weights)
    assert_matches(tail, expected)

    pattern, values, _ = graph([5, 3])
    expected = reference.product(pattern, values, tail)
    pattern.columns += first
    assert_matches(cuda.product(pattern, values, x), expected)


def propagated(x, adjacency, rows):
    wanted = torch.zeros(NODES, dtype=torch.bool).index_fill_(0, rows.long(), True)
    layers = ops.propagate(adjacency, x, depth=2, rows=wanted, tap=1)
    return ops.gather(torch.cat(layers), torch.cat([rows, NODES + rows]))


def contrasted(scale):
    return lambda x, _, rows: ops.logsumexp_dot(F.normalize(x[:5] + 1), F.normalize(x), scale)


FUNCTIONS = {
    "spmm": (lambda x, adjacency, _: ops.spmm(adjacency, x), 1e-5),
    "propagate": (propagated, 1e-5),
    "edge_dot": (lambda x, _, rows: ops.edge_dot(x, rows, rows.flip(0)), 1e-5),
    "logsumexp_dot": (contrasted(5), 3e-2),
    "logsumexp_dot at a low temperature": (contrasted(200), 1e-3),
}


def value_and_gradient(function, x, *arguments):
    x = x.detach().requires_grad_()
    value = function(x, *arguments)
    upstream = torch.arange(value.numel()).cos().view_as(value)
    return value.detach(), torch.autograd.grad(value, x, upstream)[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_value_and_gradient(name, monkeypatch):
    function, tolerance = FUNCTIONS[name]
    arguments, results = (torch.randn(NODES, 7), graph([9, 4, 2]), nodes(6)), []
    for backend in ("cuda", "reference"):
        monkeypatch.setenv("GRAPHCF_OPS", backend)
        results.append(value_and_gradient(function, *arguments))
    assert_matches(*results, tolerance)


@pytest.mark.skipif(INTERPRETED, reason="needs a CUDA device")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_captured_graph_follows_its_inputs(name, monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", "cuda")
    x, rows = torch.randn(NODES, 64), nodes(6)
    arguments = FUNCTIONS[name][0], x, graph([3 * PIECE_LENGTH, 4]), rows
    value_and_gradient(*arguments)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        replayed = value_and_gradient(*arguments)
    x.normal_()
    rows.copy_(nodes(6))
    captured.replay()
    assert_matches(replayed, value_and_gradient(*arguments))


def test_the_self_check_catches_hubs_that_are_not_joined(monkeypatch):
    monkeypatch.setattr(sparse._join_hubs, "run", lambda *args, **kwargs: None)
    unchecked = checked(examples.product)(cuda.product.__wrapped__)
    pattern, values, _ = graph([2])
    with pytest.raises(UserError, match=r"'product' differs.*GRAPHCF_OPS=reference"):
        unchecked(pattern, values, torch.randn(NODES, 5))


def test_the_self_check_catches_attention_that_loses_its_last_keys(monkeypatch):
    run = attention._attend.run

    def whole_tiles_only(*args, **kwargs):
        *head, key_count, split_size = args
        run(*head, key_count - key_count % kwargs["TILE"], split_size, **kwargs)

    monkeypatch.setattr(attention._attend, "run", whole_tiles_only)
    unchecked = checked(examples.attend)(cuda.attend.__wrapped__)
    x, shift = unit_rows(3, 64), torch.zeros(3)
    with pytest.raises(UserError, match="'attend' differs"):
        unchecked(x, x, x, 1.0, shift, shift, False)


@pytest.mark.parametrize("symmetric", [True, False])
def test_gradients_reach_edge_weights(symmetric, monkeypatch):
    monkeypatch.setenv("GRAPHCF_OPS", "cuda")
    assert_edge_gradients(DEVICE, symmetric, depth=2)


@pytest.mark.parametrize(("negatives", "scale"), [(1, 1), (64, 0.1), (130, 30)])
def test_group_bpr(negatives, scale, monkeypatch, caplog):
    monkeypatch.setenv("GRAPHCF_OPS", "cuda")
    assert_group_bpr(DEVICE, negatives, scale)
    assert not caplog.text


def test_lacking(caplog):
    left, right = (torch.rand(9, 300) < torch.rand(9, 1)).nonzero().T
    compare("lacking", ops.Pattern.of(left, 9 + right, 309), nodes(200, 0, 9), nodes(200, 0, 99))
    assert not caplog.text
