"""Differentiable operations, written once over the primitives of any backend."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import Function

from graphcf.ops.backends import backend
from graphcf.ops.columns import Columns, whole
from graphcf.ops.pattern import Adjacency, Pattern, Values, by_entry

# Up to here exp(scale * cosine) fits float32 unshifted, and bfloat16 logits are close enough.
_MAX_UNSHIFTED_SCALE = 50


def spmm(adjacency: Adjacency, x: Tensor) -> Tensor:
    """`P @ x`, for x of (nodes, d). If P's values are learned, they get their gradient too."""
    columns, x = Columns.of(x)
    return columns.table(_Product.apply(x, adjacency.values, adjacency, _Products.of(x).last))


def propagate(
    adjacency: Adjacency, x: Tensor, depth: int, rows: Tensor | None = None, tap: int = 0
) -> tuple[Tensor, Tensor]:
    """The mean of x, Px, ..., P^depth x, and the layer P^tap x, each (nodes, d) like x.

    With `rows`, a boolean mask of (nodes,), only those rows of either result may be read.
    """
    if not 0 <= tap <= depth:
        raise ValueError(f"There is no layer {tap} at depth {depth}.")
    if depth == 0:
        return x, x
    if _is_learned(adjacency.values):  # Their gradient needs the layers that Horner's rule skips.
        layers = list(accumulate(range(depth), lambda y, _: spmm(adjacency, y), initial=x))
        return sum(layers[1:], x) / (depth + 1), layers[tap]
    columns, own = Columns.of(x)
    mean, tapped = _Propagate.apply(own, adjacency, depth, rows, tap, _Products.of(own))
    return columns.table(mean), columns.table(tapped) if tap else x


