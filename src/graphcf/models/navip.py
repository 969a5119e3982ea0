"""Navip, neighbour aggregation via inverse propensity: Kim et al., CIKM 2022."""

from torch import Tensor, nn

from graphcf.models.base import spectral
from graphcf.models.lightgcn import LightGCN
from graphcf.nn import Batch, Encoder, Graph, Supports, bpr, l2
from graphcf.settings import Share, Unit, Weight


class Navip(LightGCN):
    """LightGCN on a graph whose edges weigh 1 / propensity, optionally with the IPS loss."""

    supports = Supports.ALL

    encoder: Encoder = spectral(
        init=0.2,
        degree_power=0.2,
        normalisation="row",
        weighting="inverse_propensity",
        value_power=0.3,
    )
    beta2: Share = 0.95
    l2_factor: Weight = 0.7
    ips_loss: bool = False
    min_propensity: Unit = 0.05

    def build(self, graph: Graph) -> None:
        super().build(graph)
        inverse = 1 / graph.propensities.clamp(min=self.min_propensity)
        self.ips = nn.Buffer(inverse / inverse.mean(), persistent=False)

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        return self.total(
            bpr=bpr(encoding.output, batch, self.ips[batch.edges] if self.ips_loss else None),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )
