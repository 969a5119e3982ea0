"""Kernels over a list of pairs of rows, which never copy the rows out."""

import triton
import triton.language as tl
from torch import Tensor

from graphcf.ops.cuda import examples
from graphcf.ops.cuda.checks import checked
from graphcf.ops.cuda.tiles import lanes_for, load_rows, locate, span

# Small, so that one batch of pairs already gives every multiprocessor a program.
_TILE_CELLS = 1024


@checked(examples.edge_dot)
def edge_dot(x: Tensor, left: Tensor, right: Tensor, y: Tensor | None = None) -> Tensor:
    out = x.new_empty(len(left))
    _launch(_edge_dot, len(left), x, left, x if y is None else y, right, out)
    return out


@checked(examples.scatter)
def scatter(out: Tensor, targets: Tensor, x: Tensor, sources: Tensor, weights: Tensor) -> None:
    _launch(_scatter, len(targets), x, sources, weights, targets, out)


def _launch(kernel: triton.JITFunction, count: int, x: Tensor, *tensors: Tensor) -> None:
    lanes = lanes_for(x.shape[1])
    edges = _TILE_CELLS // lanes
    kernel[(triton.cdiv(count, edges),)](count, x, *tensors, x.shape[1], lanes, edges)


@triton.jit(do_not_specialize=["count"])
def _edge_dot(
    count: tl.tensor,
    x: tl.tensor,
    left: tl.tensor,
    y: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    edges = span(tl.program_id(0), EDGES)
    live = edges < count
    left_rows = tl.load(left + edges, live, other=0)
    right_rows = tl.load(right + edges, live, other=0)
    products = tl.zeros((EDGES, LANES), tl.float32)
    for first in range(0, WIDTH, LANES):
        lanes = first + tl.arange(0, LANES)
        left_tile = load_rows(x, left_rows, live, lanes, WIDTH)
        products += left_tile * load_rows(y, right_rows, live, lanes, WIDTH)
    tl.store(out + edges, tl.sum(products, axis=1), live)


@triton.jit(do_not_specialize=["count"])
def _scatter(
    count: tl.tensor,
    x: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    targets: tl.tensor,
    out: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    edges = span(tl.program_id(0), EDGES)
    live = edges < count
    source_rows = tl.load(sources + edges, live, other=0)
    target_rows = tl.load(targets + edges, live, other=0)
    factors = tl.load(weights + edges, live, other=0.0)[:, None]
    for first in range(0, WIDTH, LANES):
        lanes = first + tl.arange(0, LANES)
        tile = factors * load_rows(x, source_rows, live, lanes, WIDTH)
        pointers, mask = locate(out, target_rows, live, lanes, WIDTH)
        # Nothing reads the sums before the kernel ends, so the additions need no ordering.
        tl.atomic_add(pointers, tile, mask, sem="relaxed")
