"""DirectAU, alignment and uniformity: Wang et al., KDD 2022."""

from typing import Literal

import torch
from torch import Tensor

from graphcf import ops
from graphcf.models.base import QuickModel, spectral
from graphcf.nn import Batch, Encoder, Supports, alignment, l2, uniformity
from graphcf.settings import Count, Positive, Weight


class DirectAU(QuickModel):
    """No negatives: pairs are drawn together on the unit sphere, and each side spreads out."""

    supports = Supports.ALL

    encoder: Encoder = spectral(depth=2, degree_power=0.5, skip_inputs=True)
    learning_rate: Positive = 0.04
    negatives: Literal[1] = 1  # It reads none.
    l2_weight: Weight | None = 0.01
    uniformity_weight: Weight = 0.5
    anchors: Count = 1024

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        pairs, sample = (
            ops.gather(encoding.output, torch.cat([rows.users, rows.positives])).chunk(2)
            for rows in (batch, batch.whole.head(self.anchors))
        )
        return self.total(
            alignment=alignment(*pairs),
            uniformity=self.uniformity_weight * (uniformity(sample[0]) + uniformity(sample[1])) / 2,
            l2=self.l2_strength * l2(encoding.layers[0], batch, negatives=False),
        )
