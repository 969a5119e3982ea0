"""Sparse matrices over the nodes of an undirected graph."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn


def lazy_buffer(make: Callable[[Any], Tensor]) -> Any:
    """A module's property that is made on first use, and then moves with the module."""
    name = f"_{make.__name__}"

    def get(module: nn.Module) -> Tensor:
        if not hasattr(module, name):
            with torch.inference_mode(False):  # Validation may be first, and training needs it too.
                module.register_buffer(name, make(module), persistent=False)
        return module.get_buffer(name)

    return property(get, doc=make.__doc__)


class Pattern(nn.Module):
    """Which entries exist, in CSR form. Edge e joins `left[e]` and `right[e]`.

    An edge has two entries, with `ids` 2e and 2e + 1. The pattern is symmetric, so a matrix and its
    transpose differ only in their values. It is a module so that it moves with its model.
    """

    left: Tensor
    right: Tensor
    ids: Tensor

    def __init__(self, starts: Tensor, columns: Tensor) -> None:
        super().__init__()
        self.nodes = len(starts) - 1
        self.starts = nn.Buffer(starts.long(), persistent=False)
        self.columns = nn.Buffer(columns.int(), persistent=False)

    @staticmethod
    def of(left: Tensor, right: Tensor, nodes: int) -> Pattern:
        """With these edges."""
        left, right = left.int(), right.int()
        rows, ids = torch.stack([left, right], dim=1).flatten().sort(stable=True)
        bounds = torch.arange(nodes + 1, dtype=torch.int32, device=rows.device)
        columns = torch.stack([right, left], dim=1).flatten()[ids]
        pattern = Pattern(torch.searchsorted(rows, bounds), columns)
        for name, array in {"left": left, "right": right, "ids": ids.int()}.items():
            pattern.register_buffer(name, array, persistent=False)
        return pattern

    @property
    def degrees(self) -> Tensor:
        return self.starts.diff()

    @lazy_buffer
    def rows(self) -> Tensor:
        """Each entry's row."""
        return torch.stack([self.left, self.right], dim=1).flatten()[self.ids]

    def with_edges(self, left: Tensor, right: Tensor) -> Pattern:
        """A larger pattern, whose last edges are these."""
        return Pattern.of(torch.cat([self.left, left]), torch.cat([self.right, right]), self.nodes)


class Scales(NamedTuple):
    """Values that take no memory for each entry: that of (r, c) is `by_row[r] * by_column[c]`."""

    by_row: Tensor
    by_column: Tensor


type Values = Tensor | Scales


class Adjacency(NamedTuple):
    """A matrix on a pattern. `transposed` holds the values of its transpose."""

    pattern: Pattern
    values: Values
    transposed: Values

    @classmethod
    def scaled(cls, pattern: Pattern, by_row: Tensor, by_column: Tensor) -> Adjacency:
        return cls(pattern, Scales(by_row, by_column), Scales(by_column, by_row))


def by_entry(pattern: Pattern, values: Values) -> Tensor:
    if isinstance(values, Scales):
        return values.by_row[pattern.rows] * values.by_column[pattern.columns]
    return values


def places_of(nodes: Tensor, count: int) -> Tensor:
    """For each of `count` nodes, its place among these distinct ones, flattened, or -1."""
    places = torch.full((count,), -1, dtype=torch.int32, device=nodes.device)
    numbers = torch.arange(nodes.numel(), dtype=torch.int32, device=nodes.device)
    return places.index_copy_(0, nodes.flatten().long(), numbers)
