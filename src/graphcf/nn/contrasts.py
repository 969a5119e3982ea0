"""InfoNCE against all nodes of a side, a sample of them, or negatives that a batch shares."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf import ops
from graphcf.nn.batch import Batch
from graphcf.nn.graph import Graph
from graphcf.nn.losses import occurrences


def info_nce(anchors: Tensor, keys: Tensor, targets: Tensor, temperature: float) -> Tensor:
    """Mean of -cos(a, b)/t + log sum_c exp(cos(a, c)/t).

    a runs over the `anchors` (B, d) and c over the `keys` (n, d), and b is `keys[target]`.
    """
    anchors, keys = ops.unit(anchors), ops.unit(keys)
    positive = (anchors * ops.gather(keys, targets)).sum(dim=1) / temperature
    return (ops.logsumexp_dot(anchors, keys, 1 / temperature) - positive).mean()


def sampled_info_nce(
    anchors: Tensor, positives: Tensor, keys: Tensor, population: int, temperature: float
) -> Tensor:
    """The same where the m `keys` are a uniform sample of a `population` of n.

    The sum is then exp(cos(a, b)/t) + (n / m) sum_c exp(cos(a, c)/t), with b from `positives`.
    """
    anchors = ops.unit(anchors)
    positive = (anchors * ops.unit(positives)).sum(dim=1) / temperature
    others = ops.logsumexp_dot(anchors, ops.unit(keys), 1 / temperature)
    return F.softplus(others + math.log(population / len(keys)) - positive).mean()


class Keys(NamedTuple):
    """The `nodes` that a contrast's sum runs over: all of one `side`, or a uniform sample."""

    side: range
    nodes: Tensor

    @classmethod
    def draw(cls, graph: Graph, side: range, count: int | None) -> Keys:
        """`count` nodes, or all if it is None or the side has no more. All ranks draw the same."""
        ends, device = (side.start, side.stop), graph.device
        if count is None or count >= len(side):
            return cls(side, torch.arange(*ends, dtype=torch.int32, device=device))
        return cls(side, torch.randint(*ends, (count,), dtype=torch.int32, device=device))

    @property
    def is_sample(self) -> bool:
        return len(self.nodes) < len(self.side)


def node_info_nce(
    one: Tensor, other: Tensor, sides: list[tuple[Tensor, Keys]], temperature: float
) -> list[Tensor]:
    """For each pair of nodes n and keys, NCE(one[n], other[n]; other[keys]).

    `one` and `other` are (nodes, d). Each is gathered once, as each gather fills a gradient.
    """
    views = []
    for view, rows in (
        (one, [n for n, _ in sides]),
        (other, [r for n, keys in sides for r in (n, keys.nodes)]),
    ):
        views.append(ops.gather(view, torch.cat(rows)).split([len(each) for each in rows]))
    return [
        sampled_info_nce(anchors, positives, vectors, len(keys.side), temperature)
        if keys.is_sample
        else info_nce(anchors, vectors, nodes - keys.side.start, temperature)
        for (nodes, keys), anchors, positives, vectors in zip(
            sides, views[0], views[1][::2], views[1][1::2], strict=True
        )
    ]


def both_sides(graph: Graph, batch: Batch, keys: int | None) -> list[tuple[Tensor, Keys]]:
    """The batch's users and its positive items, each with keys from their own side."""
    users, items = (Keys.draw(graph, side, keys) for side in graph.ranges)
    return [(batch.users, users), (batch.positives, items)]


def side_info_nce(
    one: Tensor,
    other: Tensor,
    graph: Graph,
    batch: Batch,
    temperature: float,
    keys: int | None = None,
) -> list[Tensor]:
    """NCE(one[n], other[n]; `other` on n's side), for the batch's users and for its positives.

    With a number of `keys`, that many nodes stand in for a larger side.
    """
    return node_info_nce(one, other, both_sides(graph, batch, keys), temperature)


def shared_softmax(
    z: Tensor, graph: Graph, batch: Batch, count: int, uniform_share: float, temperature: float
) -> tuple[Tensor, Tensor]:
    """The means of cos(z_u, z_i)/t and of log sum_c exp(cos(z_u, z_c)/t), over a batch's pairs.

    One set of `count` items c serves all rows: a share is drawn uniformly, and the rest are
    positives of the batch, which follow popularity. `z` is (nodes, d).
    """
    popular = batch.whole.positives[: count - round(uniform_share * count)]
    uniform = torch.randint(
        graph.users, graph.nodes, (count - len(popular),), dtype=torch.int32, device=z.device
    )
    users, rows = batch.users, len(batch.users)
    if rows < graph.users:
        anchors, shares = users, torch.full((), 1 / rows, device=z.device)
    else:
        # Users repeat, so each one's sum is computed once and weighted by their rows.
        anchors = torch.arange(graph.users, dtype=torch.int32, device=z.device)
        shares = occurrences(users, graph.users) / rows
    units = ops.unit(z)
    queries, keys = ops.gather(units, torch.cat([anchors, popular, uniform])).split(
        [len(anchors), count]
    )
    positive = ops.edge_dot(units, users, batch.positives).mean() / temperature
    return positive, (shares * ops.logsumexp_dot(queries, keys, 1 / temperature)).sum()
