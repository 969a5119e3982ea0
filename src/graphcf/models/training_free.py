"""Baselines in closed form."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from graphcf.errors import UserError
from graphcf.models.base import Ranker
from graphcf.scoring.scorers import FilterScorer, ItemScorer, Scorer, most_popular, normalise
from graphcf.scoring.spectrum import top_singular
from graphcf.settings import Count, Positive, Weight

_BLOCK = 512


class TrainingFree(Ranker):
    """All the work is in `scorer`. A plain Trainer's `fit` ends after one empty step."""

    def configure_optimizers(self) -> None:
        return None

    def training_step(self, batch: Any) -> None:
        self.trainer.should_stop = True


class Popularity(TrainingFree):
    """The items with the most users."""

    def scorer(self) -> Scorer:
        return most_popular(self.graph.train_matrix)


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
        blocks = [slice(first, first + _BLOCK) for first in range(0, count, _BLOCK)]
        for rows in blocks:
            (by_item[rows] @ by_user).toarray(out=matrix[rows])
        matrix.flat[:: count + 1] += self.ridge or 50 * (train.nnz / count) ** 0.5
        # LAPACK inverts the transposed view in place, and fills only our lower triangle.
        if (
            lapack.spotrf(matrix.T, overwrite_a=True)[1]
            or lapack.spotri(matrix.T, overwrite_c=True)[1]
        ):
            raise UserError("EASE's matrix cannot be inverted. Raise model.ridge.")
        for rows in blocks:
            matrix[rows, rows] += np.tril(matrix[rows, rows], -1).T
            matrix[rows, rows.stop :] = matrix[rows.stop :, rows].T
        matrix /= -matrix.diagonal().copy()
        np.fill_diagonal(matrix, 0)
        return ItemScorer(train, matrix)


class GFCF(TrainingFree):
    """Shen et al., CIKM 2021. A linear graph filter plus an ideal low-pass one."""

    rank: Count | None = None
    low_pass_weight: Weight = 0.3

    def memory(self, users: int, items: int, edges: int) -> tuple[int, str]:
        graph = super().memory(users, items, edges)[0]
        return graph + 20 * (self.rank or 256) * (users + items), "Lower model.rank."

    def scorer(self) -> Scorer:
        train = self.graph.train_matrix
        rank = self.rank or min(256, 1 + min(train.shape) // 100)
        return FilterScorer(train, top_singular(normalise(train), rank)[2], self.low_pass_weight)
