"""BPR triples, drawn a few steps at a time on the graph's device."""

import logging
from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf.errors import UserError
from graphcf.nn import Batch, Graph
from graphcf.nn.batch import SharedNegatives
from graphcf.ranks import Ranks

log = logging.getLogger(__name__)

# Small steps are drawn together, up to this many triples, since each draw has a fixed cost.
_MOST_AT_ONCE = 2**21


class Triples:
    """Edges are drawn in proportion to d_u^-power. At power 0 an epoch has every edge."""

    def __init__(
        self,
        graph: Graph,
        size: int,
        steps: int,
        power: float,
        ranks: Ranks,
        negatives: Callable[[Tensor], Tensor] | int = 1,
    ) -> None:
        """`negatives` is a model's own sampler, or how many uniform ones each pair meets."""
        self.negatives = negatives if callable(negatives) else graph.negatives
        is_shared = not callable(negatives) and negatives > 1
        self.shared = SharedNegatives(graph, negatives) if is_shared else None  # type: ignore[arg-type]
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
        # On a line of one unit for each draw, a user's edges lie between two bounds.
        totals = F.pad((degrees.double() ** (1 - power) * ~full).cumsum(dim=0), (1, 0))
        self.bounds = totals / totals[-1] * (size * steps)

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        """An epoch's draws are evenly spaced from one random start.

        If they are too many to hold, each stretch of `steps` draws gives one to each step.
        """
        # A generator draws at the first step, after the epoch is seeded, even if opened earlier.
        device, at_once = self.graph.device, max(_MOST_AT_ONCE // self.size, 1)
        device = torch.device("cpu") if device.type == "mps" else device  # It has no float64.
        start, turns = torch.rand((), device=device).double(), torch.tensor(0).expand(self.size, 1)
        if at_once < self.steps:
            turns = torch.randint(self.steps, (self.size, 1), device=device).int()
        for steps in torch.arange(self.steps, device=device).split(at_once):
            for step in self._shuffled(steps, turns.to(device), start):
                yield Batch(step, self.ranks, self.shared)

    def _shuffled(self, steps: Tensor, turns: Tensor, start: Tensor) -> Tensor:
        """These steps' triples, as (steps, 4, size). A large step is drawn in parts."""
        parts = []
        for first in range(0, self.size, _MOST_AT_ONCE):
            some = turns[first : first + _MOST_AT_ONCE]
            stretches = self.steps * torch.arange(first, first + len(some), device=steps.device)
            points = stretches[:, None] + 1 + (some + steps) % self.steps
            parts.append(self._triples(points.flatten().double() - start))
        rows = torch.cat(parts)
        parts.clear()
        order = torch.randperm(len(rows), device=rows.device, dtype=torch.int32)
        rows = rows.index_select(0, order)
        return rows.view(len(steps), self.size, 4).mT.contiguous()

    def _triples(self, points: Tensor) -> Tensor:
        """A row of user, positive, negative and edge for each point on the line."""
        graph = self.graph
        bounds = self.bounds = self.bounds.to(points.device)
        users = torch.searchsorted(bounds[1:], points, out_int32=True)

        def by_user(values: Tensor) -> Tensor:
            return values.to(users.device).index_select(0, users)

        places = (
            points.sub_(by_user(bounds)).div_(by_user(bounds.diff())).mul_(by_user(graph.degrees))
        )
        edges = places.ceil_().add_(by_user(graph.starts - 1)).int()
        users, edges = users.to(graph.device), edges.to(graph.device)
        negatives = self.negatives(users).int()
        # The kernels check no bounds.
        if self.negatives != graph.negatives and not _are_items(negatives, graph):
            raise UserError("draw_negatives must return item nodes: from graph.users up.")
        return torch.stack([users, graph.right.index_select(0, edges), negatives, edges], dim=1)


def _are_items(nodes: Tensor, graph: Graph) -> bool:
    return bool(graph.users <= nodes.min() and nodes.max() < graph.nodes)
