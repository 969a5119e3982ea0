"""How each model's item vectors spread over the sphere, as in the NCL paper."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from graphcf.reports.grouping import Leaderboard
from graphcf.scoring.rows import unit_rows
from graphcf.scoring.store import item_vectors

CAPTION = (
    "Item vectors of each row's first seed: the density of their directions, seen along their two "
    "leading singular vectors. Uniformity is log mean exp(-2 |a - b|²), and lower is more even."
)
_MOST_ITEMS, _BINS, EXTENT = 2000, 80, 1.3


@dataclass(frozen=True)
class Spread:
    label: str
    density: NDArray  # over a square that holds the unit circle
    uniformity: float


def spreads(split: Leaderboard) -> list[Spread]:
    found = ((row.name, item_vectors(row.runs[0].folder.model)) for row in split.rows)
    return [
        spread(name, items) for name, items in found if items is not None and min(items.shape) > 2
    ]


def spread(label: str, items: NDArray) -> Spread:
    units = unit_rows(
        items[np.sort(np.random.default_rng(0).permutation(len(items))[:_MOST_ITEMS])]
    )
    kernel = np.exp(4 * (units @ units.T - 1))[np.triu_indices(len(units), 1)]
    x, y = unit_rows(units @ np.linalg.svd(units, full_matrices=False).Vh[:2].T).T
    counts = np.histogram2d(y, x, _BINS, [(-EXTENT, EXTENT)] * 2)[0]
    return Spread(label, gaussian_filter(counts / len(units), 3), float(np.log(kernel.mean())))
