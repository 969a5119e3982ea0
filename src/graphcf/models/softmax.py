"""Sampled softmax on LightGCN: Wu et al., TOIS 2024."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphcf import ops
from graphcf.models.base import Model
from graphcf.nn import Batch, l2
from graphcf.settings import Count, Positive, Weight


class SampledSoftmax(Model):
    """NCE(z_u, z_i; other rows' positives). It trains on cosines and scores by inner product."""

    learning_rate: Positive = 0.01
    l2_weight: Weight | None = 0.0
    temperature: Positive = 0.2
    negative_weight: Positive = 0.7
    negatives: Count = 2048

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        # Rows meet in groups, so that cost grows with the batch and not with its square.
        groups = batch.groups(self.negatives)
        nodes = [rows for each in groups for rows in (each.users, each.whole.positives)]
        vectors = ops.gather(encoding.output, torch.cat(nodes))
        units = F.normalize(vectors).split([len(each) for each in nodes])
        losses = []
        for group, users, items in zip(groups, units[::2], units[1::2], strict=True):
            positive = (users * group.share(items)).sum(dim=1) / self.temperature
            everything = ops.logsumexp_dot(users, items, 1 / self.temperature)
            losses.append(self.negative_weight * everything - positive)
        return self.total(
            softmax=torch.cat(losses).mean(),
            l2=self.l2_strength * l2(encoding.layers[0], batch, negatives=False),
        )
