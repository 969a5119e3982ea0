"""Loss terms. Each is a mean, so its weight does not depend on the batch size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf import ops
from graphcf.nn.batch import Batch


def bpr(z: Tensor, batch: Batch, weights: Tensor | None = None) -> Tensor:
    """Mean of -log sigmoid(z_u . z_i - z_u . z_j), for z of (nodes, d) and `weights` of (B,)."""
    items = torch.cat([batch.positives, batch.negatives])
    positive, negative = ops.edge_dot(z, batch.users.repeat(2), items).chunk(2)
    losses = F.softplus(negative - positive)
    return (losses if weights is None else weights * losses).mean()


def l2(x: Tensor, batch: Batch, negatives: bool = True) -> Tensor:
    """The squared norms of the batch's rows of x (nodes, d), summed, over 2B."""
    nodes = torch.cat([batch.users, batch.positives, batch.negatives][: 3 if negatives else 2])
    if len(nodes) < len(x):
        return ops.edge_dot(x, nodes, nodes).sum() / (2 * len(batch.users))
    # Rows repeat, so each is visited once and counted.
    every = torch.arange(len(x), dtype=torch.int32, device=x.device)
    return occurrences(nodes, len(x)) @ ops.edge_dot(x, every, every) / (2 * len(batch.users))


def occurrences(nodes: Tensor, count: int) -> Tensor:
    """How often each of so many nodes occurs. Unlike `bincount`, it never waits for the device."""
    ones = torch.ones(len(nodes), device=nodes.device)
    return ones.new_zeros(count).index_add_(0, nodes, ones)


def alignment(a: Tensor, b: Tensor) -> Tensor:
    """Mean of |unit(a) - unit(b)|^2 over the rows of two (B, d) matrices."""
    return (ops.unit(a) - ops.unit(b)).square().sum(dim=1).mean()


def uniformity(x: Tensor) -> Tensor:
    """log mean exp(-2 |unit(a) - unit(b)|^2) over pairs of different rows of x (B, d)."""
    x, count = ops.unit(x), len(x)
    # The distance is 2 - 2 cos, and each row adds exp(0) for itself.
    total = (ops.logsumexp_dot(x, x, 4) - 4).exp().sum() - count
    return (total.clamp(min=1e-6) / max(count * (count - 1), 1)).log()
