"""The primitives in plain torch. They define what the CPU and CUDA versions must compute.

Matrices are contiguous float32 and indices contiguous int32, except a pattern's int64 `starts`.
Nothing here tracks gradients.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf.ops.pattern import Pattern, Scales, Values

_BLOCK_CELLS = 2**24


def _block_rows(width: int) -> int:
    return max(1, _BLOCK_CELLS // max(1, width))


def product(
    pattern: Pattern,
    values: Values,
    x: Tensor,
    add: Tensor | None = None,
    scale: float = 1.0,
    wanted: Tensor | None = None,
    nonzero: Tensor | None = None,
) -> Tensor:
    """`scale * (P @ x + add)`, with zeros in the rows that are not `wanted`.

    `nonzero` promises that all other rows of x are zero. Both are boolean, by node.
    """
    entries, starts = pattern.columns, pattern.starts[:-1]
    if isinstance(values, Scales):
        out = F.embedding_bag(entries, x * values.by_column[:, None], starts, mode="sum")
        out *= values.by_row[:, None]
    else:
        out = F.embedding_bag(entries, x, starts, mode="sum", per_sample_weights=values)
    if add is not None:
        out += add
    return out.mul_(scale if wanted is None else scale * wanted[:, None])


def edge_dot(x: Tensor, left: Tensor, right: Tensor, y: Tensor | None = None) -> Tensor:
    """`x[left[e]] . y[right[e]]` for each e. By default y is x."""
    size, y = _block_rows(x.shape[1]), x if y is None else y
    blocks = zip(left.split(size), right.split(size), strict=True)
    return torch.cat([(x[a] * y[b]).sum(dim=1) for a, b in blocks])


def scatter(out: Tensor, targets: Tensor, x: Tensor, sources: Tensor, weights: Tensor) -> None:
    """`out[targets[e]] += weights[e] * x[sources[e]]` for each e."""
    size = _block_rows(x.shape[1])
    for a, b, w in zip(targets.split(size), sources.split(size), weights.split(size), strict=True):
        out.index_add_(0, a, w[:, None] * x[b])


def normalise(pattern: Pattern, weights: Tensor, symmetric: bool) -> tuple[Tensor, Tensor]:
    """The values of D^-1/2 W D^-1/2, or else of D^-1 W, and of its transpose, from edge weights."""
    factors = _factors(pattern, weights, symmetric)
    left, right = factors[pattern.left], factors[pattern.right]
    if symmetric:
        left = right = left * right
    by_id = torch.stack([weights * left, weights * right], dim=1).flatten()
    return by_id[pattern.ids], by_id[pattern.ids ^ 1]


def normalise_back(pattern: Pattern, weights: Tensor, symmetric: bool, grad: Tensor) -> Tensor:
    """The gradient of the edge weights, from that of `normalise`'s values.

    A weight scales its own two entries, and through each end's degree d all entries of that end.
    """
    factors = _factors(pattern, weights, symmetric)
    left, right = factors[pattern.left], factors[pattern.right]
    out, back = torch.empty_like(grad).index_copy_(0, pattern.ids.long(), grad).view(-1, 2).T
    if symmetric:
        direct = (out + back) * left * right
        by_degree = _node_sums(pattern, weights * direct, weights * direct) * factors**2 / 2
    else:
        direct = out * left + back * right
        by_degree = _node_sums(pattern, weights * out * left, weights * back * right) * factors
    return direct - by_degree[pattern.left] - by_degree[pattern.right]


def _node_sums(pattern: Pattern, at_left: Tensor, at_right: Tensor) -> Tensor:
    sums = at_left.new_zeros(pattern.nodes)
    return sums.index_add_(0, pattern.left, at_left).index_add_(0, pattern.right, at_right)


def _factors(pattern: Pattern, weights: Tensor, symmetric: bool) -> Tensor:
    degrees = _node_sums(pattern, weights, weights)
    return torch.where(degrees > 0, degrees.pow(-0.5 if symmetric else -1), 0)


def drop(values: Tensor, ids: Tensor, seed: Tensor, share: Tensor) -> Tensor:
    """Zero a `share` of the values, picked by a hash of `id ^ seed`, and scale up the rest."""
    mixed = (ids ^ seed) * 0x2C1B3C6D & 0x7FFFFFFF
    mixed = (mixed ^ mixed >> 15) * 0x297A2D39 & 0x7FFFFFFF
    return values * (mixed >= (share * 2**31).int()) / (1 - share)


def lacking(pattern: Pattern, users: Tensor, places: Tensor) -> Tensor:
    """For each user, the node at this place, from 0, among all nodes that are no neighbour.

    A row's columns must be sorted. `column - k` nodes before its k-th are no neighbours.
    """
    first = pattern.starts[users]
    low, high = torch.zeros_like(first), pattern.starts[users + 1] - first
    for _ in range(pattern.nodes.bit_length()):
        middle = (low + high) // 2
        column = pattern.columns[(first + middle).clamp(max=len(pattern.columns) - 1)]
        is_before = (middle < high) & (column - middle <= places)
        low, high = torch.where(is_before, middle + 1, low), torch.where(is_before, high, middle)
    return (places + low).int()


def group_bpr(
    pattern: Pattern,
    users: Tensor,
    negatives: Tensor,
    scores: Tensor,
    rows: Tensor,
    positives: Tensor,
    weights: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each pair's mean of softplus(score - positive), over the negatives that its user lacks.

    G groups of `users` (G, m) have `scores` (G m, n) for their group's `negatives` (G, n), which
    are all distinct. Pair b has `positives[b]` and the scores of row `rows[b]`. Also returns the
    slopes of `weights @ losses` by the scores and by the positives.
    """
    cells = users[:, :, None].long() * pattern.nodes + negatives[:, None]
    is_open = ~torch.isin(cells, pattern.left.long() * pattern.nodes + pattern.right).flatten(0, 1)
    shares = (is_open.to(scores.dtype) / is_open.sum(dim=1, keepdim=True).clamp(min=1))[rows]
    margins = scores[rows] - positives[:, None]
    slopes = weights[:, None] * shares * margins.sigmoid()
    losses = (shares * F.softplus(margins)).sum(dim=1)
    return losses, torch.zeros_like(scores).index_add_(0, rows, slopes), -slopes.sum(dim=1)


