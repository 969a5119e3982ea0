"""BUIR, bootstrapping user and item representations: Lee et al., SIGIR 2021."""

from typing import Literal

import torch
from pytorch_lightning import Callback
from torch import Tensor, nn

from graphcf import ops
from graphcf.models.base import Batches, QuickModel, spectral
from graphcf.models.callbacks import MovingAverage
from graphcf.nn import Batch, Encoder, Graph, Supports, alignment, l2
from graphcf.settings import Positive, Share, Unit, Weight


class BUIR(QuickModel):
    """No negatives: each side of a pair predicts a slow copy's vector for the other side.

    At depth 0 it is BUIR-ID, and deeper BUIR-NB.
    """

    supports, batches = Supports.ALL, Batches(30, 0.7)
    weighs_edges = True

    encoder: Encoder = spectral(depth=1, init=0.1, degree_power=-0.2)
    learning_rate: Positive = 0.03
    negatives: Literal[1] = 1  # It reads none.
    l2_weight: Weight | None = 0.0
    weight_decay: Weight = 1e-5
    momentum: Unit = 0.92
    max_dropout: Share = 0.2
    predictor_start: Literal["random", "identity"] = "identity"

    def check(self) -> None:
        if self.max_dropout:
            self.encoder.require_depth(1, "Dropping neighbours (model.max_dropout)")

    def build(self, graph: Graph) -> None:
        super().build(graph)
        self.predictor = nn.Linear(self.encoder.width, self.encoder.width)
        if self.predictor_start == "identity":
            nn.init.eye_(self.predictor.weight)
            nn.init.zeros_(self.predictor.bias)
        self.target = nn.Buffer(self.encoder.table.detach().clone())

    def configure_callbacks(self) -> list[Callback]:
        average = MovingAverage("encoder.table", "target", self.momentum)
        return [average, *super().configure_callbacks()]

    def training_step(self, batch: Batch) -> Tensor:
        online = self.encoder(batch, dropout=self.dropout())
        with torch.no_grad():
            target = self.encoder(batch, dropout=self.dropout(), table=self.target).output
        nodes = torch.cat([batch.users, batch.positives])
        partners = torch.cat([batch.positives, batch.users])
        predictions = self.predictor(ops.gather(online.output, nodes))
        terms = {"bootstrap": 2 * alignment(predictions, ops.gather(target, partners))}
        if self.l2_strength:
            terms["l2"] = self.l2_strength * l2(online.layers[0], batch, negatives=False)
        return self.total(**terms)

    def dropout(self) -> Tensor | None:
        return self.max_dropout * torch.rand((), device=self.device) if self.max_dropout else None

    def vectors(self) -> tuple[Tensor, ...]:
        """q(h_u) . h_i + h_u . q(h_i) as one inner product."""
        users, items = super().vectors()
        predict = self.predictor
        return torch.cat([predict(users), users], dim=1), torch.cat([items, predict(items)], dim=1)

    def diagnostics(self) -> dict[str, Tensor]:
        drift = (self.encoder.table - self.target).norm() / self.target.norm()
        return super().diagnostics() | {"target_drift": drift}
