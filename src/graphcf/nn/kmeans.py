"""Lloyd's algorithm, on the points' device."""

import torch
from torch import Tensor

from graphcf import ops


@torch.no_grad()
def kmeans(points: Tensor, count: int, rounds: int = 10) -> tuple[Tensor, Tensor]:
    """Centres, and each point's nearest. They start at random points; an empty one stays put."""
    points = ops.whole(points)
    centres = points[torch.randperm(len(points), device=points.device)[:count]]
    for _ in range(rounds):
        clusters = ops.nearest(points, centres)
        sizes = ops.sum_by(points.new_ones(len(points), 1), clusters, count)
        means = ops.sum_by(points, clusters, count) / sizes.clamp(min=1)
        centres = torch.where(sizes > 0, means, centres)
    return centres, ops.nearest(points, centres)
