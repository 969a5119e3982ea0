"""Which rows say that a user wanted an item. The others only show that the user has seen it."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphcf.data.account import Tally, narrowed
from graphcf.data.log import GOAL
from graphcf.data.pairs import TRAIN, Pairs
from graphcf.errors import UserError

# The top of each usual scale, and the lowest rating on it that is not a dislike.
_SCALES = {5: 3.0, 10: 5.0, 100: 50.0}
_RATING_NAME = re.compile(r"rat(ing|e)|star|overall", re.IGNORECASE)
_COUNT_NAME = re.compile(
    r"count|play|listen|(?<!re)view|click|visit|quant|qty|unit|times|freq|weight|amount|conf",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Unwanted:
    """A mask of the rows that are no sign of interest for one reason."""

    reason: str
    rows: NDArray[np.bool_]


def lowest_like(ratings: NDArray, column: str | None, rules: int = 3) -> float:
    """The middle of the ratings' scale, or 0 for values that have none, such as counts of plays."""
    name, positive = column or "", ratings[ratings > 0]
    is_signed = (ratings < -1).any()
    if not len(positive) or is_signed or _COUNT_NAME.search(name):
        return 0.0
    # One mistyped rating should not change the scale.
    highest, is_named = np.quantile(positive, 0.999, method="higher"), _RATING_NAME.search(name)
    top = next((top for top in _SCALES if 0.6 * top < highest <= top), None)
    if top == 5 and is_named:
        return _SCALES[top]
    if top is None or (top == 100 and not is_named):
        return 0.0
    # Weights for kinds of event, such as 1 for a view and 5 for a like, are mostly low.
    if rules > 2 and not is_named and (positive < _SCALES[top]).mean() > 0.5:
        return 0.0
    # Counts thin out from their lowest value up, where ratings gather in the upper half.
    bins = np.histogram(positive, 5, (0.1, top + 0.1))[0]
    return 0.0 if bins[0] == bins.max() and bins[1] >= bins[-1] else _SCALES[top]


def wanted(rows: Pairs, tally: Tally) -> Pairs:
    """The rows that are a sign of interest, by the rules that they were read with."""
    is_unwanted, counts = unwanted(rows, rows.reading.lowest_like)
    for reason, count in counts.items():
        tally(count, f"seen but not trained on: {reason}")
    if is_unwanted[rows.parts == TRAIN].all():
        raise UserError(
            "No training row is left: each is a dislike, a return or a cancelled order. "
            "If every row is a sign of interest, set data.keep_all=true."
        )
    rows = rows.liked(~is_unwanted) if counts else rows
    if (floor := rows.reading.min_rating) is None or rows.ratings is None:
        return rows
    return narrowed(rows, rows.liked(rows.ratings >= floor), "rated too low", tally)


def unwanted(pairs: Pairs, lowest: float | None) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """A mask of the returns and of the ratings under `lowest`, and its rows by their reason."""
    rows, counts = np.zeros(len(pairs), bool), dict[str, int]()
    if pairs.kinds is not None and not (is_goal := pairs.kinds == GOAL).all():
        rows[is_goal], counts = unwanted(pairs[is_goal], lowest)
        return rows, counts
    for each in returns(pairs) + ([] if lowest is None else dislikes(pairs, lowest)):
        if count := int(np.count_nonzero(each.rows & ~rows)):
            counts[each.reason] = count
        rows |= each.rows
    return rows, counts


def dislikes(pairs: Pairs, lowest: float) -> list[Unwanted]:
    """All rows of the pairs whose mean rating is under `lowest`, or 0 or less."""
    if pairs.ratings is None or not ((pairs.ratings < lowest) | (pairs.ratings <= 0)).any():
        return []
    is_rated = np.isfinite(pairs.ratings)
    total, count = _sums_by_pair(pairs, np.where(is_rated, pairs.ratings, 0), is_rated)
    reason = f"rated under {lowest:g}" if lowest else "with a value of 0 or less"
    return [Unwanted(reason, (count > 0) & ((total < lowest * count) | (total <= 0)))]


def returns(pairs: Pairs) -> list[Unwanted]:
    """Returns, empty orders, and the orders of pairs that were returned in full."""
    if pairs.quantities is None or not (pairs.quantities <= 0).any():
        return []
    quantities = np.where(np.isfinite(pairs.quantities), pairs.quantities, 1)
    net, gross = _sums_by_pair(pairs, quantities, abs(quantities))
    return [
        Unwanted("returns", quantities < 0),
        Unwanted("with a quantity of 0", quantities == 0),
        Unwanted("orders cancelled by returns", net <= 1e-6 * gross),  # Fractions round.
    ]


def _sums_by_pair(pairs: Pairs, *columns: NDArray) -> list[NDArray]:
    """For each row, the sums over its pair's rows. A held-out part never changes an earlier one."""
    keys = pairs.keys() * 3 + pairs.parts
    is_sorted = (keys[1:] >= keys[:-1]).all()
    pair = np.cumsum(np.diff(keys, prepend=-1) > 0) if is_sorted else np.unique_inverse(keys)[1]
    return [np.bincount(pair, column)[pair] for column in columns]
