"""What all models share: becoming a scorer, being scored, and for most, an encoder and Adam."""

import math
from dataclasses import field
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from numpy.typing import NDArray
from pytorch_lightning import Callback, LightningModule
from torch import Tensor

from graphcf import ops
from graphcf.errors import UserError
from graphcf.evaluation.holdout import Holdout
from graphcf.models.callbacks import EpochSeed, LossLog
from graphcf.models.ranking import rank_holdout, rank_vectors
from graphcf.nn import Encoder, Graph
from graphcf.nn.support import Supports, supported
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Scorer
from graphcf.settings import Configurable, Count, Positive, Share, Weight

# The graph takes 8 bytes, and a step's triples or the spectral start the rest.
_BYTES_PER_PAIR, _BYTES_PER_WEIGHTED_PAIR = 30, 90
_DRAWN_AT_ONCE = 2**21  # triples, in a small graph
# Weights, Adam's moments, the best epoch's copy, layers and their gradients; vectors for scoring.
_SPLIT_TABLES, _WHOLE_TABLES = 14, 2


class Batches(NamedTuple):
    """What a DataModule serves a model unless it is told otherwise: that of its `length`."""

    steps_per_epoch: int
    edge_power: float


class Ranker(Configurable, LightningModule):
    """Anything that ends as a scorer."""

    section = "model."
    batches: ClassVar[Batches] = Batches(40, 0.0)

    def can(self, way: Supports) -> bool:
        """Whether the model's class and its encoder's both declare it."""
        return all(way in supported(part) for part in (self, getattr(self, "encoder", self)))

    @classmethod
    def load_from_checkpoint(cls, *_: Any, **__: Any) -> Any:
        raise UserError(
            "A model's shape depends on its graph, which no checkpoint holds. "
            "graphcf.load_module(RUN) builds it, at the epoch that the run reported."
        )

    def setup(self, stage: str) -> None:
        if not hasattr(self, "graph"):
            self.build(self.trainer.datamodule.graph)  # type: ignore[attr-defined]

    def build(self, graph: Graph) -> None:
        """Create whatever depends on the data's size."""
        self.graph = graph

    def scorer(self) -> Scorer:
        raise NotImplementedError

    def fitted(self, graph: Graph, device: torch.device) -> Scorer:
        """Without training. The graph stays where it is, and the work is done on the device."""
        self.to(device).build(graph)
        return self.scorer()

    def lists(self, holdout: Holdout) -> NDArray:
        return rank_holdout(self.scorer(), holdout, self.device)

    def memory(self, users: int, items: int, edges: int) -> tuple[int, str]:
        """Roughly the most bytes that fitting takes, and the setting that lowers it."""
        return (
            _BYTES_PER_PAIR * edges,
            "Keep fewer pairs with data.min_user_items or data.min_item_users.",
        )

    def validation_step(self, holdout: Holdout) -> None:
        curves = holdout.curves(self.lists(holdout))
        self._log_scores("valid", curves)

    def test_step(self, holdout: Holdout) -> None:
        scores = holdout.scores(self.lists(holdout))
        self._log_scores("test", scores.overall)

    def _log_scores(self, part: str, scores: dict[str, float]) -> None:
        named = {f"{part}/{name}": value for name, value in scores.items()}
        self.log_dict(named, batch_size=1, sync_dist=True)


