"""Loss terms. Each is a mean, so its weight does not depend on the batch size."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf import ops
from graphcf.nn.batch import Batch
from graphcf.nn.graph import Graph

_FEWEST_IN_A_GROUP = 16  # users; fewer make the products slow


def bpr(z: Tensor, batch: Batch, weights: Tensor | None = None) -> Tensor:
    """Mean of -log sigmoid(z_u . z_i - z_u . z_j), for z of (nodes, d) and `weights` of (B,).

    j is the triple's negative. With `model.negatives` above 1, it is each of that many uniform
    items that u lacks, which leaves the expected loss as it is and takes away most of its noise.
    """
    if batch.shared:
        users, negatives, rows = _groups(batch, *batch.shared)
        positive = ops.edge_dot(z, batch.users, batch.positives)
        shares = (torch.ones_like(positive) if weights is None else weights) / len(positive)
        return ops.group_bpr(z, batch.shared.graph, users, negatives, rows, positive, shares)
    items = torch.cat([batch.positives, batch.negatives])
    positive, negative = ops.edge_dot(z, batch.users.repeat(2), items).chunk(2)
    losses = F.softplus(negative - positive)
    return (losses if weights is None else weights * losses).mean()


def _groups(batch: Batch, graph: Graph, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Users (G, m), each group's negatives (G, size), and each pair's place among those users.

    The items are shuffled and dealt out, so that as many as possible are someone's negatives.
    """
    users, size = batch.whole.users, min(size, graph.items)
    every = torch.arange(min(len(users), graph.users), dtype=torch.int32, device=users.device)
    rows = batch.share(every)
    if len(users) >= graph.users:  # Users repeat, so each one's scores are computed once.
        users, rows = every, batch.users
    count = min(graph.items // size, -(-len(users) // _FEWEST_IN_A_GROUP))
    items = torch.randperm(graph.items, dtype=torch.int32, device=users.device)[: count * size]
    users = F.pad(users, (0, -len(users) % count))
    return users.view(count, -1), graph.users + items.view(count, size), rows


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
