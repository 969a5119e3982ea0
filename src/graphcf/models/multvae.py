"""MultVAE, a variational autoencoder with a multinomial likelihood: Liang et al., WWW 2018."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphcf import ops
from graphcf.models.base import Batches, Model
from graphcf.nn import Batch, Encoder, Graph, Supports
from graphcf.scoring import NetworkScorer, Scorer
from graphcf.settings import Count, Positive, Share, Weight


class MultVAE(Model):
    """A user's items -> a hidden layer -> a normal code -> a hidden layer -> a softmax of items.

    The items' rows of the encoder's table are the first layer's weights.
    """

    supports, batches = Supports.CAPTURE, Batches(40, 1.0)

    encoder: Encoder = Encoder(depth=0, width=256, init=0.05)
    learning_rate: Positive = 0.003
    negatives: Literal[1] = 1  # It reads none.
    code_width: Count = 64
    dropout: Share = 0.5
    kl_weight: Weight = 0.2
    anchors: Count = 512

    def build(self, graph: Graph) -> None:
        super().build(graph)
        hidden = self.encoder.width
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.encode = nn.Linear(hidden, 2 * self.code_width)
        self.decode = nn.Linear(self.code_width, hidden)
        self.output = nn.Linear(hidden, graph.items)
        self.progress = nn.Buffer(torch.zeros(()), persistent=False)

    def on_train_epoch_start(self) -> None:
        self.progress.fill_(min(2 * self.current_epoch / max(self.trainer.max_epochs or 1, 1), 1))

    def training_step(self, batch: Batch) -> Tensor:
        chosen = self.graph.dense_rows(batch.head(self.anchors).users)
        inputs = F.dropout(ops.unit(chosen), self.dropout)
        hidden = (inputs @ self.graph.sides(self.encoder.table)[1] + self.bias).tanh()
        mean, log_variance = self.encode(hidden).chunk(2, dim=1)
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        logits = self.output(self.decode(code).tanh())
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1).mean() / 2
        return self.total(
            likelihood=F.cross_entropy(logits, chosen),
            kl=self.kl_weight * self.progress * divergence,
        )

    def scorer(self) -> Scorer:
        """It decodes the code's mean, for any user's items."""
        mean = slice(self.code_width)
        arrays = (
            *(self.graph.sides(self.encoder.table)[1], self.bias),
            *(
                self.encode.weight[mean].T @ self.decode.weight.T,
                self.decode(self.encode.bias[mean]),
            ),
            *(self.output.weight, self.output.bias),
        )
        return NetworkScorer(
            self.graph.train_matrix, *(a.detach().cpu().numpy().copy() for a in arrays)
        )
