"""Numbers whose size tells that they are dates, as days since 1970."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DAY = 86_400
_SERIAL_1970 = 25_569
_LEAST_SHARE = 0.8


class Unit(NamedTuple):
    low: float
    high: float
    in_days: Callable[[NDArray], NDArray]


def _compact_dates(numbers: NDArray, scale: float) -> NDArray:
    """From numbers such as 20240314, with `scale` for the digits of a clock after them."""
    numbers = numbers / scale
    known = np.nan_to_num(numbers).clip(0, 1e8).astype(np.int64)
    months = (known // 10_000 - 1970) * 12 + known // 100 % 100 - 1
    return months.astype("M8[M]").astype("M8[D]").astype(float) + numbers % 100 - 1


def _unix_times(numbers: NDArray, per_second: float) -> NDArray:
    return numbers / per_second / DAY


# One column may mix the units of a family: spreadsheets' serial numbers, compact dates, Unix times.
UNITS = (
    [Unit(20_000, 80_000, lambda numbers: numbers - _SERIAL_1970)],
    [Unit(1.97e7 * n, 2.1e7 * n, partial(_compact_dates, scale=n)) for n in (1, 1e4, 1e6)],
    [Unit(1e8 * n, 1e10 * n, partial(_unix_times, per_second=n)) for n in (1, 1e3, 1e6, 1e9)],
)


def in_days(numbers: NDArray) -> NDArray | None:
    """Each by its own size, or NaN if it has none. None unless most of them are dates."""
    for family in UNITS:
        days = np.full(len(numbers), np.nan)
        for unit in family:
            fits = (unit.low < numbers) & (numbers < unit.high)
            days[fits] = unit.in_days(numbers[fits])
        if np.isfinite(days).sum() >= max(_LEAST_SHARE * (numbers > 0).sum(), 1):
            return days
    return None


def day_text(days: float) -> str:
    return str(np.datetime64(int(np.clip(np.floor(days), -1e9, 1e9)), "D"))
