"""Tiny inputs for the self-checks, on the CPU.

Each function takes a real call's arguments and keeps their widths and options, which decide the
code that Triton compiles.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf.ops.cuda.pieces import PIECE_LENGTH
from graphcf.ops.pattern import Pattern, Scales, Values

_NODES = 7
_PAIRS = 70
_QUERIES = 70
# Enough for several splits, with a partial tile at the end.
_KEYS = 270


class Example(NamedTuple):
    """`tolerance` is the error allowed, as a share of a result's largest magnitude."""

    arguments: tuple
    tolerance: float = 1e-4


class _Draws:
    """Fixed random numbers that leave torch's global generator alone."""

    def __init__(self) -> None:
        self.generator = torch.Generator().manual_seed(0)

    def floats(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float32)

    def unit_rows(self, count: int, like: Tensor) -> Tensor:
        return F.normalize(self.floats(count, like.shape[1]))

    def nodes(self, count: int, below: int = _NODES) -> Tensor:
        return torch.randint(below, (count,), generator=self.generator, dtype=torch.int32)

    def bipartite(self, items: int) -> Pattern:
        """The first `_NODES` nodes are users. The first of them has every item."""
        cells = self.floats(_NODES, items) > 0
        cells[0] = True
        left, right = cells.nonzero().T
        return Pattern.of(left, right + _NODES, _NODES + items)


def product(
    pattern: Pattern,
    values: Values,
    x: Tensor,
    add: Tensor | None = None,
    scale: float = 1.0,
    wanted: Tensor | None = None,
    nonzero: Tensor | None = None,
) -> Example:
    draw, edges, width = _Draws(), PIECE_LENGTH + 5, x.shape[1]
    # Node 0 is a hub, and the last node has no edges.
    pattern = Pattern.of(torch.zeros(edges), 1 + draw.nodes(edges, _NODES - 2), _NODES)
    x, nodes = draw.floats(_NODES, width), torch.arange(_NODES)
    if add is not None:
        add = draw.floats(_NODES, width)
    if wanted is not None:
        wanted = nodes % 2 == 0
    if nonzero is not None:
        nonzero = nodes % 3 != 1
        x[~nonzero] = 0
    scales = Scales(draw.floats(_NODES), draw.floats(_NODES))
    values = scales if isinstance(values, Scales) else draw.floats(2 * edges)
    return Example((pattern, values, x, add, 0.75, wanted, nonzero))


def edge_dot(x: Tensor, left: Tensor, right: Tensor, y: Tensor | None = None) -> Example:
    draw = _Draws()
    tables = [draw.floats(_NODES, x.shape[1]) for each in (x, y) if each is not None]
    return Example((tables[0], draw.nodes(_PAIRS), draw.nodes(_PAIRS), *tables[1:]))


def scatter(out: Tensor, targets: Tensor, x: Tensor, sources: Tensor, weights: Tensor) -> Example:
    draw = _Draws()
    out, x = draw.floats(_NODES, x.shape[1]), draw.floats(_NODES, x.shape[1])
    return Example((out, draw.nodes(_PAIRS), x, draw.nodes(_PAIRS), draw.floats(_PAIRS)))


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float,
    query_shift: Tensor,
    key_shift: Tensor,
    exact: bool,
) -> Example:
    draw = _Draws()
    queries = draw.unit_rows(_QUERIES, queries)
    keys, values = draw.unit_rows(_KEYS, keys), draw.unit_rows(_KEYS, values)
    arguments = (queries, keys, values, 3.0, draw.floats(_QUERIES), draw.floats(_KEYS), exact)
    return Example(arguments) if exact else Example(arguments, tolerance=3e-2)


def lacking(pattern: Pattern, users: Tensor, places: Tensor) -> Example:
    draw = _Draws()
    return Example((draw.bipartite(_KEYS), draw.nodes(_PAIRS), draw.nodes(_PAIRS, _KEYS)))


def group_bpr(pattern: Pattern, users: Tensor, negatives: Tensor, *_: Tensor) -> Example:
    draw, width = _Draws(), negatives.shape[1]
    users, negatives = torch.arange(6).int(), _NODES + torch.arange(2 * width).flip(0).int()
    groups = draw.bipartite(2 * width + 1), users.view(2, 3), negatives.view(2, width)
    pairs = draw.nodes(_PAIRS, 6), draw.floats(_PAIRS), draw.floats(_PAIRS)
    return Example((*groups, draw.floats(6, width), *pairs))
