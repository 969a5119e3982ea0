"""How well the audit tells planted random pairs from real ones: `audit_auc.py [PRESET]`."""

import sys

import numpy as np
from scipy.stats import mannwhitneyu

from graphcf.evaluation.reliability import held_out_reliability
from graphcf.training import DataModule

split = DataModule(preset=sys.argv[1] if sys.argv[1:] else "ml1m", noise=0.2).fold
users, items = split.history.nonzero()
planted = split.planted.copy()
planted.resize(split.history.shape)
is_planted = planted[users, items]
for name, scores in (
    ("audit", held_out_reliability(split.history)),
    ("item popularity", np.bincount(items)[items]),
):
    wins = mannwhitneyu(
        scores[~is_planted].astype(float), scores[is_planted].astype(float)
    ).statistic
    print(f"{name}: AUC {wins / is_planted.sum() / (~is_planted).sum():.3f}")
