"""Lloyd's algorithm, on the points' device."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.ranks import Ranks


@torch.no_grad()
def kmeans(points: Tensor, count: int, rounds: int = 10) -> tuple[Tensor, Tensor]:
    """For points of (n, d): centres of (count, d), and each point's nearest as (n,).

    The centres start at random points, and one with no point stays put.
    """
    ranks = Ranks.connected() if ops.Columns.of(points)[0].mesh else Ranks()
    points = ops.whole(points)

    def nearest(centres: Tensor) -> Tensor:
        """Ranks that split the table share the search by rows."""
        own = ops.nearest(points[ranks.block(len(points))], centres)
        return own if ranks.count == 1 else torch.cat(ranks.gather(own.cpu())).to(own.device)

    centres = points[torch.randperm(len(points), device=points.device)[:count]]
    for _ in range(rounds):
        clusters = nearest(centres)
        sizes = ops.sum_by(points.new_ones(len(points), 1), clusters, count)
        means = ops.sum_by(points, clusters, count) / sizes.clamp(min=1)
        centres = torch.where(sizes > 0, means, centres)
    return centres, nearest(centres)
