"""BPR triples, drawn an epoch at a time on the graph's device."""

import logging
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from graphcf.errors import UserError
from graphcf.nn import Batch, Graph
from graphcf.ranks import Ranks

log = logging.getLogger(__name__)

_ONE = 2**24


class Triples:
    """Edges are drawn in proportion to d_u^-power. At power 0 an epoch has every edge."""

    def __init__(
        self,
        graph: Graph,
        size: int,
        steps: int,
        power: float,
        ranks: Ranks,
        negatives: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.negatives = negatives or graph.negatives
        self.graph, self.size, self.steps, self.ranks = graph, size, steps, ranks
        degrees = graph.degrees[: graph.users].cpu()
        full = degrees == graph.items
        if full.all():
            raise UserError(
                "Every user has every item, so there is nothing to learn or to recommend. "
                "Check the user and item columns."
            )
        if full.any():
            log.warning("%d users have every item, and are skipped in training.", full.sum())
        chances = (degrees.double() ** -power * ~full).repeat_interleave(degrees).cumsum(dim=0)
        # In fixed point, which is exact on every device.
        self.bounds = (chances / chances[-1] * (size * steps) * _ONE).long()

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        # A generator draws at the first step, after the epoch is seeded, even if opened earlier.
        graph, count, device = self.graph, self.size * self.steps, self.graph.left.device
        self.bounds = self.bounds.to(device)
        # Evenly spaced draws from one random start keep the edges sorted for `negatives`.
        reached = ((self.bounds + (torch.rand((), device=device) * _ONE).long()) // _ONE).int()
        repeats = reached.diff(prepend=reached.new_zeros(1))
        edges = torch.repeat_interleave(repeats, output_size=count)
        users = graph.left[edges]
        negatives = self.negatives(users).int()
        # The kernels check no bounds.
        if self.negatives != graph.negatives and not _are_items(negatives, graph):
            raise UserError("draw_negatives must return item nodes: from graph.users up.")
        rows = torch.stack([users, graph.right[edges], negatives, edges], dim=1)
        rows = rows.index_select(0, torch.randperm(count, device=device, dtype=torch.int32))
        for step in rows.view(self.steps, self.size, 4).transpose(1, 2).contiguous():
            yield Batch(step, self.ranks)


def _are_items(nodes: Tensor, graph: Graph) -> bool:
    return bool(graph.users <= nodes.min() and nodes.max() < graph.nodes)
