"""Mixing a model's scores with GF-CF's."""

import numpy as np

from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import KS
from graphcf.kernels.ranking import in_blocks, top_by_score
from graphcf.serve.scorers import BlendScorer, Queries, Scorer

WEIGHTS = tuple(step / 10 for step in range(11))


def best_weight(first: Scorer, second: Scorer, holdout: Holdout, monitor: str) -> float:
    """The second scorer's weight that does best on validation. Users are scored just once."""
    blend = BlendScorer(first.train, first, second, 0)
    lists = np.empty((len(WEIGHTS), len(holdout.users), max(KS)), np.int32)

    def rank(rows: slice) -> None:
        seen = holdout.seen[rows]
        one, other = blend.standardised(Queries(holdout.users[rows]), seen)
        for index, weight in enumerate(WEIGHTS):
            lists[index, rows] = top_by_score(blend.mix(one, other, weight), seen, max(KS)).items

    in_blocks(rank, len(holdout.users))
    return WEIGHTS[int(np.argmax([holdout.curves(each)[monitor] for each in lists]))]