def edge_dot(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """`(x[left] * x[right]).sum(1)`, without copying the rows."""
    columns, x = Columns.of(x)
    return columns.summed(_EdgeDot.apply(x, _index(left), _index(right), left is right))


def gather(x: Tensor, rows: Tensor) -> Tensor:
    """`x[rows]`, with a backward pass that is fast and, on a CPU, repeatable."""
    columns, x = Columns.of(x)
    return whole(columns.table(_Gather.apply(x, _index(rows))))


def group_bpr(
    x: Tensor,
    pattern: Pattern,
    users: Tensor,
    negatives: Tensor,
    rows: Tensor,
    positives: Tensor,
    weights: Tensor,
) -> Tensor:
    """The sum over pairs b of `weights[b]` x the mean of softplus(x_u . x_j - `positives[b]`).

    u is number `rows[b]` of the flattened `users` (G, m). j runs over the distinct `negatives`
    (G, n) of u's group, except those that the pattern joins to u.
    """
    (columns, x), groups = Columns.of(x), (_index(users), _index(negatives))
    found = _Gather.apply(x, torch.cat([each.flatten() for each in groups]))
    queries, keys = (
        each.unflatten(0, (len(users), -1))
        for each in found.split([users.numel(), negatives.numel()])
    )
    scores = columns.summed(torch.bmm(queries, keys.mT)).flatten(0, 1)
    pairs = _index(rows), positives.contiguous(), weights.contiguous()
    return _GroupBpr.apply(pattern, *groups, scores, *pairs)


def unit(x: Tensor) -> Tensor:
    """Each row over its length, in one pass each way."""
    columns, own = Columns.of(x)
    if columns.mesh:
        return x / x.square().sum(dim=1, keepdim=True).clamp(min=1e-24).sqrt()
    return _Unit.apply(own)


def sum_by(x: Tensor, groups: Tensor, count: int) -> Tensor:
    """The sum of the rows in each group, without a gradient."""
    out = x.new_zeros(count, x.shape[1])
    every = torch.arange(len(x), dtype=torch.int32, device=x.device)
    backend(x).scatter(out, _index(groups), x.contiguous(), every, x.new_ones(len(x)))
    return out


def logsumexp_dot(anchors: Tensor, keys: Tensor, scale: float) -> Tensor:
    """`(scale * anchors @ keys.T).logsumexp(1)` for (B, d) and (n, d) rows of length <= 1."""
    return _LogSumExpDot.apply(anchors.contiguous(), keys.contiguous(), float(scale))


def normalised(pattern: Pattern, weights: Tensor | None, symmetric: bool) -> Adjacency:
    """D^-1/2 W D^-1/2, or else D^-1 W, from a weight for each edge. None is 1 for each."""
    if weights is not None:
        return Adjacency(pattern, *_Normalise.apply(weights.contiguous(), pattern, symmetric))
    factors = pattern.degrees.clamp(min=1) ** (-0.5 if symmetric else -1.0)
    return Adjacency.scaled(pattern, factors, factors if symmetric else torch.ones_like(factors))


def dropout(adjacency: Adjacency, share: Tensor) -> Adjacency:
    """Drop each directed entry with probability `share`, and scale the rest by 1 / (1 - share)."""
    pattern = adjacency.pattern
    values, transposed = (by_entry(pattern, each) for each in adjacency[1:])
    seed = torch.randint(2**31 - 1, (), dtype=torch.int32, device=values.device)
    drop = backend(values).drop
    if _is_learned(values):
        values = values * drop(torch.ones_like(values), pattern.ids, seed, share)
    else:
        values = drop(values, pattern.ids, seed, share)
    if torch.is_grad_enabled():
        # An entry's mirror has the id with the last bit flipped.
        transposed = drop(transposed, pattern.ids, seed ^ 1, share)
    return Adjacency(pattern, values, transposed)


def perturb(x: Tensor, size: float) -> Tensor:
    """x + size * sign(x) * unit(U(0, 1)^d), row by row."""
    columns, x = Columns.of(x)
    return columns.table(_Perturb.apply(x, float(size), columns))


def lacking(pattern: Pattern, users: Tensor, places: Tensor) -> Tensor:
    """See `ops.reference.lacking`."""
    return backend(users).lacking(pattern, _index(users), _index(places))


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """The closest centre of each point, by Euclidean distance."""
    bias = -0.5 * centres.square().sum(dim=1)
    return backend(points).nearest(points.contiguous(), centres.contiguous(), bias)


def topk(
    queries: Tensor, keys: Tensor, starts: Tensor, seen: Tensor, k: int
) -> tuple[Tensor, Tensor]:
    """The k best keys of each query by inner product, and their scores, leaving out a CSR mask."""
    queries, keys, bias = queries.contiguous(), keys.contiguous(), keys.new_zeros(len(keys))
    return backend(keys).topk(queries, keys, bias, _index(starts), _index(seen), k)


class _Products(NamedTuple):
    """The sparse product for a layer that only the next one reads, and for a `last` one."""

    inner: Callable[..., Tensor]
    last: Callable[..., Tensor]

    @classmethod
    def of(cls, x: Tensor) -> _Products:
        """In training, a backend may round the layers to bfloat16. Scores never come from those."""
        ops = backend(x)
        if torch.is_grad_enabled() and x.requires_grad and hasattr(ops, "training_products"):
            return cls(*ops.training_products(x))
        return cls(ops.product, ops.product)


def _index(rows: Tensor) -> Tensor:
    return rows.int().contiguous()


def _is_learned(values: Values) -> bool:
    return isinstance(values, Tensor) and values.requires_grad and torch.is_grad_enabled()


class _Normalise(Function):
    """The whole gradient comes through `values`, of which `transposed` is only another order."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, pattern: Pattern, symmetric: bool) -> tuple:
        values, transposed = backend(weights).normalise(pattern, weights, symmetric)
        ctx.save_for_backward(weights)
        ctx.mark_non_differentiable(transposed)
        ctx.set_materialize_grads(False)
        ctx.settings = pattern, symmetric
        return values, transposed

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: None) -> tuple:
        (pattern, symmetric), (weights,) = ctx.settings, ctx.saved_tensors
        slopes = backend(grad).normalise_back(pattern, weights, symmetric, grad.contiguous())
        return slopes, None, None


class _Product(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, values: Values, adjacency: Adjacency, product: Callable
    ) -> Tensor:
        ctx.pattern = adjacency.pattern
        ctx.transposed = adjacency.transposed
        ctx.product = product
        if ctx.needs_input_grad[1]:
            ctx.save_for_backward(x)
        return product(adjacency.pattern, values, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        pattern, grad, x_grad, values_grad = ctx.pattern, grad.contiguous(), None, None
        if ctx.needs_input_grad[0]:
            x_grad = ctx.product(pattern, ctx.transposed, grad)
        if ctx.needs_input_grad[1]:
            rows, x = pattern.rows, ctx.saved_tensors[0]
            values_grad = backend(x).edge_dot(grad, rows, pattern.columns, x)
        return x_grad, values_grad, None, None


class _Propagate(Function):
    """Horner's rule, y = x + Py, in both directions: no layer is stored or added separately."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        adjacency: Adjacency,
        depth: int,
        rows: Tensor | None,
        tap: int,
        products: _Products,
    ) -> tuple[Tensor, Tensor | None]:
        ctx.settings = adjacency, depth, rows, tap, products
        pattern, values, _ = adjacency
        total, tapped = x, None
        for layer in range(1, depth + 1):
            before = total
            if layer < depth:
                total = products.inner(pattern, values, total, x)
            else:
                total = products.last(pattern, values, total, x, 1 / (depth + 1), rows)
            if layer == tap:
                tapped = total.to(x.dtype, copy=True)
                tapped.mul_(depth + 1 if layer == depth else 1).sub_(before)
        return total, tapped

    @staticmethod
    def backward(ctx: Any, grad: Tensor, tapped_grad: Tensor | None) -> tuple:
        (pattern, _, transposed), depth, rows, tap, products = ctx.settings
        by_layer = [grad.contiguous()] * (depth + 1)
        if tapped_grad is not None:
            by_layer[tap] = by_layer[tap].add(tapped_grad, alpha=depth + 1)
        total = by_layer[depth]
        for layer in reversed(range(depth)):
            product, scale = (products.inner, 1.0) if layer else (products.last, 1 / (depth + 1))
            nonzero = rows if layer == depth - 1 else None
            total = product(pattern, transposed, total, by_layer[layer], scale, None, nonzero)
        return total, None, None, None, None, None


