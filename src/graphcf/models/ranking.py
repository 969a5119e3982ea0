"""Ranking a held-out part on the model's device, with the users shared among the ranks."""

import numpy as np
import torch
from numpy.typing import NDArray

from graphcf import ops
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import KS
from graphcf.ranks import Ranks
from graphcf.scoring.scorers import DotScorer, Scorer


def rank_holdout(scorer: Scorer, holdout: Holdout, device: torch.device) -> NDArray:
    """Every user's list, on every rank. None is repeated to fill a share, so scores are exact."""
    ranks = Ranks.connected()
    mine = ranks.block(len(holdout.users))
    users, seen = holdout.users[mine], holdout.seen[mine]
    if type(scorer) is DotScorer:
        arrays = scorer.users[users], scorer.items, seen.indptr, seen.indices
        queries, keys, starts, known = (torch.as_tensor(x, device=device) for x in arrays)
        lists = ops.topk(queries, keys, starts, known, max(KS))[0].cpu().numpy()
    else:
        lists = scorer.rank(holdout.queries.block(mine), seen, max(KS)).items
    return np.concatenate(ranks.gather(lists))
