"""The bipartite training graph."""

import torch
from torch import Tensor, nn

from graphcf import ops
from graphcf.data.split import Split


class Graph(ops.Pattern):
    """Users are the first nodes and items the rest. Edges run from `left` users, in CSR order."""

    def __init__(self, split: Split, device: torch.device | str = "cpu") -> None:
        users, items = split.train.shape
        pairs = split.train.tocoo()
        left, right = (torch.as_tensor(x, device=device) for x in (pairs.row, pairs.col + users))
        super().__init__(left, right, users + items)
        self.users, self.items, self.edges, self.train_matrix = users, items, pairs.nnz, split.train
        propensities = torch.as_tensor(split.propensities("train"), device=device)
        self.propensities = nn.Buffer(propensities, persistent=False)
        # For each edge, how many cells of the users x items matrix before it are empty.
        cells = left.long() * items + (right - users)
        empty = cells - torch.arange(self.edges, device=device)
        self.empty_before = nn.Buffer(empty, persistent=False)

    @property
    def degrees(self) -> Tensor:
        return self.starts.diff()

    @property
    def ranges(self) -> tuple[range, range]:
        """The users' nodes and the items'."""
        return range(self.users), range(self.users, self.nodes)

    def mask(self, *nodes: Tensor) -> Tensor:
        """Which nodes are among these."""
        flags = torch.zeros(self.nodes, dtype=torch.bool, device=self.left.device)
        return flags.index_fill_(0, torch.cat(nodes).long(), True)

    def sides(self, x: Tensor) -> tuple[Tensor, ...]:
        """The users' rows and the items'."""
        return x.split([self.users, self.items])

    def adjacency(self, weights: Tensor | None = None, symmetric: bool = True) -> ops.Adjacency:
        """D^-1/2 W D^-1/2, or else D^-1 W."""
        weights = torch.ones_like(self.propensities) if weights is None else weights
        return ops.normalised(self, weights, symmetric)

    def negatives(self, users: Tensor) -> Tensor:
        """A uniform item node that each user lacks. There must be one. Sorted users are fastest."""
        # Some devices draw only 32 bits.
        limit = 2**62 if users.device.type == "cpu" else 2**31 - 1
        draws = torch.randint(limit, users.shape, device=users.device)
        return self.users + ops.lacking(self, self.empty_before, self.items, users, draws)

    def unobserved(self, count: int) -> tuple[Tensor, Tensor]:
        """Up to `count` distinct pairs of nodes that are no edge, drawn uniformly."""
        empty = self.users * self.items - self.edges
        draws = torch.randint(max(empty, 1), (count if empty else 0,), device=self.left.device)
        # The n-th empty cell is found by bisection, so that no draw is ever rejected.
        numbers = draws.unique()
        cells = numbers + torch.searchsorted(self.empty_before, numbers, right=True)
        users = cells // self.items
        return users.int(), (cells - users * self.items + self.users).int()