class _EdgeDot(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, left: Tensor, right: Tensor, squares: bool) -> Tensor:
        ctx.save_for_backward(x, left, right)
        ctx.squares = squares
        return backend(x).edge_dot(x, left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        x, left, right = ctx.saved_tensors
        out, scatter, grad = torch.zeros_like(x), backend(x).scatter, grad.contiguous()
        scatter(out, left, x, right, 2 * grad if ctx.squares else grad)
        if not ctx.squares:
            scatter(out, right, x, left, grad)
        return out, None, None, None


class _Gather(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        ctx.count = len(x)
        return x.index_select(0, rows)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return sum_by(grad, ctx.saved_tensors[0], ctx.count), None


class _GroupBpr(Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, *tensors: Tensor) -> Tensor:
        losses, *slopes = backend(tensors[0]).group_bpr(pattern, *tensors)
        ctx.save_for_backward(losses, *slopes)
        return (losses * tensors[-1]).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        by_weight, by_score, by_positive = (grad * each for each in ctx.saved_tensors)
        return None, None, None, by_score, None, by_positive, by_weight


class _Unit(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        units, scales = backend(x).unit(x)
        ctx.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return backend(grad).across(grad.contiguous(), *ctx.saved_tensors)


class _Perturb(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, size: float, columns: Columns) -> Tensor:
        return backend(x).perturb(x, size, columns.first, columns.width)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        return grad, None, None


class _LogSumExpDot(Function):
    """Attention with the keys as values gives the anchors' gradient; its mirror gives the keys'."""

    @staticmethod
    def forward(ctx: Any, anchors: Tensor, keys: Tensor, scale: float) -> Tensor:
        ops, exact = backend(keys), scale > _MAX_UNSHIFTED_SCALE
        shift, none = anchors.new_zeros(len(anchors)), keys.new_zeros(len(keys))
        if exact:
            shift = scale * (anchors * keys[ops.nearest(anchors, keys, none)]).sum(dim=1)
        sums, weighted = ops.attend(anchors, keys, keys, scale, shift, none, exact)
        out = sums.log() + shift
        ctx.save_for_backward(anchors, keys, out, weighted / sums[:, None], none)
        ctx.scale, ctx.exact = scale, exact
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        anchors, keys, out, mean_keys, none = ctx.saved_tensors
        grad, keys_grad = ctx.scale * grad[:, None], None
        if ctx.needs_input_grad[1]:
            attend = backend(keys).attend
            keys_grad = attend(keys, anchors, grad * anchors, ctx.scale, none, out, ctx.exact)[1]
        return grad * mean_keys, keys_grad, None
