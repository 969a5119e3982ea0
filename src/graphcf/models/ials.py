"""iALS, matrix factorisation by alternating least squares: Hu et al., ICDM 2008."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.models.training_free import TrainingFree
from graphcf.nn import Graph
from graphcf.scoring import DotScorer, Scorer
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.spectrum import top_singular
from graphcf.settings import Count, Positive, Weight


class IALS(TrainingFree):
    """Minimises the sum over all cells of (1 + confidence R) (R - x_u . y_i)^2, plus a ridge."""

    width: Count = 64
    confidence: Weight = 10.0
    ridge: Positive = 30.0
    rounds: Count = 10
    solver_steps: Count = 3

    def memory(self, users: int, items: int, edges: int) -> tuple[int, str]:
        return 60 * edges + 32 * self.width * (users + items), "Lower model.width."

    @torch.no_grad()
    def scorer(self) -> Scorer:
        graph, train = Graph(self.graph.fold, self.device), self.graph.train_matrix
        start = top_singular(degree_scaled(train), self.width, 1, arrays=ops.arrays_on(self.device))
        x = torch.cat([torch.zeros(graph.users, len(start.values)), torch.tensor(start.right)])
        x = x.to(self.device)
        for _ in range(self.rounds):
            for side in (0, 1):
                self.solve(graph, x, side)
        return DotScorer(train, *(each.cpu().numpy() for each in graph.sides(x)))

    def solve(self, graph: Graph, x: Tensor, side: int) -> None:
        """Move one side of x towards its least squares solution, by conjugate gradients."""
        own, other = graph.sides(x)[side], graph.sides(x)[1 - side]
        gram = other.T @ other + self.ridge * torch.eye(x.shape[1], device=x.device)

        def summed(by_edge: Tensor) -> Tensor:
            """For each node of this side, its neighbours' vectors with these weights."""
            values = by_edge.index_select(0, graph.ids >> 1)
            return graph.sides(ops.spmm(ops.Adjacency(graph, values, values), x))[side]

        def times(p: Tensor) -> Tensor:
            dots = ops.edge_dot(
                torch.cat([other, p] if side else [p, other]), graph.left, graph.right
            )
            return p @ gram + summed(self.confidence * dots)

        residual = direction = summed(x.new_full([graph.edges], 1 + self.confidence)) - times(own)
        for _ in range(self.solver_steps):
            turned, before = times(direction), _dots(residual, residual)
            step = before / _dots(direction, turned)
            own += step * direction
            residual = residual - step * turned
            direction = residual + _dots(residual, residual) / before * direction


def _dots(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(dim=1, keepdim=True).clamp(min=1e-20)
