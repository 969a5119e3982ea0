"""The primitives of `reference` as Triton kernels, where plain torch is not good enough.

A CUDA graph can capture all but `topk`, once the same calls have run eagerly: the first call
checks the kernel and plans the sparse product, and both wait for the device.
"""

from graphcf.ops.cuda.attention import attend
from graphcf.ops.cuda.edges import edge_dot, scatter
from graphcf.ops.cuda.negatives import group_bpr, lacking
from graphcf.ops.cuda.sparse import product
from graphcf.ops.reference import (
    across,
    best,
    drop,
    nearest,
    normalise,
    normalise_back,
    perturb,
    topk,
    unit,
)

__all__ = [
    "across",
    "attend",
    "best",
    "drop",
    "edge_dot",
    "group_bpr",
    "lacking",
    "nearest",
    "normalise",
    "normalise_back",
    "perturb",
    "product",
    "scatter",
    "topk",
    "unit",
]
