"""NGCF, neural graph collaborative filtering: Wang et al., SIGIR 2019."""

from dataclasses import field

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphcf import ops
from graphcf.models.lightgcn import LightGCN
from graphcf.nn import Encoder, Graph, Supports
from graphcf.settings import Positive, Share, Weight


class NGCFEncoder(Encoder):
    """X' = leaky_relu((X + PX) W1 + (X * PX) W2). The output is X and all unit X', side by side."""

    supports = Supports.CAPTURE

    message_dropout: Share = 0.1

    def build(self, graph: Graph) -> None:
        super().build(graph)
        layers = (nn.Linear(2 * self.width, self.width) for _ in range(self.depth))
        self.transforms = nn.ModuleList(layers)

    def propagate(
        self, adjacency: ops.Adjacency, x: Tensor, rows: Tensor | None = None, tap: int = 0
    ) -> tuple[Tensor, Tensor]:
        layers = [x]
        for transform in self.transforms:
            near = ops.spmm(adjacency, x)
            x = F.leaky_relu(transform(torch.cat([x + near, x * near], dim=1)), 0.2)
            x = F.dropout(x, self.message_dropout, self.training)
            layers.append(ops.unit(x))
        return torch.cat(layers, dim=1), layers[tap]


class NGCF(LightGCN):
    """BPR on layers that transform their inputs, which is what LightGCN took away."""

    encoder: Encoder = field(
        default_factory=lambda: NGCFEncoder(start="spectral", degree_power=0.2, value_power=0.3)
    )
    learning_rate: Positive = 0.02
    l2_factor: Weight = 5.0
