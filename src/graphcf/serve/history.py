"""Rows that came after training, read by the rules of the model's own log."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphcf.data import meaning
from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.log import Log
from graphcf.data.pairs import TRAIN, Pairs, incidence
from graphcf.data.read import read_log
from graphcf.data.reading import SettledReading

log = logging.getLogger(__name__)


class History(NamedTuple):
    """A row for each of `users`: the items that they `wanted`, and all that they have `seen`."""

    users: Vocabulary
    wanted: csr_array
    seen: csr_array


def read_history(
    source: Any,
    reading: SettledReading,
    users: Vocabulary,
    items: Vocabulary,
    kind: str = "history",
) -> History:
    """`source` maps users to items, or is a log."""
    if isinstance(source, Mapping):
        baskets = [texts_of(basket) for basket in source.values()]
        names, sizes = texts_of(list(source)), [len(basket) for basket in baskets]
        rows: np.ndarray = np.repeat(np.arange(len(names)), sizes)
        columns = items.rows(item for basket in baskets for item in basket)
        is_wanted: Any = np.True_
    else:
        read = read_rows(source, reading, kind)
        names, rows, columns = read.user_ids, read.users, items.rows(read.item_ids)[read.items]
        is_wanted = wanted_rows(read, reading, kind) if kind == "history" else np.True_
    if unknown := np.count_nonzero(columns < 0):
        log.warning("Skipped %d %s rows with items new to the model.", unknown, kind)
    names = users.names(names)
    distinct = Vocabulary(list(dict.fromkeys(names)))
    rows, shape = distinct.rows(names)[rows], (len(distinct.ids), len(items.ids))
    masks = (columns >= 0) & is_wanted, columns >= 0
    return History(distinct, *(incidence(rows[mask], columns[mask], shape) for mask in masks))


def read_rows(source: Any, reading: SettledReading, kind: str, with_time: bool = False) -> Log:
    options: dict[str, Any] = reading.options() | {
        "format": "auto",
        "propensity": None,
        "is_later": True,
    }
    options["with_time"] &= with_time
    read = read_log(source, **options)
    for each in read.dropped:
        log.warning("Dropped %d %s rows: %s (%s).", each.rows, kind, each.reason, each.first)
    return read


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
