"""RGCF's reliability of a pair, and the edge weight that follows from it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf import ops


@torch.no_grad()
def cosine_reliability(x: Tensor, users: Tensor, items: Tensor) -> Tensor:
    """s = (1 + cos(x_u, x_i)) / 2 for each pair of nodes, from x of (nodes, d)."""
    scales, dots = 1 / ops.whole(x.norm(dim=1)).clamp(min=1e-12), ops.edge_dot(x, users, items)
    cosines = dots.mul_(scales.index_select(0, users)).mul_(scales.index_select(0, items))
    return cosines.add_(1).div_(2).clamp_(0, 1)


def denoised(reliability: Tensor, threshold: float, soft: bool) -> Tensor:
    """0 up to the threshold; above it the reliability if `soft`, else 1."""
    return F.threshold(reliability, threshold, 0) if soft else (reliability > threshold).float()
