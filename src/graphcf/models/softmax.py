"""Sampled softmax on LightGCN: Wu et al., TOIS 2024."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.models.base import QuickModel, spectral
from graphcf.nn import Batch, Encoder, Supports, l2, shared_softmax
from graphcf.settings import Count, Positive, Share, Weight


class SampledSoftmax(QuickModel):
    """NCE(z_u, z_i; sampled items). It trains on cosines and scores by inner product."""

    supports = Supports.ALL

    encoder: Encoder = spectral(depth=2, degree_power=0.5, skip_inputs=True)
    learning_rate: Positive = 0.03
    l2_weight: Weight | None = 0.0
    temperature: Positive = 0.2
    negative_weight: Positive = 1.0
    negatives: Count = 1024
    uniform_share: Share = 0.33

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder()
        positive, log_sum = (
            shared_softmax(
                encoding.output,
                self.graph,
                batch,
                self.negatives,
                self.uniform_share,
                self.temperature,
            )
            if self.uniform_share
            else self.in_groups(encoding.output, batch)
        )
        terms = {"softmax": self.negative_weight * log_sum - positive}
        if self.l2_strength:
            terms["l2"] = self.l2_strength * l2(encoding.layers[0], batch, negatives=False)
        return self.total(**terms)

    def in_groups(self, z: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """The same two means where each row's negatives are the positives of its own group."""
        groups = batch.groups(self.negatives)
        nodes = [rows for each in groups for rows in (each.users, each.whole.positives)]
        units = ops.unit(ops.gather(z, torch.cat(nodes))).split([len(each) for each in nodes])
        positives, log_sums = [], []
        for group, users, items in zip(groups, units[::2], units[1::2], strict=True):
            positives.append((users * group.share(items)).sum(dim=1) / self.temperature)
            log_sums.append(ops.logsumexp_dot(users, items, 1 / self.temperature))
        return torch.cat(positives).mean(), torch.cat(log_sums).mean()
