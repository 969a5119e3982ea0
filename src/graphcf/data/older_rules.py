"""How 0.2.0 understood times. Its stored runs, with `data.rules=2`, must find the same splits."""

import numpy as np
from numpy.typing import NDArray

from graphcf.data.activity import Activity
from graphcf.data.units import UNITS


def in_days(times: NDArray) -> NDArray | None:
    """By the one unit that nine tenths of the numbers fit."""
    low, high = np.nanquantile(times, [0.05, 0.95])
    fitting = (each for family in UNITS for each in family if each.low < low <= high < each.high)
    return next((each.in_days(times) for each in fitting), None)


def activity(times: NDArray) -> Activity:
    """All but a thousandth of the rows at each end. `Calendar` adds those within a span."""
    return Activity(*np.nanquantile(times, [0.001, 0.999], method="nearest"))
