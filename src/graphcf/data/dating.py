"""Which rows have a time to go by, and the account of those that have none."""

import logging
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphcf.data import older_rules, units
from graphcf.data.account import tally
from graphcf.data.activity import activity
from graphcf.data.log import Log
from graphcf.data.pairs import Pairs
from graphcf.errors import UserError

log = logging.getLogger(__name__)

_SURELY_A_TIME = re.compile("stamp|date", re.IGNORECASE)  # "time" alone may be a duration.


def in_days(times: NDArray, are_seconds: bool, rules: int = 3) -> NDArray | None:
    """Days since 1970, unless the times are numbers that only give an order."""
    if rules < 3:
        return older_rules.in_days(times)
    return times / units.DAY if are_seconds else units.in_days(times)


def dated(rows: Pairs, read: Log | None, is_needed: bool) -> Pairs:
    """The rows with their times in days where possible, and with the log's `activity`.

    `read` is what the times were read from, or None for a preset, whose times are taken as given.
    """
    if rows.times is None:
        return rows
    if not np.isfinite(rows.times).any():
        if is_needed:
            raise UserError("This data.split needs times, and none can be read. Set data.time.")
        log.warning("The column '%s' is not used: it holds no dates.", read and read.time_column)
        return replace(rows, times=None)
    days = in_days(rows.times, bool(read and read.are_seconds), rows.reading.rules)
    times = rows.times if days is None else days
    if read and not is_needed and (fault := _fault(rows, read, times, days is not None)):
        log.warning("The column '%s' is not used as the time: %s.", read.time_column, fault)
        return replace(rows, times=None)
    tally(int(np.isnan(times).sum()), "with no readable time, which count as the oldest")
    rows = replace(rows, times=times, are_days=days is not None)
    if read and (guests := rows.guests) and guests.times is not None and rows.are_days:
        rows = replace(rows, guests=guests._replace(times=in_days(guests.times, read.are_seconds)))
    if read is None or rows.reading.rules < 3:
        return replace(rows, activity=older_rules.activity(times))
    return _within_activity(rows, times)


def _fault(rows: Pairs, read: Log, times: NDArray, are_days: bool) -> str | None:
    """Why a column that no split asked for does not hold the times of the rows."""
    is_named = rows.reading.time is not None or _SURELY_A_TIME.search(read.time_column or "")
    if 2 * np.isnan(times).sum() > len(times) or not (is_named or are_days):
        return "most of its values are no dates"
    for side, nodes in (("user", rows.users), ("item", rows.items)) if read.is_time_guessed else ():
        one_each = np.full(nodes.max() + 1, np.nan)
        one_each[nodes] = times
        if not (abs(one_each[nodes] - times) > 0).any():
            return f"each {side} has just one date in it. If it is the time, set data.time"
    return None


def _within_activity(rows: Pairs, times: NDArray) -> Pairs:
    def text(time: float) -> str:
        return units.day_text(time) if rows.are_days else f"{time:.6g}"

    active = activity(times, rows.users)
    is_outside, is_piled = active.is_outside(times), np.isin(times, active.piles)
    if is_outside.any():
        values, counts = np.unique(times[is_outside], return_counts=True)
        where = f"outside the log's activity, {text(active.first)} to {text(active.last)}"
        example = f"such as {text(values[counts.argmax()])}"
        tally(int(is_outside.sum()), f"dated {where} ({example}), which count as the oldest")
    for pile in active.piles:
        count = np.count_nonzero((times == pile) & ~is_outside)
        tally(int(count), f"piled on one moment of {text(pile)}, which count as the oldest")
    # Earlier rows are the oldest as they are, and keep their order.
    is_undated = (is_outside | is_piled) & (times >= active.first)
    return replace(rows, times=np.where(is_undated, np.nan, times), activity=active)