def perturb(x: Tensor, size: float, first: int, width: int) -> Tensor:
    """Move each row by `size` in a random direction that keeps its signs.

    The rows have `width` columns, of which x holds some from `first` on.
    """
    noise = F.normalize(torch.rand(len(x), width, dtype=x.dtype, device=x.device))
    return x.addcmul(x.sign(), noise.narrow(1, first, x.shape[1]), value=size)


def unit(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row over its length, and one over that length. A row of zeros stays so."""
    scales = 1 / x.norm(dim=1).clamp(min=1e-12)
    return x * scales[:, None], scales


def across(x: Tensor, units: Tensor, scales: Tensor) -> Tensor:
    """`scale * (x - (x . u) u)` for each row: the part of x at right angles to its unit vector."""
    return (x - (x * units).sum(dim=1, keepdim=True) * units) * scales[:, None]


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    scale: float,
    query_shift: Tensor,
    key_shift: Tensor,
    exact: bool,
) -> tuple[Tensor, Tensor]:
    """`W.sum(1)` and `W @ values`, for W[q, k] = exp(scale * q . k - query_shift - key_shift).

    Unless `exact`, a backend may round the factors of both products to bfloat16.
    """
    sums, weighted, size = [], [], _block_rows(len(keys))
    for block, shift in zip(queries.split(size), query_shift.split(size), strict=True):
        weights = torch.addmm(-key_shift, block, keys.T, alpha=scale).sub_(shift[:, None]).exp_()
        sums.append(weights.sum(dim=1))
        weighted.append(weights @ values)
    return torch.cat(sums), torch.cat(weighted)


def topk(
    queries: Tensor, keys: Tensor, bias: Tensor, starts: Tensor, seen: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """The k best keys of each query by `q . key + bias`, and their scores, as in `best`."""
    found, size = [], 4 * _block_rows(len(keys))
    for first in range(0, max(len(queries), 1), size):
        block = torch.addmm(bias, queries[first : first + size], keys.T)
        found.append(best(block, starts[first : first + len(block) + 1], seen, k))
    items, scores = map(torch.cat, zip(*found, strict=True))
    return items, scores


def best(scores: Tensor, starts: Tensor, seen: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k best columns of each row, and their scores. It overwrites `scores`.

    Row r never gets `seen[starts[r] : starts[r + 1]]`. Ties go to the lower column, and rows that
    run out of columns end in -1 with score minus infinity.
    """
    scores[torch.repeat_interleave(starts.diff()), seen[starts[0] : starts[-1]]] = -torch.inf
    top, found = scores.topk(min(k + 1, scores.shape[1]))
    # torch.topk leaves the order of ties open.
    tied = (top[:, 1:] == top[:, :-1]).any(dim=1)
    found[tied] = scores[tied].argsort(descending=True, stable=True)[:, : k + 1]
    missing = (0, k - top.shape[1])  # Negative padding cuts.
    top = F.pad(top, missing, value=-torch.inf)
    return F.pad(found.int(), missing).masked_fill_(top == -torch.inf, -1), top


def nearest(queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
    """The best key of each query by `q . key + bias`."""
    blocks = queries.split(_block_rows(len(keys)))
    return torch.cat([torch.addmm(bias, block, keys.T).argmax(dim=1) for block in blocks]).int()
