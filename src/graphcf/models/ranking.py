"""Ranking a held-out part on the model's device, with the users shared among the ranks."""

import numpy as np
import torch
import torch.distributed as distributed
from numpy.typing import NDArray

from graphcf import ops
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import KS
from graphcf.serve.scorers import DotScorer, Queries, Scorer


def rank_holdout(scorer: Scorer, holdout: Holdout, device: torch.device) -> NDArray:
    """Every user's list, on every rank. None is repeated to fill a share, so scores are exact."""
    together = distributed.is_available() and distributed.is_initialized()
    rank, ranks = (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
    mine = np.array_split(np.arange(len(holdout.users)), ranks)[rank]
    users, seen = holdout.users[mine], holdout.seen[mine]
    if isinstance(scorer, DotScorer) and device.type != "cpu":
        arrays = scorer.users[users], scorer.items, seen.indptr, seen.indices
        queries, keys, starts, known = (torch.as_tensor(x, device=device) for x in arrays)
        lists = ops.topk(queries, keys, starts, known, max(KS))[0].cpu().numpy()
    else:
        lists = scorer.rank(Queries(users), seen, max(KS)).items
    shares = [lists] * ranks
    if together:
        distributed.all_gather_object(shares, lists)
    return np.concatenate(shares)
