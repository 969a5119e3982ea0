"""NCL, neighbourhood-enriched contrastive learning: Lin et al., WWW 2022."""

import logging

import torch
from torch import Tensor, nn

from graphcf import ops
from graphcf.errors import UserError
from graphcf.models.base import QuickModel, spectral
from graphcf.nn import (
    Batch,
    Encoder,
    Encoding,
    Graph,
    Supports,
    bpr,
    info_nce,
    kmeans,
    l2,
    side_info_nce,
)
from graphcf.settings import Count, Positive, Share, Weight, Whole

log = logging.getLogger(__name__)


class NCL(QuickModel):
    """LightGCN, with each node drawn to its even-hop neighbours and to its k-means prototype."""

    supports = Supports.ALL

    encoder: Encoder = spectral(init=0.15, degree_power=0.25, value_power=0.3)
    learning_rate: Positive = 0.17
    l2_factor: Weight = 1.2
    beta2: Share = 0.97
    negatives: Count = 64
    temperature: Positive = 0.07
    anchors: Count = 1024
    keys: Count | None = 1024
    structural_weight: Weight = 0.009
    structural_item_weight: Weight = 0.7
    structural_layer: Count = 2
    prototype_weight: Weight = 8e-5
    prototype_item_weight: Weight = 1.0
    prototypes: Count | None = None
    kmeans_rounds: Whole = 1
    warm_up_epochs: Whole | None = None

    def check(self) -> None:
        if self.structural_layer % 2:
            raise UserError("model.structural_layer must be even: odd layers hold the other side.")
        if self.structural_weight:
            self.encoder.require_depth(self.structural_layer, "NCL's structural contrast")

    def build(self, graph: Graph) -> None:
        super().build(graph)
        sides = graph.users, graph.items
        self.counts = [min(self.prototypes or min(1000, 1 + size // 8), size) for size in sides]
        if self.prototypes and min(sides) < self.prototypes:
            log.warning("Prototypes lowered to %d for users and %d for items.", *self.counts)
        # The users' centroids, then the items'. A node's cluster counts from its own side's first.
        self.centroids = nn.Buffer(torch.zeros(sum(self.counts), self.encoder.width))
        self.clusters = nn.Buffer(torch.zeros(graph.nodes, dtype=torch.int32))

    @torch.no_grad()
    def on_train_epoch_start(self) -> None:
        """The E-step. Rank 0's result holds for all, since a GPU's sums vary in their last bits."""
        half = (self.trainer.max_epochs or 0) // 2
        first = half if self.warm_up_epochs is None else self.warm_up_epochs
        self.warm = bool(self.prototype_weight) and self.current_epoch >= first
        if self.warm:
            sides = self.graph.sides(self.encoder.layer_zero())
            found = map(kmeans, sides, self.counts, [self.kmeans_rounds] * 2, strict=True)
            centroids, clusters = zip(*found, strict=True)
            self.centroids.copy_(self.trainer.strategy.broadcast(torch.cat(centroids).cpu()))
            self.clusters.copy_(self.trainer.strategy.broadcast(torch.cat(clusters).cpu()))

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch, tap=self.structural_layer if self.structural_weight else 0)
        anchors, off = batch.head(self.anchors), encoding.output.new_zeros(())
        return self.total(
            bpr=bpr(encoding.output, batch),
            structural=self.structural(encoding, anchors) if self.structural_weight else off,
            prototype=self.prototype(encoding, anchors) if self.warm else off,
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )

    def structural(self, encoding: Encoding, batch: Batch) -> Tensor:
        """NCE(E_k[n], E_0[n]; E_0 of every node on n's side)."""
        hop, own = encoding.layers[self.structural_layer], encoding.layers[0]
        users, items = side_info_nce(hop, own, self.graph, batch, self.temperature, self.keys)
        return self.structural_weight * (users + self.structural_item_weight * items)

    def prototype(self, encoding: Encoding, batch: Batch) -> Tensor:
        """NCE(E_0[n], n's centroid; all centroids of n's side)."""
        nodes = torch.cat([batch.users, batch.positives])
        anchors, targets = ops.gather(encoding.layers[0], nodes), self.clusters[nodes]
        sides = zip(
            anchors.chunk(2), self.centroids.split(self.counts), targets.chunk(2), strict=True
        )
        users, items = (info_nce(*side, self.temperature) for side in sides)
        return self.prototype_weight * (users + self.prototype_item_weight * items)
