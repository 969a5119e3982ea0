"""RGCF, robust graph collaborative filtering: Tian et al., SIGIR 2022."""

import torch
from torch import Tensor

from graphcf.models.base import Batches, QuickModel, spectral
from graphcf.nn import Batch, Encoder, Encoding, Keys, Supports, bpr, l2, node_info_nce
from graphcf.nn.denoising import cosine_reliability
from graphcf.settings import Count, Positive, Share, Unit, Weight


class RGCF(QuickModel):
    """BPR on a denoised graph, whose users must agree with those of a graph with added edges."""

    supports, batches = Supports.ALL, Batches(5, 0.3)
    weighs_edges = True

    encoder: Encoder = spectral(
        init=0.17,
        degree_power=0.3,
        inputs="structural",
        normalisation="symmetric",
        denoising="soft",
        value_power=0.3,
    )
    learning_rate: Positive = 0.14
    beta2: Share = 0.85
    l2_factor: Weight = 1.2
    negatives: Count = 64
    diversity_weight: Weight = 0.01
    added_share: Unit = 0.1
    temperature: Positive = 0.12
    anchors: Count = 512
    keys: Count | None = 1024

    def check(self) -> None:
        if self.diversity_weight:
            self.encoder.require_depth(1, "RGCF's diversity graph")

    @torch.no_grad()
    def on_train_epoch_start(self) -> None:
        """Draw as many unobserved pairs as there are edges, and add the most reliable."""
        if self.diversity_weight:
            graph = self.graph
            users, items = graph.unobserved(graph.edges)
            reliability = cosine_reliability(self.encoder.layer_zero(), users, items)
            count = min(round(self.added_share * graph.edges), len(users))
            best = reliability.topk(count).indices.sort().values
            self.diverse = graph.with_edges(users[best], items[best])

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        anchors, off = batch.head(self.anchors), encoding.output.new_zeros(())
        return self.total(
            bpr=bpr(encoding.output, batch),
            diversity=self.diversity(encoding, anchors) if self.diversity_weight else off,
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )

    def diversity(self, encoding: Encoding, batch: Batch) -> Tensor:
        """NCE(z_u, z'_u; z' of all users), with z' from the diversity graph."""
        x, added = encoding.layers[0], slice(self.graph.edges, None)
        reliability = cosine_reliability(x, self.diverse.left[added], self.diverse.right[added])
        weights = torch.cat([encoding.weights, reliability])
        adjacency = self.encoder.normalised(weights, self.diverse)
        keys = Keys.draw(self.graph, range(self.graph.users), self.keys)
        other, _ = self.encoder.propagate(adjacency, x, self.graph.mask(batch.users, keys.nodes))
        (users,) = node_info_nce(encoding.output, other, [(batch.users, keys)], self.temperature)
        return self.diversity_weight * users
