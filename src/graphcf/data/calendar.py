"""A log's times as whole steps, which are days unless the log is short or its unit unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphcf.data.activity import Activity

_SPANS_IN_A_LOG = 5  # at least
_FEWEST_DAYS = 5  # A shorter span is counted in parts of days.
_STEPS_IN_A_SPAN = 30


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
    def of(
        cls, times: NDArray, active: Activity, are_days: bool, span_days: float
    ) -> tuple[Self, NDArray] | None:
        """The calendar and each time's step, unless all is one moment. NaN counts as oldest."""
        low, high = active.first, active.last
        if low == high:
            return None
        span = min((high - low) / _SPANS_IN_A_LOG, span_days if are_days else np.inf)
        length = 1.0 if are_days and span >= _FEWEST_DAYS else span / _STEPS_IN_A_SPAN
        if np.isinf(active.grace):  # No rule has found the end, so only far times are left out.
            high = times[times <= high + span].max()
        ends = np.floor(np.array([low, high]) / length).astype(int)
        steps = np.floor(np.nan_to_num(times, nan=low) / length).clip(*ends).astype(np.int64)
        first, last = ends.tolist()
        return cls(first, last, round(span / length), length, are_days), steps

    def cut(self, spans: int) -> int:
        """The last step before the log's last so many spans."""
        return self.last - spans * self.span

    def span_text(self) -> str:
        return f"{self.span * self.length:.3g} days" if self.dates else "fifth"

    def moment_text(self, step: int) -> str:
        if not self.dates:
            return f"{step * self.length:.6g}"
        moment = np.datetime64(round(step * self.length * 1440), "m")
        return str(moment.astype("M8[D]") if self.length == 1 else moment)
