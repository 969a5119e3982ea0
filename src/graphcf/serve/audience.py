"""How likely each user is to choose one item next."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend import MixScorer, Model
from graphcf.blend.candidates import score_every_item
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Queries, Scorer

_RIVALS = 4096  # Of more items, this many stand for all.


def chances(scorer: Scorer, item: int, seen: csr_array) -> NDArray:
    """For each trained user, log(their number of items x the item's share of their softmax).

    A model's own scores order one user's items only. The softmax puts all users on one scale.
    """
    (users, items), mix = scorer.train.shape, _as_mix(scorer)
    rivals = np.random.default_rng(0).permutation(items)[:_RIVALS]
    columns = np.array([item, *np.setdiff1d(rivals, item)])
    seen, shares = seen[:, columns], np.empty(users, np.float32)

    def fill(rows: slice) -> None:
        scores = mix.scores_of(Queries(np.arange(*rows.indices(users))), mix.train[rows], columns)
        scores[seen[rows].nonzero()] = -1e9
        scores -= scores.max(axis=1, keepdims=True)
        shares[rows] = scores[:, 0] - np.log(np.exp(scores).sum(axis=1))

    mix.arrays.for_users(
        fill, users, items if score_every_item(mix.signals.values()) else len(columns)
    )
    return shares + np.log(np.diff(mix.train.indptr) * len(columns) / items)


def _as_mix(scorer: Scorer) -> MixScorer:
    """A blend's scores are logits already, and it knows how to scale any other model's."""
    if isinstance(scorer, MixScorer):
        return scorer
    weight = 1.0 if type(scorer) is DotScorer else 2.0
    signals = {"model": Model().of(scorer)}
    return MixScorer(scorer.train, None, None, scorer, signals, {"model": weight})
