"""SGL, self-supervised graph learning with edge dropout: Wu et al., SIGIR 2021."""

import torch
from torch import Tensor

from graphcf.models.base import QuickModel, spectral
from graphcf.nn import Batch, Encoder, Encoding, Supports, both_sides, bpr, l2, node_info_nce
from graphcf.settings import Count, Positive, Share, Weight


class SGL(QuickModel):
    """LightGCN, with a contrast between two views that each lack some edges for an epoch."""

    supports, weighs_edges = Supports.ALL, True

    encoder: Encoder = spectral(init=0.07, degree_power=0.3)
    learning_rate: Positive = 0.1
    l2_factor: Weight = 1.3
    contrast_weight: Weight = 0.01
    temperature: Positive = 0.1
    dropout: Share = 0.1
    anchors: Count = 1024
    keys: Count | None = 1024

    def check(self) -> None:
        self.encoder.require_depth(1, "SGL's edge dropout")

    def on_train_epoch_start(self) -> None:
        self.kept = (torch.rand(2, self.graph.edges, device=self.device) >= self.dropout).float()

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        return self.total(
            bpr=bpr(encoding.output, batch),
            contrast=self.contrast_weight * self.contrast(encoding, batch.head(self.anchors)),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )

    def contrast(self, encoding: Encoding, batch: Batch) -> Tensor:
        """NCE(z'_n, z''_n; z'' of every node on n's side), for users and for items."""
        x, sides = encoding.layers[0], both_sides(self.graph, batch, self.keys)
        rows = self.graph.mask(batch.users, batch.positives, *(keys.nodes for _, keys in sides))
        views = (self.encoder.normalised(encoding.weights * kept) for kept in self.kept)
        one, other = (self.encoder.propagate(view, x, rows)[0] for view in views)
        users, items = node_info_nce(one, other, sides, self.temperature)
        return users + items
