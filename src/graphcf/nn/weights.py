"""Edge weights: RGCF's denoising and Navip's debiasing."""

import torch
import torch.nn.functional as F
from scipy.stats import rankdata
from torch import Tensor

from graphcf import ops
from graphcf.evaluation.reliability import held_out_scores
from graphcf.nn.graph import Graph


@torch.no_grad()
def cosine_reliability(x: Tensor, users: Tensor, items: Tensor) -> Tensor:
    """s = (1 + cos(x_u, x_i)) / 2."""
    return ops.edge_dot(F.normalize(x), users, items).add_(1).div_(2).clamp_(0, 1)


def held_out_reliability(graph: Graph) -> Tensor:
    """The share of edges that the rest of the data predicts no better than this one."""
    ranks = rankdata(held_out_scores(graph.train_matrix), method="max") / graph.edges
    return torch.as_tensor(ranks, dtype=torch.float32, device=graph.left.device)


def denoised(reliability: Tensor, threshold: float, soft: bool) -> Tensor:
    """0 up to the threshold; above it the reliability if `soft`, else 1."""
    return F.threshold(reliability, threshold, 0) if soft else (reliability > threshold).float()
