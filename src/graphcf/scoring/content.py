"""Placing an item in the graph by its text and categories alone."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.catalogue import Catalogue
from graphcf.data.items import BLOCK
from graphcf.data.split import Split
from graphcf.kernels.threads import in_blocks
from graphcf.scoring.gram import Gram, degree_scaled
from graphcf.scoring.rows import unit_rows
from graphcf.scoring.spectrum import top_singular
from graphcf.scoring.storable import Plain
lazy from graphcf.data.features import Featuriser

_WIDTH, _SOLVER_STEPS, _MOST_ITEMS = 128, 12, 50_000


@dataclass(frozen=True, eq=False)
class Content(Plain):
    """A ridge regression from items' features to their `vectors` in the graph's spectrum.

    A new item enters a top 10 where its score for a user lies `threshold` deviations above the
    mean. That was fitted among so many new `rivals`.
    """

    kind = "content"
    featuriser: dict[str, Any]
    weights: NDArray  # (features, width)
    vectors: NDArray  # (trained items, width)
    threshold: float = 2.5
    rivals: int = 20

    @classmethod
    def of(cls, fold: Split) -> Self | None:
        if (items := fold.items) is None or items.featuriser is None:
            return None
        train = fold.train
        width = min(_WIDTH, max(min(train.shape) // 10, 4))  # More would be noise.
        vectors = unit_rows(top_singular(degree_scaled(train, damping=1), width, 2).right)
        vectors -= vectors.mean(axis=0)
        known = np.argsort(-fold.item_degrees[: train.shape[1]], kind="stable")[:_MOST_ITEMS]
        weights = ridge(items.features([fold.item_ids[row] for row in known]), vectors[known])
        return cls(asdict(items.featuriser), weights.astype(np.float16), vectors)

    def estimates(self, features: csr_array) -> NDArray:
        return unit_rows(features @ self.weights.astype(np.float32))

    def placed(self, catalogue: Catalogue, rows: NDArray) -> NDArray:
        """Unit vectors in half precision for these rows of a catalogue, or zeros if unknown."""
        found = np.empty((len(rows), self.weights.shape[1]), np.float16)
        featuriser = Featuriser(**self.featuriser)

        def fill(block: slice) -> None:
            if len(rows):
                found[block] = self.estimates(featuriser(catalogue.take(rows[block])))

        # A text model has threads of its own.
        in_blocks(fill, len(rows), BLOCK // 2, threads=1 if featuriser.text_model else None)
        return found


def ridge(features: csr_array, targets: NDArray) -> NDArray:
    """(F'F + I)^-1 F' Y, by conjugate gradients for each column."""
    gram, half = Gram(features, threads=True), np.empty_like(targets, order="C")
    residual = np.ascontiguousarray(features.T @ targets)
    weights = np.zeros_like(residual)
    direction = residual.copy()
    turned = np.empty_like(residual)

    def dots(a: NDArray, b: NDArray) -> NDArray:
        return np.einsum("ij,ij->j", a, b) + np.float32(1e-20)

    for _ in range(_SOLVER_STEPS):
        gram.step(gram.half(direction, half), direction, turned, 1, 1, 0)
        step = (before := dots(residual, residual)) / dots(direction, turned)
        weights += step * direction
        residual -= step * turned
        direction = residual + dots(residual, residual) / before * direction
    return weights
