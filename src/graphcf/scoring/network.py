"""Scoring by a small network on a user's items, as MultVAE does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.scoring.rows import inverse_root
from graphcf.scoring.scorers import Queries, Scorer


@dataclass(frozen=True, eq=False)
class NetworkScorer(Scorer):
    """tanh(tanh(unit(x) A + a) B + b) C' + c for a user's row x. A and C are (items, hidden)."""

    kind = "network"
    inputs: NDArray
    input_bias: NDArray
    middle: NDArray
    middle_bias: NDArray
    outputs: NDArray
    output_bias: NDArray

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        items = self.histories(queries)
        sums = items @ self.inputs * inverse_root(np.diff(items.indptr))[:, None]
        hidden = np.tanh(np.tanh(sums + self.input_bias) @ self.middle + self.middle_bias)
        return hidden @ self.outputs.T + self.output_bias
