"""The parts that models are made of."""

from graphcf.nn.batch import Batch
from graphcf.nn.encoder import Encoder, Encoding
from graphcf.nn.graph import Graph
from graphcf.nn.kmeans import kmeans
from graphcf.nn.losses import alignment, bpr, info_nce, l2, side_info_nce, uniformity

__all__ = [
    "Batch",
    "Encoder",
    "Encoding",
    "Graph",
    "alignment",
    "bpr",
    "info_nce",
    "kmeans",
    "l2",
    "side_info_nce",
    "uniformity",
]
