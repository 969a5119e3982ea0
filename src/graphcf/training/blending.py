"""Mixing a model's scores with GF-CF's."""

import logging

import numpy as np

from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import KS
from graphcf.kernels.ranking import top_by_score
from graphcf.kernels.threads import in_blocks
from graphcf.models import GFCF
from graphcf.scoring.scorers import BlendScorer, Queries, Scorer
from graphcf.training.datamodule import DataModule
from graphcf.training.recipe import Fitted, Recipe

log = logging.getLogger(__name__)

WEIGHTS = tuple(step / 10 for step in range(11))


def blended(fitted: Fitted, recipe: Recipe, data: DataModule) -> Fitted:
    if not recipe.blend:
        return fitted
    graph_filter, weight = GFCF(), recipe.blend
    graph_filter.build(data.graph)
    first, second = fitted.scorer, graph_filter.scorer()
    if weight == "auto" and not data.parts.valid.nnz:
        log.warning("There is no validation part to choose the blend on, so it is half and half.")
        weight = 0.5
    if isinstance(weight, str):
        holdout = Holdout(data.parts, "valid", data.valid_users)
        weight = best_weight(first, second, holdout, recipe.monitor)
        log.info("On validation, GF-CF's best share of the blend is %g.", weight)
    return fitted._replace(scorer=BlendScorer(first.train, first, second, weight))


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
