"""Scorers and their stored form. Evaluation and serving both rank with them."""

from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.mix import MixScorer
from graphcf.scoring.scorers import BlendScorer, DotScorer, ItemScorer, Queries, Scorer

__all__ = [
    "BlendScorer",
    "DotScorer",
    "FilterScorer",
    "ItemScorer",
    "MixScorer",
    "Queries",
    "Scorer",
]
