"""Ranking a held-out part on the model's device, with the users shared among the ranks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphcf import ops
from graphcf.evaluation.holdout import Holdout
from graphcf.ranks import Ranks
from graphcf.scoring.scorers import Scorer


class Fitted(NamedTuple):
    scorer: Scorer
    device: torch.device = torch.device("cpu")
    steps: int = 0
    epoch: int = 0


def rank_holdout(scorer: Scorer, holdout: Holdout, device: torch.device) -> NDArray:
    scorer = scorer.on(ops.arrays_on(device))
    return _shared(
        holdout,
        lambda mine: scorer.rank(holdout.queries.block(mine), holdout.seen[mine], holdout.k)[0],
    )


def rank_vectors(users: Tensor, items: Tensor, holdout: Holdout) -> NDArray:
    """The same for vectors that are on the device already."""

    def rank(mine: slice) -> NDArray:
        seen = holdout.seen[mine]
        arrays = holdout.users[mine], seen.indptr, seen.indices
        rows, starts, known = (torch.as_tensor(x, device=items.device) for x in arrays)
        return ops.topk(users[rows], items, starts, known, holdout.k)[0].cpu().numpy()

    return _shared(holdout, rank)


def _shared(holdout: Holdout, rank: Callable[[slice], NDArray]) -> NDArray:
    """Every user's list, on every rank. None is repeated to fill a share, so scores are exact."""
    ranks = Ranks.connected()
    return np.concatenate(ranks.gather(rank(ranks.block(len(holdout.users)))))
