"""The blend of model formats 1 and 2, which stored models still hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import top_by_score
from graphcf.scoring.scorers import Queries, Scorer

_BLEND_DEPTH = 200


@dataclass(frozen=True, eq=False)
class BlendScorer(Scorer):
    """Two scores, each standardised by the best unseen items."""

    kind = "blend"
    first: Scorer
    second: Scorer
    weight: float

    def of_the_same_kind(self, mix: Any) -> BlendScorer:
        """This way of mixing, on the model and the filter of a `MixScorer`."""
        return BlendScorer(mix.train, mix.model, mix.signals["filter"].scorer, self.weight)

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        first, second = (scorer.scores(queries, seen) for scorer in (self.first, self.second))
        for scores in (first, second):
            top = np.ma.masked_invalid(top_by_score(scores, seen, _BLEND_DEPTH).scores)
            scores -= top.mean(axis=1, keepdims=True).filled(0).astype(np.float32)
            deviation = top.std(axis=1, keepdims=True).filled(0).astype(np.float32)
            scores /= np.where(deviation > 0, deviation, 1)
        return first + np.float32(self.weight) * (second - first)
