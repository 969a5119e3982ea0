"""The bipartite training graph."""

from functools import cached_property

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from graphcf import ops
from graphcf.data.items import Items
from graphcf.data.split import Split
from graphcf.errors import UserError

_MOST_EDGES = 2**31 - 1  # An edge's number is an int32.


class Graph(ops.Pattern):
    """Users are the first nodes and items the rest. Edges run from `left` users, in CSR order.

    It holds 8 bytes an edge. All else is made when a model first asks for it.
    """

    def __init__(self, split: Split, device: torch.device | str = "cpu") -> None:
        by_user, by_item = split.train, split.train.tocsc()
        (users, items), edges = by_user.shape, by_user.nnz
        _require_at_most(edges, _MOST_EDGES, "A graph")
        starts = np.concatenate([by_user.indptr[:-1], by_item.indptr.astype(np.int64) + edges])
        columns = np.concatenate([by_user.indices, by_item.indices], dtype=np.int32)
        columns[:edges] += users
        super().__init__(*(torch.as_tensor(each, device=device) for each in (starts, columns)))
        self.users = users
        self.items = items
        self.edges = edges
        self.train_matrix = by_user
        self.fold, self._longest_row = split, int(np.diff(by_user.indptr).max())

    @ops.lazy_buffer
    def left(self) -> Tensor:
        return torch.repeat_interleave(self.degrees[: self.users].int(), output_size=self.edges)

    @property
    def right(self) -> Tensor:  # type: ignore[override]
        return self.columns[: self.edges]

    @ops.lazy_buffer
    def ids(self) -> Tensor:
        _require_at_most(self.edges, _MOST_EDGES // 2, "A graph with weighted or dropped edges")
        by_item = self.right.sort(stable=True).indices.int()
        return torch.cat([2 * torch.arange(self.edges, device=self.device).int(), 2 * by_item + 1])

    @ops.lazy_buffer
    def propensities(self) -> Tensor:
        return torch.as_tensor(self.fold.propensities("train"), device=self.device)

    @cached_property
    def item_features(self) -> csr_array:
        """Each item's unit row of TF-IDF from the catalogue, in the order of the item nodes."""
        return self._described.features(self.fold.item_ids[: self.items])

    @cached_property
    def item_columns(self) -> dict[str, list[str]]:
        """The catalogue's columns in that order. An item that it lacks has empty texts."""
        catalogue = self._described.catalogue
        columns = catalogue.take(catalogue.rows(self.fold.item_ids[: self.items]))
        return {name: column.to_pylist() for name, column in columns.items()}

    @property
    def _described(self) -> Items:
        if self.fold.items is None:
            raise UserError("This model reads the items' features. Give it data.items=FILE.")
        return self.fold.items

    @property
    def device(self) -> torch.device:
        return self.columns.device

    @property
    def ranges(self) -> tuple[range, range]:
        """The users' nodes and the items'."""
        return range(self.users), range(self.users, self.nodes)

    def mask(self, *nodes: Tensor) -> Tensor:
        """Which nodes are among these."""
        flags = torch.zeros(self.nodes, dtype=torch.bool, device=self.device)
        return flags.index_fill_(0, torch.cat(nodes).long(), True)

    def sides(self, x: Tensor) -> tuple[Tensor, ...]:
        """The users' rows and the items'."""
        return x.split([self.users, self.items])

    def adjacency(self, weights: Tensor | None = None, symmetric: bool = True) -> ops.Adjacency:
        """D^-1/2 W D^-1/2, or else D^-1 W."""
        return ops.normalised(self, weights, symmetric)

    def dense_rows(self, users: Tensor) -> Tensor:
        """These users' rows of R, as (users, items)."""
        first, count = self.starts[users], self.degrees[users]
        # A shorter row repeats its last item, so that no shape depends on the users.
        places = torch.arange(self._longest_row, device=self.device).minimum(count[:, None] - 1)
        items = self.columns[first[:, None] + places].long() - self.users
        return torch.zeros(len(users), self.items, device=self.device).scatter_(1, items, 1.0)

    def negatives(self, users: Tensor) -> Tensor:
        """A uniform item node that each user lacks. There must be one. Sorted users are fastest."""
        # Some devices draw only 32 bits.
        limit = 2**62 if users.device.type == "cpu" else 2**31 - 1
        draws = torch.randint(limit, users.shape, device=users.device)
        lacked = (self.items - self.degrees[: self.users]).index_select(0, users)
        return ops.lacking(self, users, self.users + draws % lacked)

    def unobserved(self, count: int) -> tuple[Tensor, Tensor]:
        """Up to `count` distinct pairs of nodes that are no edge, drawn uniformly."""
        empty = self.users * self.items - self.edges
        numbers = torch.randint(
            max(empty, 1), (count if empty else 0,), device=self.device
        ).unique()
        # The n-th empty cell is found by bisection, so that no draw is ever rejected.
        before = (
            self.items * torch.arange(self.users, device=self.device) - self.starts[: self.users]
        )
        users = torch.searchsorted(before, numbers, right=True) - 1
        return users.int(), ops.lacking(self, users, self.users + numbers - before[users])


def _require_at_most(edges: int, most: int, what: str) -> None:
    if edges > most:
        raise UserError(f"{what} can have {most:,} pairs, and this one has {edges:,}.")