class Model(Ranker):
    """An encoder and an objective. A subclass writes `training_step` and ends it with `total`."""

    weighs_edges: ClassVar[bool] = False  # whether its step does, whatever the encoder's settings

    encoder: Encoder = field(default_factory=Encoder)
    learning_rate: Positive = 0.07
    beta1: Share = 0.9
    beta2: Share = 0.999
    schedule: Literal["cosine", "constant"] = "cosine"
    l2_weight: Weight | None = None
    l2_factor: Weight = 1.0
    weight_decay: Weight = 0.0
    negatives: Count = 1

    def build(self, graph: Graph) -> None:
        super().build(graph)
        self.encoder.build(graph)
        self.encoder.sparing = self.can(Supports.BATCH_ROWS)
        derived = self.l2_factor * self.default_l2()
        self.l2_strength = derived if self.l2_weight is None else self.l2_weight

    def default_l2(self) -> float:
        """Small data and short histories need more, and so does a mean over fewer layers."""
        at_depth_3 = min(max(22 * self.graph.users / self.graph.edges**1.5, 5e-4), 1e-2)
        return min(at_depth_3 * (4 / (self.encoder.depth + 1)) ** 2, 4e-2)

    def draw_negatives(self, users: Tensor) -> Tensor:
        """An item node for each user node. A class that overrides it gets no shared negatives."""
        return self.graph.negatives(users)

    def total(self, **terms: Tensor) -> Tensor:
        """The sum of the terms. Each is logged under its name."""
        values = torch.stack([ops.whole(term) for term in terms.values()])
        self.terms = tuple(terms), values.detach()
        return values.sum()

    def vectors(self) -> tuple[Tensor, ...]:
        """Vectors of (users, d) and (items, d), whose inner products are the scores."""
        return self.graph.sides(ops.whole(self.encoder().output))

    def diagnostics(self) -> dict[str, Tensor]:
        """Values to log after each epoch."""
        if self.encoder.denoising == "none":
            return {}
        return {"pruned_share": (self.encoder().weights == 0).float().mean()}

    @torch.no_grad()
    def scorer(self) -> Scorer:
        was_training = self.training
        users, items = (side.to("cpu", copy=True).numpy() for side in self.eval().vectors())
        self.train(was_training)
        return DotScorer(self.graph.train_matrix, users, items)

    def lists(self, holdout: Holdout) -> NDArray:
        if type(self).scorer is not Model.scorer or holdout.queries.added is not None:
            return super().lists(holdout)
        users, items = self.vectors()
        return rank_vectors(users, items, holdout)

    def memory(self, users: int, items: int, edges: int, shards: int = 1) -> tuple[int, str]:
        """On each rank. docs/sweeps.md works through an example."""
        encoder, remedy = self.encoder, super().memory(users, items, edges)[1]
        is_weighted = self.weighs_edges or (encoder.weighting, encoder.denoising) != (
            "none",
            "none",
        )
        graph = edges * (_BYTES_PER_WEIGHTED_PAIR if is_weighted else _BYTES_PER_PAIR)
        graph += _BYTES_PER_PAIR * min(edges, _DRAWN_AT_ONCE)
        width = encoder.width
        columns = _SPLIT_TABLES * math.ceil(width / shards) + _WHOLE_TABLES * width
        tables = 4 * (users + items) * columns
        narrower = "Lower model.encoder.width, or raise trainer.devices."
        return graph + tables, narrower if tables > graph else remedy

    def configure_optimizers(self) -> Any:
        adam = torch.optim.Adam(
            self.parameters(),
            self.learning_rate,
            (self.beta1, self.beta2),
            weight_decay=self.weight_decay,
            fused=True,
        )
        if self.schedule == "constant":
            return adam
        steps = self.trainer.estimated_stepping_batches
        decay = torch.optim.lr_scheduler.LambdaLR(
            adam, lambda step: (1 + math.cos(math.pi * step / steps)) / 2
        )
        return {"optimizer": adam, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

    def configure_callbacks(self) -> list[Callback]:
        return [EpochSeed(), LossLog()]


class QuickModel(Model):
    """A model that trains in a few hundred steps, so Adam must forget its moments sooner."""

    batches = Batches(10, 0.3)

    beta1: Share = 0.8
    beta2: Share = 0.98


def spectral(**settings: Any) -> Any:
    """A default encoder with these settings, whose table starts from the graph's spectrum."""
    return field(default_factory=lambda: Encoder(start="spectral", **settings))
