"""LightGCN: He et al., SIGIR 2020."""

from torch import Tensor

from graphcf.models.base import Model
from graphcf.nn import Batch, Supports, bpr, l2


class LightGCN(Model):
    """BPR on the mean of the propagated layers. At depth 0 it is BPR-MF."""

    supports = Supports.ALL

    def training_step(self, batch: Batch) -> Tensor:
        encoding = self.encoder(batch)
        return self.total(
            bpr=bpr(encoding.output, batch),
            l2=self.l2_strength * l2(encoding.layers[0], batch),
        )
