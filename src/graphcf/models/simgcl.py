"""SimGCL and XSimGCL, contrasts between noisy passes: Yu et al., SIGIR 2022 and TKDE 2023."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.models.base import QuickModel, spectral
from graphcf.nn import Batch, Encoder, Supports, bpr, info_nce, l2
from graphcf.settings import Count, Positive, Weight


class SimGCL(QuickModel):
    """BPR on a clean pass, and a contrast between two noisy ones."""

    supports = Supports.ALL

    encoder: Encoder = spectral(
        depth=2, init=0.05, degree_power=0.3, skip_inputs=True, value_power=0.3
    )
    learning_rate: Positive = 0.08
    l2_factor: Weight = 0.45
    negatives: Count = 64
    contrast_weight: Weight = 0.06
    temperature: Positive = 0.18
    noise: Weight = 0.2
    anchors: Count = 1024

    def check(self) -> None:
        self.encoder.require_depth(1, "Noise between layers")

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        one, other = (self.encoder(noise=self.noise).output for _ in range(2))
        return self.total(
            bpr=bpr(encoding.output, batch),
            contrast=self.contrast_weight * self.contrast(one, other, batch),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )

    def contrast(self, one: Tensor, other: Tensor, batch: Batch) -> Tensor:
        """NCE between the views, among distinct users and among distinct items drawn uniformly."""
        draws = self.graph.sides(torch.rand(len(one), device=one.device))
        users, items = (side.topk(min(self.anchors, len(side))).indices for side in draws)
        nodes, sizes = torch.cat([users, items + self.graph.users]), [len(users), len(items)]
        views = (ops.gather(view, nodes).split(sizes) for view in (one, other))
        total = torch.zeros((), device=one.device)
        for anchors, keys in zip(*views, strict=True):
            targets = batch.share(torch.arange(len(keys), device=keys.device))
            total = total + info_nce(batch.share(anchors), keys, targets, self.temperature)
        return total


class XSimGCL(SimGCL):
    """One noisy pass serves both terms: its output is contrasted with one of its layers."""

    supports = Supports.ALL

    encoder: Encoder = spectral(depth=2, init=0.05, degree_power=0.3, skip_inputs=True)
    l2_factor: Weight = 0.4
    negatives: Count = 1
    contrast_weight: Weight = 0.12
    temperature: Positive = 0.2
    contrast_layer: Count = 1

    def check(self) -> None:
        self.encoder.require_depth(self.contrast_layer, "XSimGCL's contrast")

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(noise=self.noise, tap=self.contrast_layer)
        layer = encoding.layers[self.contrast_layer]
        return self.total(
            bpr=bpr(encoding.output, batch),
            contrast=self.contrast_weight * self.contrast(encoding.output, layer, batch),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )
