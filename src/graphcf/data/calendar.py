"""A log's times as whole steps, which are days unless the log is short or its unit unknown."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

_SPANS_IN_A_LOG = 5  # at least
_FEWEST_DAYS = 5  # A shorter span is counted in parts of days.
_STEPS_IN_A_SPAN = 30
_STRAY_SHARE = 0.001
_SERIAL_1970 = 25_569


def in_days(times: NDArray) -> NDArray | None:
    """Days since 1970, if the numbers' size tells their unit."""
    low, high = np.nanquantile(times, [0.05, 0.95])
    if 20_000 < low <= high < 80_000:
        return times - _SERIAL_1970
    for clock_digits in (0, 4, 6):
        if 1.97e7 < low / 10**clock_digits <= high / 10**clock_digits < 2.1e7:
            return _compact_dates(times / 10**clock_digits)
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e8 < low / per_second <= high / per_second < 1e10:
            return times / per_second / 86_400
    return None


def _compact_dates(numbers: NDArray) -> NDArray:
    """From numbers such as 20240314."""
    known = np.nan_to_num(numbers).clip(0, 1e8).astype(np.int64)
    months = (known // 10_000 - 1970) * 12 + known // 100 % 100 - 1
    return months.astype("M8[M]").astype("M8[D]").astype(float) + numbers % 100 - 1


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
    def of(cls, times: NDArray, span_days: float) -> tuple[Self, NDArray] | None:
        """The calendar and each time's step, unless all is one moment. NaN counts as oldest."""
        days = in_days(times)
        values = times if days is None else days
        low, high = np.nanquantile(values, [_STRAY_SHARE, 1 - _STRAY_SHARE], method="nearest")
        if low == high:
            return None
        span = min((high - low) / _SPANS_IN_A_LOG, np.inf if days is None else span_days)
        length = 1.0 if days is not None and span >= _FEWEST_DAYS else span / _STEPS_IN_A_SPAN
        # A mistyped year must not become the log's end.
        ends = np.floor(np.array([low, values[values <= high + span].max()]) / length).astype(int)
        steps = np.floor(np.nan_to_num(values, nan=low) / length).clip(*ends).astype(np.int64)
        first, last = ends.tolist()
        return cls(first, last, round(span / length), length, days is not None), steps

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
