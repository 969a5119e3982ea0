"""SGL, self-supervised graph learning with edge dropout: Wu et al., SIGIR 2021."""

import torch
from torch import Tensor

from graphcf.models.base import Model
from graphcf.nn import Batch, Encoding, bpr, l2, side_info_nce
from graphcf.settings import Count, Positive, Share, Weight


class SGL(Model):
    """LightGCN, with a contrast between two views that each lack some edges for an epoch."""

    contrast_weight: Weight = 0.02
    temperature: Positive = 0.2
    dropout: Share = 0.1
    anchors: Count = 2048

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
        x = encoding.layers[0]
        first, second = (self.encoder.normalised(encoding.weights * kept) for kept in self.kept)
        one, _ = self.encoder.propagate(first, x, batch.mask(len(x)))
        other, _ = self.encoder.propagate(second, x)
        users, items = side_info_nce(one, other, self.graph, batch, self.temperature)
        return users + items
