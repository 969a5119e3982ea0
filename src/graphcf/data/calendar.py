"""A log's times as whole steps, which are days unless the log is short or its unit unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphcf.data.activity import Activity

_SPANS_IN_A_LOG = 5  # at least
_FEWEST_DAYS = 5  # A shorter span is counted in parts of days.
_STEPS_IN_A_SPAN = 30
_FEWEST_ROWS, _ENOUGH_ROWS = 10, 200_000  # of an item, and of all, to tell the turnover by


@dataclass(frozen=True)
class Calendar:
    """The log runs from step `first` to step `last`, and a `span` has that many steps.

    A step lasts `length` days, or that many of the log's own units if it has no `dates`.
    """

    first: int
    last: int
    span: int
    length: float
    dates: bool

    @classmethod
    def of(cls, times: NDArray, active: Activity, are_days: bool, span_days: float) -> Self | None:
        """The calendar of these times, unless all is one moment."""
        low, high = active.first, active.last
        if low == high:
            return None
        span = min((high - low) / _SPANS_IN_A_LOG, span_days if are_days else np.inf)
        length = 1.0 if are_days and span >= _FEWEST_DAYS else span / _STEPS_IN_A_SPAN
        if np.isinf(active.grace):  # No rule has found the end, so only far times are left out.
            high = times[times <= high + span].max()
        first, last = np.floor(np.array([low, high]) / length).astype(int).tolist()
        return cls(first, last, round(span / length), length, are_days)

    def steps(self, times: NDArray) -> NDArray[np.int32]:
        """Each time's step, counted from the first. NaN counts as the oldest."""
        steps = np.floor(times / self.length) - self.first
        return np.fmax(steps, 0, out=steps).clip(max=self.last - self.first).astype(np.int32)

    def cut(self, spans: int) -> int:
        """The last step before the log's last so many spans."""
        return self.last - self.first - spans * self.span

    def span_text(self) -> str:
        days = f"{self.span * self.length:.3g}"
        return f"{days} day{'s' * (days != '1')}" if self.dates else "fifth"

    def moment_text(self, step: int) -> str:
        step += self.first
        if not self.dates:
            return f"{step * self.length:.6g}"
        moment = np.datetime64(round(step * self.length * 1440), "m")
        return str(moment.astype("M8[D]") if self.length == 1 else moment)


def turnover(times: NDArray, items: NDArray) -> float:
    """How long best-sellers last: the median distance of a row from its item's middle time.

    News is read within days, and a shop's goods sell for months. Large logs go by some items.
    """
    sizes = np.bincount(items)
    is_kept = sizes >= _FEWEST_ROWS
    is_kept &= np.arange(len(sizes)) % (1 + len(items) // _ENOUGH_ROWS) == 0
    rows = np.flatnonzero(is_kept[items] & np.isfinite(times))
    if len(rows) < _FEWEST_ROWS**2:
        return np.inf
    rows = rows[np.lexsort((times[rows], items[rows]))]
    _, firsts, counts = np.unique(items[rows], return_index=True, return_counts=True)
    return float(np.median(abs(times[rows] - times[rows[firsts + counts // 2]].repeat(counts))))
