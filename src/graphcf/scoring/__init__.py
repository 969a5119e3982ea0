"""Scorers and their stored form. Evaluation and serving both rank with them."""

from graphcf.scoring.dots import DotScorer
from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.items import ItemScorer
from graphcf.scoring.mix import MixScorer
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.stored_blend import BlendScorer

__all__ = [
    "BlendScorer",
    "DotScorer",
    "FilterScorer",
    "ItemScorer",
    "MixScorer",
    "Queries",
    "Scorer",
]
