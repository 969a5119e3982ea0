"""A step's BPR triples."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torch import Tensor

from graphcf.nn.graph import Graph
from graphcf.ranks import Ranks


class SharedNegatives(NamedTuple):
    """`bpr` compares each pair with `size` of the graph's items, in place of its one negative."""

    graph: Graph
    size: int


@dataclass(frozen=True)
class Batch:
    """Nodes of a user, one of their items and an item they lack, and the edge of the first two.

    `rows` is int32 of (4, B), with the triples in random order. Every rank holds all of it and
    works on its own share, so a recipe means the same on any number of ranks.
    """

    rows: Tensor
    ranks: Ranks = field(default_factory=Ranks)
    shared: SharedNegatives | None = None

    @property
    def users(self) -> Tensor:
        return self.share(self.rows[0])

    @property
    def positives(self) -> Tensor:
        return self.share(self.rows[1])

    @property
    def negatives(self) -> Tensor:
        return self.share(self.rows[2])

    @property
    def edges(self) -> Tensor:
        return self.share(self.rows[3])

    @property
    def whole(self) -> Batch:
        """All ranks' rows, for terms that compare rows with each other."""
        return replace(self, ranks=Ranks())

    def share(self, values: Tensor) -> Tensor:
        """This rank's part of something that all ranks hold."""
        return self.ranks.share(values)

    def head(self, count: int) -> Batch:
        return replace(self, rows=self.rows[:, :count])

    def groups(self, most: int) -> list[Batch]:
        """Nearly equal parts of at most this many rows."""
        parts = self.rows.tensor_split(-(-self.rows.shape[1] // most), dim=1)
        return [replace(self, rows=part) for part in parts]

    def to(self, *where: Any, **how: Any) -> Batch:
        return replace(self, rows=self.rows.to(*where, **how))
