"""LightGCN: He et al., SIGIR 2020."""

from torch import Tensor

from graphcf.models.base import Batches, QuickModel, spectral
from graphcf.nn import Batch, Encoder, Supports, bpr, l2
from graphcf.settings import Count, Positive


class LightGCN(QuickModel):
    """BPR on the mean of the propagated layers. At depth 0 it is BPR-MF."""

    supports, batches = Supports.ALL, Batches(8, 0.3)

    encoder: Encoder = spectral(init=0.15, degree_power=0.2, value_power=0.3)
    learning_rate: Positive = 0.25
    negatives: Count = 64

    def default_l2(self) -> float:
        """With many negatives, the best weight follows the number of pairs alone."""
        if self.negatives == 1:
            return super().default_l2()
        at_depth_3 = min(max(8e-4 * (1e5 / self.graph.edges) ** 0.4, 2e-4), 2.5e-3)
        return at_depth_3 * (4 / (self.encoder.depth + 1)) ** 2

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        return self.total(
            bpr=bpr(encoding.output, batch),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )
