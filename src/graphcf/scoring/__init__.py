"""Scorers and their stored form. Evaluation and serving both rank with them."""

# None of these imports may be lazy: each registers a kind that a stored model can name.
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.filters import FilterScorer
from graphcf.scoring.items import ItemScorer
from graphcf.scoring.neighbours import NeighbourScorer
from graphcf.scoring.network import NetworkScorer
from graphcf.scoring.scorers import Queries, Scorer

__all__ = [
    "DotScorer",
    "FilterScorer",
    "ItemScorer",
    "NeighbourScorer",
    "NetworkScorer",
    "Queries",
    "Scorer",
]
