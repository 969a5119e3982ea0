"""Interactions as they were read: one row each, repeats included."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

GOAL, REMOVED = 0, -1  # among a row's `kinds`. The kinds of interest count from 1.


@dataclass(frozen=True)
class Dropped:
    """Rows left out for one reason. `first` locates one, such as "line 7 of sales.csv"."""

    reason: str
    rows: int
    first: str | None = None


@dataclass(frozen=True)
class Log:
    """Row r says that `user_ids[users[r]]` chose `item_ids[items[r]]`.

    Both id lists are distinct and sorted as text, so nothing depends on the order of the rows.
    `times` are seconds since 1970, or any numbers in time order. `notes` tell the user how the
    source was understood. `unusable` has the dropped rows that lack only a needed value.
    """

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    user_ids: list[str]
    item_ids: list[str]
    ratings: NDArray[np.float32] | None = None
    times: NDArray[np.float64] | None = None
    propensities: NDArray[np.float32] | None = None
    quantities: NDArray[np.float32] | None = None
    events: NDArray[np.integer] | None = None  # places in `event_names`
    event_names: list[str] = field(default_factory=list)
    kinds: NDArray[np.int8] | None = None  # what `data.events` made of the events
    guests: Log | None = None  # rows without a user, whose order or session stands in for one
    rating_column: str | None = None
    time_column: str | None = None
    are_seconds: bool = False  # whether the times were written as dates
    is_time_guessed: bool = False  # whether only its values marked the column as the time
    date_order: str | None = None
    unusable: Log | None = None
    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __getitem__(self, rows: NDArray) -> Log:
        columns: dict[str, Any] = {
            k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **columns)

    @classmethod
    def from_numbers(cls, users: NDArray, items: NDArray, **columns: NDArray) -> Log:
        """Build a log from integer ids."""
        user_codes, user_ids = _encode(users)
        item_codes, item_ids = _encode(items)
        return cls(user_codes, item_codes, user_ids, item_ids, **columns)  # type: ignore[arg-type]


def _encode(numbers: NDArray) -> tuple[NDArray[np.int32], list[str]]:
    distinct, codes = np.unique(numbers, return_inverse=True)
    ids, rank = np.unique(distinct.astype(str), return_inverse=True)
    return rank.astype(np.int32)[codes], ids.tolist()
