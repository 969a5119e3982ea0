"""Where a log's real activity begins and ends. Times outside it are typos or placeholders."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_EDGE_SHARE = 0.02  # of the rows, at each end, that may be strays
_LEAST_PACE = 0.2
_FEWEST_ROWS = 100  # that have a pace to go by
_GRACE = 0.01  # of the log's length
_PILE_TIMES, _PILE_SHARE = 5, 0.01


class Activity(NamedTuple):
    """From time `first` to time `last`. Rows up to `grace` beyond count as at those ends.

    `piles` are the moments that hold far more rows than real activity gives one.
    """

    first: float
    last: float
    grace: float = np.inf
    piles: tuple[float, ...] = ()

    def is_outside(self, times: NDArray) -> NDArray[np.bool_]:
        return (times < self.first - self.grace) | (times > self.last + self.grace)


def activity(times: NDArray, users: NDArray) -> Activity:
    """The log runs on from its middle for as long as rows keep coming at a fifth of its pace.

    No one user and no one moment can supply that pace: a user counts for at most as many rows as
    the busiest of the other 99%, and a moment for at most as many as the fifth busiest.
    """
    times, users = (each[np.isfinite(times)] for each in (times, users))
    moments, moment_of = np.unique(times, return_inverse=True)
    sizes = np.bincount(users)
    weights = np.minimum(np.quantile(sizes[sizes > 0], 0.99, method="lower") / sizes[users], 1)
    rows = np.bincount(moment_of, weights)
    usual = np.sort(rows)[-min(5, (len(rows) + 1) // 2)]
    piles = moments[rows > max(_PILE_TIMES * usual, _PILE_SHARE * rows.sum())]
    weights *= np.minimum(usual / rows, 1)[moment_of] * ~np.isin(times, piles)
    so_far = np.bincount(moment_of, weights).cumsum()
    edge = min(_EDGE_SHARE * so_far[-1] + 2 * usual, 0.4 * so_far[-1])
    low, high = moments[np.searchsorted(so_far, [edge, so_far[-1] - edge])]
    if low == high or len(times) < _FEWEST_ROWS:
        return Activity(moments[0], moments[-1])
    first, last = low, high
    for _ in range(3):  # A log that fades has a lower pace at each new end.
        first = -_end(-times, users, weights, -high, -first)
        last = _end(times, users, weights, low, last)
    return Activity(first, last, _GRACE * (last - first), tuple(piles))


def _end(times: NDArray, users: NDArray, weights: NDArray, low: float, high: float) -> float:
    """The time past the middle stretch, `low` to `high`, by which rows most exceed the least pace.

    The pace is that of the whole stretch or of its last tenth, whichever is lower.
    """
    lengths = high - low, (high - low) / 10
    pace = min(weights[(times > high - each) & (times <= high)].sum() / each for each in lengths)
    beyond = np.flatnonzero(times > high)
    beyond = beyond[np.argsort(times[beyond])]
    by_user, sizes = np.bincount(users[beyond], weights[beyond], minlength=1), np.bincount(users)
    # The busiest user out there counts for no more than an ordinary one does in all.
    ordinary = min(np.median(sizes[sizes > 0]) / max(by_user.max(), 1), 1)
    counted = weights[beyond] * np.where(users[beyond] == by_user.argmax(), ordinary, 1)
    excess = counted.cumsum() - _LEAST_PACE * pace * (times[beyond] - high)
    return float(np.append(high, times[beyond])[np.append(0, excess).argmax()])
