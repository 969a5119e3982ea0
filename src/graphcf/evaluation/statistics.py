"""Significance tests, and groups of users or items by degree."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

# Scores that differ by less than this differ only by rounding.
ROUNDING = 1e-12
_FEWEST_CASES = 30


@dataclass(frozen=True)
class PairedTest:
    t: float
    p: float
    pairs: int


def paired_test(scores: ArrayLike, baseline: ArrayLike) -> PairedTest:
    """Two-sided paired t-test. `t` is positive when `scores` are higher, and infinite when
    every pair differs by the same amount."""
    differences = np.subtract(scores, baseline, dtype=np.float64)
    pairs = len(differences)
    if pairs < 2:
        raise ValueError("A paired test needs at least two pairs.")
    if np.abs(differences).max() < ROUNDING:
        return PairedTest(0.0, 1.0, pairs)
    if np.ptp(differences) < ROUNDING:
        return PairedTest(float(np.copysign(np.inf, differences[0])), 0.0, pairs)
    result = stats.ttest_1samp(differences, 0.0)
    return PairedTest(float(result.statistic), float(result.pvalue), pairs)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's step-down adjusted p-values, in the order given."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return np.minimum(adjusted, 1.0)


def equal_mass_groups(degrees: ArrayLike, count: int) -> np.ndarray:
    """Number each member's group, from 0 for the lowest degrees, so that groups hold about equal
    sums of degree. Equal degrees share a group, which can leave fewer than `count` groups."""
    levels, level_of, members = np.unique(degrees, return_inverse=True, return_counts=True)
    mass = levels.astype(np.float64) * members
    middles = np.cumsum(mass) - mass / 2
    groups = np.floor(count * middles / max(mass.sum(), 1.0))
    return np.unique(groups, return_inverse=True)[1][level_of]


def without_small_groups(groups: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
    """Join each group of under 30 cases, or a tenth of all if that is less, to a neighbour."""
    while True:
        sizes = np.bincount(groups, counts)
        if sizes.min() >= min(_FEWEST_CASES, sizes.sum() // 10):
            return groups
        groups = groups - (groups >= max(sizes.argmin(), 1))


def group_means(
    groups: np.ndarray, totals: np.ndarray, counts: np.ndarray | None = None
) -> np.ndarray:
    """Each group's sum of `totals` over its sum of `counts` (one a member by default), or NaN."""
    sizes = np.bincount(groups, counts)
    return np.bincount(groups, totals) / np.where(sizes > 0, sizes, np.nan)
