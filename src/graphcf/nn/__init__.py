"""The parts that models are made of."""

from graphcf.nn.batch import Batch
from graphcf.nn.contrasts import (
    Keys,
    both_sides,
    info_nce,
    node_info_nce,
    shared_softmax,
    side_info_nce,
)
from graphcf.nn.encoder import Encoder, Encoding
from graphcf.nn.graph import Graph
from graphcf.nn.kmeans import kmeans
from graphcf.nn.losses import alignment, bpr, l2, uniformity
from graphcf.nn.support import Supports

__all__ = [
    "Batch",
    "Encoder",
    "Encoding",
    "Graph",
    "Keys",
    "Supports",
    "alignment",
    "both_sides",
    "bpr",
    "info_nce",
    "kmeans",
    "l2",
    "node_info_nce",
    "shared_softmax",
    "side_info_nce",
    "uniformity",
]
