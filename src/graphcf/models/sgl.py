"""SGL, self-supervised graph learning with edge dropout: Wu et al., SIGIR 2021."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.models.base import Model
from graphcf.nn import Batch, Encoding, bpr, info_nce, l2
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
        x, nodes = encoding.layers[0], torch.cat([batch.users, batch.positives])
        one, other = (self.encoder.normalised(encoding.weights * kept) for kept in self.kept)
        anchors = ops.gather(self.encoder.propagate(one, x, batch.mask(len(x)))[0], nodes).chunk(2)
        keys = self.graph.sides(self.encoder.propagate(other, x)[0])
        targets = batch.users, batch.positives - self.graph.users
        users, items = map(info_nce, anchors, keys, targets, [self.temperature] * 2)
        return users + items
