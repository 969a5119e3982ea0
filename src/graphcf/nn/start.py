"""A table's first values, from the graph's spectrum."""

import torch
from torch import Tensor

from graphcf import ops
from graphcf.nn.graph import Graph
from graphcf.scoring.gram import degree_scaled
from graphcf.scoring.spectrum import top_singular

# Undamped, each tiny island of the graph would take a leading singular vector for itself.
_DAMPING = 1.0
_ROUNDS = 2


def spectral_start(graph: Graph, table: Tensor, degree_power: float, value_power: float) -> None:
    """Fill a (nodes, width) table with D^degree_power [U; V] s^value_power, at its own deviation.

    U s V' is the truncated SVD of the normalised graph, and each side is scaled on its own. Columns
    past the graph's rank keep the table's random values.
    """
    matrix, seed = degree_scaled(graph.train_matrix, damping=_DAMPING), torch.randint(2**31, ())
    found = top_singular(matrix, table.shape[1], _ROUNDS, int(seed), ops.arrays_on(graph.device))
    left, values, right = map(torch.from_numpy, found)
    sides = zip(graph.sides(table), graph.sides(graph.degrees.cpu()), (left, right), strict=True)
    for side, degrees, vectors in sides:
        vectors.mul_(degrees[:, None] ** degree_power).mul_(values**value_power)
        side[:, : len(values)] = vectors.mul_(_deviation(side) / _deviation(vectors))


def _deviation(x: Tensor) -> Tensor:
    return x.norm() / x.numel() ** 0.5
