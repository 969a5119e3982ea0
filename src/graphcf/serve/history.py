"""Rows that came after training, read by the rules of the model's own log."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphcf.data import meaning
from graphcf.data.events import with_kinds
from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.log import GOAL, REMOVED, Log
from graphcf.data.pairs import TRAIN, Pairs
from graphcf.data.read import read_log
from graphcf.data.reading import SettledReading
from graphcf.scoring.rows import as_rows
lazy from graphcf.data.read.values import AmbiguousDates

log = logging.getLogger(__name__)


class History(NamedTuple):
    """A row for each of `users`: the items that they `wanted`, and those that they have `seen` and
    are not offered again. `events` has each kind's items, numbered from 1 in their order.
    """

    users: Vocabulary
    wanted: csr_array
    seen: csr_array
    events: dict[int, csr_array]


def read_history(
    source: Any,
    reading: SettledReading,
    users: Vocabulary,
    items: Vocabulary,
    kind: str = "history",
) -> History:
    """`source` maps users to items, or is a log."""
    kinds: Any = GOAL
    if isinstance(source, Mapping):
        baskets = [texts_of(basket) for basket in source.values()]
        names, sizes = texts_of(list(source)), [len(basket) for basket in baskets]
        rows: np.ndarray = np.repeat(np.arange(len(names)), sizes)
        columns = items.rows(item for basket in baskets for item in basket)
        is_wanted, times = np.ones(len(rows), bool), None
    else:
        read = _read_with_any_times(source, reading, kind)
        names = read.user_ids
        rows = read.users
        columns = items.rows(read.item_ids)[read.items]
        is_wanted = (
            wanted_rows(read, reading, kind) if kind == "history" else np.ones(len(rows), bool)
        )
        kinds, times = GOAL if read.kinds is None else read.kinds, read.times
    if unknown := np.count_nonzero(columns < 0):
        log.warning("Skipped %d %s rows with items new to the model.", unknown, kind)
    names = users.names(names)
    distinct = Vocabulary(list(dict.fromkeys(names)))
    rows, shape = distinct.rows(names)[rows], (len(distinct.ids), len(items.ids))
    is_known, kinds = columns >= 0, np.broadcast_to(kinds, len(rows))
    if times is not None:
        turns = np.unique_inverse(np.nan_to_num(times, nan=-np.inf))[1] + 1
    else:
        turns = np.arange(1, len(rows) + 1) if reading.ordered else np.ones(len(rows), int)

    def cells(mask: np.ndarray) -> csr_array:
        """With each one's last turn."""
        order = np.flatnonzero(mask & is_known)
        order = order[np.argsort(-turns[order], kind="stable")]
        order = order[np.unique(rows[order] * shape[1] + columns[order], return_index=True)[1]]
        starts = np.searchsorted(rows[order], np.arange(shape[0] + 1))
        return as_rows(turns[order], columns[order].astype(np.int32), starts, shape[1])

    events = {int(each): cells(is_wanted & (kinds == each)) for each in {GOAL, *np.unique(kinds)}}
    wanted, seen = (
        cells(mask) if len(events) > 1 or not is_wanted.all() else events[GOAL]
        for mask in (is_wanted & (kinds != REMOVED), (kinds == GOAL) | (kind != "history"))
    )
    if kind != "history" and REMOVED in events:
        wanted = seen = (wanted - events[REMOVED]) > 0
    return History(distinct, _flags(wanted), _flags(seen), events)


def _flags(cells: csr_array) -> csr_array:
    return as_rows(np.ones(cells.nnz, bool), cells.indices, cells.indptr, cells.shape[1])


def _read_with_any_times(source: Any, reading: SettledReading, kind: str) -> Log:
    """Times only give the rows' order, so a file does without those that it cannot settle."""
    with suppress(AmbiguousDates):
        return read_rows(source, reading, kind, reading.until is not None and kind != "candidate")
    return read_rows(source, reading, kind)


def read_rows(source: Any, reading: SettledReading, kind: str, with_time: bool = False) -> Log:
    options: dict[str, Any] = reading.options() | {
        "format": "auto",
        "propensity": None,
        "order": False,
        "is_later": True,
    }
    options["with_time"] &= with_time
    read = read_log(source, **options)
    for each in read.dropped:
        log.warning("Dropped %d %s rows: %s (%s).", each.rows, kind, each.reason, each.first)
    return with_kinds(read, reading)


def wanted_rows(read: Log, reading: SettledReading, kind: str) -> np.ndarray:
    pairs = Pairs.from_logs({TRAIN: read})
    lowest = reading.lowest_like if reading.min_rating is None else reading.min_rating
    if lowest is None:
        lowest = (
            0.0 if read.ratings is None else meaning.lowest_like(read.ratings, read.rating_column)
        )
    rows, counts = meaning.unwanted(pairs, lowest)
    if count := sum(counts.values()):
        log.warning("%d %s rows are dislikes or returns, and count only as seen.", count, kind)
    return ~rows
