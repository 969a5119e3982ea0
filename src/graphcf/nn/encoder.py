"""Layer-0 inputs, edge weights, normalisation and depth: all of a method but its loss."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from graphcf import ops
from graphcf.errors import UserError
from graphcf.evaluation.reliability import held_out_reliability
from graphcf.nn.batch import Batch
from graphcf.nn.denoising import cosine_reliability, denoised
from graphcf.nn.graph import Graph
from graphcf.nn.start import spectral_start
from graphcf.nn.support import Supports
from graphcf.settings import Configurable, Count, Positive, Unit, Weight

# Cosine reliabilities centre on 0.6; held-out ones are spread evenly.
_THRESHOLDS = {"cosine": 0.45, "held_out": 0.05}


class Encoding(NamedTuple):
    """`output` is (nodes, width), and so are `layers[0]` and the layer that `tap` named.

    `weights` is (edges,), before normalising.
    """

    output: Tensor
    layers: dict[int, Tensor]
    weights: Tensor


class Encoder(Configurable, nn.Module):
    """Z = mean(X, PX, ..., P^depth X). docs/methods/composing.md explains each setting."""

    section, supports = "model.encoder.", Supports.ALL

    width: Count = 64
    depth: Annotated[int, Field(ge=0, le=64)] = 3
    init: Positive | Literal["xavier"] = 0.1
    start: Literal["random", "spectral"] = "random"
    degree_power: float = 0.0
    value_power: Weight = 0.0
    inputs: Literal["table", "structural", "structural_sum"] = "table"
    skip_inputs: bool = False
    normalisation: Literal["symmetric", "row"] = "symmetric"
    weighting: Literal["none", "propensity", "inverse_propensity"] = "none"
    weight_in_training: bool = True
    denoising: Literal["none", "hard", "soft"] = "none"
    reliability: Literal["cosine", "held_out"] = "cosine"
    threshold: Unit | None = None

    sparing = False  # no setting: set for a model that reads only the batch's rows
    given: ClassVar[Any] = None  # a function that gives the table, for a fit that goes on

    def check(self) -> None:
        if self.weighting != "none" or self.denoising != "none" or self.skip_inputs:
            self.require_depth(1, "Weighting edges, denoising them or skipping the inputs")
        if self.denoising == "none" and (
            self.reliability != "cosine" or self.threshold is not None
        ):
            raise UserError(
                "A reliability or threshold does nothing without denoising. "
                "Set model.encoder.denoising to hard or soft."
            )

    def require_depth(self, depth: int, purpose: str) -> None:
        if self.depth < depth:
            raise UserError(
                f"{purpose} needs propagation to layer {depth}, "
                f"but model.encoder.depth is {self.depth}."
            )

    def build(self, graph: Graph) -> None:
        self.graph, self.columns = graph, ops.Columns(self.width)
        self.table = nn.Parameter(torch.empty(graph.nodes, self.width))
        self._start(self.table.data)
        self._cut = _THRESHOLDS[self.reliability] if self.threshold is None else self.threshold
        # One weight stands for all edges until something tells them apart.
        kept = scoring = torch.ones(1, device=graph.device)
        if self.denoising != "none" and self.reliability == "held_out":
            reliability = held_out_reliability(graph.train_matrix, ops.arrays_on(graph.device))
            kept = scoring = self._denoise(kept.new_tensor(reliability))
        if self.weighting != "none":
            scoring = kept * graph.propensities ** (1 if self.weighting == "propensity" else -1)
        self.scoring_weights = nn.Buffer(scoring, persistent=False)
        training = scoring if self.weight_in_training else kept
        self.training_weights = nn.Buffer(training, persistent=False)
        _, (by_row, by_column), _ = self.normalised(None)
        self.scales = nn.Buffer(torch.stack([by_row, by_column]), persistent=False)
        if self.inputs != "table":
            # Over the mean degree, sums train at the rate and from the start that suit a table.
            scale = graph.nodes / (2 * graph.edges) if self.inputs == "structural" else 1
            summing = torch.stack([torch.full_like(by_row, scale), torch.ones_like(by_row)])
            self.summing = nn.Buffer(summing, persistent=False)

    def _start(self, table: Tensor) -> None:
        if self.given:
            # A row of zeros would get a huge gradient from any cosine.
            table.normal_(0, 1e-3).add_(self.given())
            return
        for side in self.graph.sides(table):
            nn.init.xavier_uniform_(side) if self.init == "xavier" else side.normal_(0, self.init)
        if self.start == "spectral" and self.init != "xavier":
            spectral_start(self.graph, table, self.degree_power, self.value_power)

    @ops.lazy_buffer
    def entries(self) -> Tensor:
        """The values of P in training, and those of its transpose."""
        _, *values = self.normalised(self.training_weights.expand(self.graph.edges))
        return torch.stack(values)  # type: ignore[arg-type]

    def forward(
        self,
        batch: Batch | None = None,
        *,
        tap: int = 0,
        table: Tensor | None = None,
        dropout: Tensor | None = None,
        noise: float = 0.0,
    ) -> Encoding:
        """Encode every node. A `sparing` encoder leaves out those that the batch does not touch.

        `tap` names a layer to keep, `table` replaces the encoder's own, `dropout` is a share of
        directed entries to drop, and `noise` moves every propagated layer by that length.
        """
        x = self.layer_zero(table)
        weights = self.edge_weights(x)
        if weights.data_ptr() != self.training_weights.data_ptr():
            adjacency = self.normalised(weights)
        elif len(self.training_weights) > 1 or dropout is not None:
            adjacency = ops.Adjacency(self.graph, *self.entries)
        else:
            adjacency = ops.Adjacency.scaled(self.graph, *self.scales)
        if dropout is not None:
            adjacency = ops.dropout(adjacency, dropout)
        if noise:
            layers = [x]
            for _ in range(self.depth):
                layers.append(ops.perturb(ops.spmm(adjacency, layers[-1]), noise))
            first, *rest = layers[self.skip_inputs :]
            output, tapped = sum(rest, first) / (1 + len(rest)), layers[tap]
        else:
            rows = self._touched(batch) if batch and self.sparing and self.depth else None
            output, tapped = self.propagate(adjacency, x, rows, tap)
        return Encoding(output, {tap: tapped, 0: x}, weights)

    def layer_zero(self, table: Tensor | None = None) -> Tensor:
        """A node's own row of the table or, if structural, the sum of its neighbours' rows."""
        table = self.columns.table(self.table if table is None else table)
        if self.inputs == "table":
            return table
        return ops.spmm(ops.Adjacency.scaled(self.graph, *self.summing), table)

    def edge_weights(self, x: Tensor) -> Tensor:
        """A weight for each edge, before normalising. `x` is layer 0, as (nodes, width)."""
        weights: Tensor = self.training_weights if self.training else self.scoring_weights
        weights = weights.expand(self.graph.edges)
        if self.denoising == "none" or self.reliability != "cosine":
            return weights
        return weights * self._denoise(cosine_reliability(x, self.graph.left, self.graph.right))

    def normalised(
        self, weights: Tensor | None, pattern: ops.Pattern | None = None
    ) -> ops.Adjacency:
        """P for these edge weights, on the graph or on another pattern."""
        pattern = self.graph if pattern is None else pattern
        return ops.normalised(pattern, weights, self.normalisation == "symmetric")

    def propagate(
        self, adjacency: ops.Adjacency, x: Tensor, rows: Tensor | None = None, tap: int = 0
    ) -> tuple[Tensor, Tensor]:
        """The output and layer `tap`, each (nodes, width). `rows` is `ops.propagate`'s."""
        if self.skip_inputs:
            first = ops.spmm(adjacency, x)
            return ops.propagate(adjacency, first, self.depth - 1, rows, max(tap - 1, 0))
        return ops.propagate(adjacency, x, self.depth, rows, tap)

    def _touched(self, batch: Batch) -> Tensor | None:
        """Shared negatives or a large batch touch most nodes, and a mask would only cost time."""
        is_small = batch.shared is None and batch.rows.shape[1] < self.graph.nodes // 4
        return self.graph.mask(*batch.rows[:3]) if is_small else None

    def _denoise(self, reliability: Tensor) -> Tensor:
        return denoised(reliability, self._cut, soft=self.denoising == "soft")
