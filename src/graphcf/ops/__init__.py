"""The few operations that take the time, each with a reference, a CPU and a CUDA version."""

from graphcf.ops.arrays import arrays_on
from graphcf.ops.columns import Columns, whole
from graphcf.ops.functions import (
    dropout,
    edge_dot,
    gather,
    group_bpr,
    lacking,
    logsumexp_dot,
    nearest,
    normalised,
    perturb,
    propagate,
    spmm,
    sum_by,
    topk,
    unit,
)
from graphcf.ops.pattern import Adjacency, Pattern, by_entry, lazy_buffer

__all__ = [
    "Adjacency",
    "Columns",
    "Pattern",
    "arrays_on",
    "by_entry",
    "dropout",
    "edge_dot",
    "gather",
    "group_bpr",
    "lacking",
    "lazy_buffer",
    "logsumexp_dot",
    "nearest",
    "normalised",
    "perturb",
    "propagate",
    "spmm",
    "sum_by",
    "topk",
    "unit",
    "whole",
]
