"""Sparse matrices over the nodes of an undirected graph."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Pattern(nn.Module):
    """Which entries exist, in CSR form. Edge e joins `left[e]` and `right[e]`.

    An edge has two entries, with `ids` 2e and 2e + 1. The pattern is symmetric, so a matrix and its
    transpose differ only in their values. It is a module so that it moves with its model.
    """

    left: Tensor
    right: Tensor
    starts: Tensor
    columns: Tensor
    ids: Tensor

    def __init__(self, left: Tensor, right: Tensor, nodes: int) -> None:
        super().__init__()
        self.nodes = nodes
        left, right = left.int(), right.int()
        rows, ids = torch.stack([left, right], dim=1).flatten().sort(stable=True)
        columns = torch.stack([right, left], dim=1).flatten()[ids]
        bounds = torch.arange(nodes + 1, dtype=torch.int32, device=rows.device)
        starts = torch.searchsorted(rows, bounds)
        arrays = {"left": left, "right": right, "starts": starts, "columns": columns, "ids": ids}
        for name, array in arrays.items():
            self.register_buffer(name, array.int(), persistent=False)

    def rows(self) -> Tensor:
        """Each entry's row. Only learned weights need it, so it is made on first use."""
        if not hasattr(self, "_rows"):
            rows = torch.stack([self.left, self.right], dim=1).flatten()[self.ids]
            self.register_buffer("_rows", rows, persistent=False)
        return self.get_buffer("_rows")

    def with_edges(self, left: Tensor, right: Tensor) -> Pattern:
        """A larger pattern, whose last edges are these."""
        return Pattern(torch.cat([self.left, left]), torch.cat([self.right, right]), self.nodes)


class Adjacency(NamedTuple):
    """A matrix on a pattern. `transposed` holds the values of its transpose."""

    pattern: Pattern
    values: Tensor
    transposed: Tensor
