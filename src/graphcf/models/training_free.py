"""Baselines in closed form."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from graphcf import ops
from graphcf.errors import UserError
from graphcf.kernels.threads import in_blocks
from graphcf.models.base import Ranker
from graphcf.scoring.dots import most_popular
from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.items import ItemScorer
from graphcf.scoring.neighbours import NeighbourScorer, co_occurrences
from graphcf.scoring.scorers import Scorer
from graphcf.scoring.spectrum import top_singular
from graphcf.settings import Count, Positive, Unit, Weight

_BLOCK = 512
_NODES_PER_VECTOR, _MOST_VECTORS = 100, 256


class TrainingFree(Ranker):
    """All the work is in `scorer`. A plain Trainer's `fit` ends after one empty step."""

    @property
    def passes(self) -> int:
        """How often scoring a user goes over the graph, at most."""
        return 1

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: Any) -> None:
        self.trainer.should_stop = True


class Popularity(TrainingFree):
    """The items with the most users."""

    def scorer(self) -> Scorer:
        return most_popular(self.graph.train_matrix)


class ItemKNN(TrainingFree):
    """Each item's closest `neighbours` by shared users, with a user of n items counting 1 / n."""

    neighbours: Count = 100
    own_power: Unit = 0.6
    neighbour_power: Unit = 0.8
    shrinkage: Weight = 100.0

    def scorer(self) -> Scorer:
        train, powers = self.graph.train_matrix, (self.own_power, self.neighbour_power)
        return NeighbourScorer(
            train, co_occurrences(train, self.neighbours, powers, self.shrinkage)
        )


class EASE(TrainingFree):
    """Steck, WWW 2019. G = (R'R + lambda I)^-1, and W_ij = -G_ij / G_jj off the diagonal."""

    ridge: Positive | None = None

    def memory(self, users: int, items: int, edges: int) -> tuple[int, str]:
        remedy = (
            "EASE keeps an items x items matrix: raise data.min_item_users, or use model=gf_cf."
        )
        return 4 * items * (items + 8 * _BLOCK) + super().memory(users, items, edges)[0], remedy

    def scorer(self) -> Scorer:
        train = self.graph.train_matrix
        by_user, count = train.astype(np.float32), train.shape[1]
        by_item, matrix = by_user.T.tocsr(), np.empty((count, count), np.float32)
        in_blocks(lambda rows: (by_item[rows] @ by_user).toarray(out=matrix[rows]), count, _BLOCK)
        matrix.flat[:: count + 1] += self.ridge or 50 * (train.nnz / count) ** 0.5
        if (inverse := ops.arrays_on(self.device).inverse(matrix)) is None:
            raise UserError("EASE's matrix cannot be inverted. Raise model.ridge.")
        inverse /= -inverse.diagonal().copy()
        np.fill_diagonal(inverse, 0)
        return ItemScorer(train, inverse)


class GraphFilter(TrainingFree):
    """A polynomial of the item graph, plus an ideal low-pass filter of `rank` vectors."""

    rank: Count | None = None
    pairs_per_vector: Count | None = 2000
    low_pass_weight: Weight = 0.3

    def memory(self, users: int, items: int, edges: int) -> tuple[int, str]:
        graph = super().memory(users, items, edges)[0]
        return graph + 20 * (self.rank or _MOST_VECTORS) * (users + items), "Lower model.rank."

    def basis(self) -> NDArray:
        """The leading right singular vectors of D_U^-1/2 R D_I^-1/2, as (items, rank)."""
        train = self.graph.train_matrix
        for_pairs = train.nnz // self.pairs_per_vector if self.pairs_per_vector else 0
        rank = self.rank or min(
            _MOST_VECTORS, 1 + min(train.shape) // _NODES_PER_VECTOR + for_pairs
        )
        return top_singular(degree_scaled(train), rank, arrays=ops.arrays_on(self.device)).right


class GFCF(GraphFilter):
    """Shen et al., CIKM 2021. The polynomial is the item graph itself."""

    def scorer(self) -> Scorer:
        return FilterScorer(self.graph.train_matrix, self.basis(), self.low_pass_weight)


class ChebyCF(GraphFilter):
    """Kim et al., SIGIR 2025. The polynomial follows a curve with a plateau in its middle."""

    low_pass_weight: Weight = 0.6
    order: Annotated[int, Field(ge=1, le=64)] = 4
    flatness: Positive = 1.5
    degree_power: Unit = 0.3

    @property
    def passes(self) -> int:
        return self.order

    def scorer(self) -> Scorer:
        train, power = self.graph.train_matrix, self.degree_power
        return FilterScorer(
            train, self.basis(), self.low_pass_weight, self.coefficients(), power, power
        )

    def coefficients(self) -> list[float]:
        """Of h(t) = 1/2 - sign(t) |t|^flatness / 2, with the authors' points and rounding."""
        steps = np.arange(self.order + 1)
        points = np.cos(steps * np.pi / self.order).round(3)
        heights = (0.5 - np.sign(points) * abs(points) ** self.flatness / 2).round(3)
        series = np.cos(np.outer(steps, steps + 0.5) * np.pi / len(steps)) @ heights
        return (series * np.where(steps, 2, 1) / len(steps)).tolist()
