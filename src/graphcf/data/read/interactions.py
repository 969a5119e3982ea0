"""Turning tables of text into a log, with an account of the rows left out."""

from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphcf.data.ids import IRREGULAR, LostDigits, canonical
from graphcf.data.log import Dropped, Log
from graphcf.data.read.arrays import as_one_value, to_arrow, to_numpy
from graphcf.data.read.columns import Request
from graphcf.data.read.content import UNDECODED
from graphcf.data.read.table import Table
from graphcf.data.read.values import Times, parse_numbers, parse_times
from graphcf.errors import UserError

TOTALS = ("total", "totals", "grand total", "sum")
_VALUES = {
    "rating": "ratings",
    "time": "times",
    "propensity": "propensities",
    "quantity": "quantities",
}


def require_decoded(texts: list[str], place: Callable[[int], str]) -> None:
    if UNDECODED in "".join(texts):
        at = next(at for at, text in enumerate(texts) if UNDECODED in text)
        raise UserError(
            f"'{texts[at][:80].replace(UNDECODED, '?')}' ({place(at)}) has bytes that do not "
            "decode. If the file is not damaged or cut short, name its encoding, such as "
            "data.encoding=cp1252, or --encoding cp1252 for a saved model's commands."
        )


class _Ids:
    """A column as codes into its distinct ids, which are sorted. A missing id is empty."""

    def __init__(self, texts: pa.ChunkedArray, exact: bool, place: Callable[[int], str]) -> None:
        self.codes = np.empty(0, np.int32)
        self.ids: list[str] = []
        if not len(texts):
            return
        # Only the distinct values are trimmed, ruled and sorted. The chunks share them.
        chunks = texts.dictionary_encode().chunks
        codes = np.concatenate([to_numpy(chunk.indices) for chunk in chunks])
        names = pc.utf8_trim_whitespace(chunks[-1].dictionary)
        odd = pc.match_substring_regex(names, UNDECODED if exact else f"{UNDECODED}|{IRREGULAR}")
        if odd.true_count:
            spellings, ruled = names.to_pylist(), []
            require_decoded(spellings, lambda code: place(int(np.argmax(codes == code))))
            for code, text in enumerate(spellings):
                try:
                    ruled.append(canonical(text))
                except LostDigits:
                    raise LostDigits(text, place(int(np.argmax(codes == code)))) from None
            joined = as_one_value(UNDECODED.join(ruled).encode(), pa.large_string())
            names = pc.split_pattern(joined, UNDECODED).flatten()
        distinct = names.unique()
        distinct = distinct.take(pc.array_sort_indices(distinct))
        self.codes, self.ids = to_numpy(pc.index_in(names, distinct))[codes], distinct.to_pylist()

    def equals(self, text: str) -> NDArray[np.bool_]:
        code = bisect_left(self.ids, text)
        return self.codes == (code if self.ids[code : code + 1] == [text] else -1)

    def among(self, rows: NDArray[np.bool_]) -> tuple[NDArray[np.int32], list[str]]:
        """The codes and ids of these rows alone."""
        if rows.all():
            return self.codes, self.ids
        codes, is_used = self.codes[rows], np.zeros(len(self.ids), bool)
        is_used[codes] = True
        ids = [self.ids[code] for code in np.flatnonzero(is_used).tolist()]
        return (np.cumsum(is_used, dtype=np.int32) - 1)[codes], ids


class _Account:
    """Which rows of the tables, taken end to end, are kept, and why the others are not."""

    def __init__(self, tables: list[Table]) -> None:
        self.tables = tables
        self.starts = np.cumsum([0, *(len(table.lines) for table in tables)])
        self.kept = np.ones(self.starts[-1], bool)
        self.dropped: dict[str, Dropped] = {}
        for table in tables:
            for dropped in table.dropped:
                self._add(dropped)

    def place(self, row: int) -> str:
        index = int(np.searchsorted(self.starts, row, side="right")) - 1
        table = self.tables[index]
        return table.place(int(table.lines[row - self.starts[index]]))

    def drop(self, reason: str, rows: NDArray[np.bool_]) -> None:
        rows = rows & self.kept
        if count := int(np.count_nonzero(rows)):
            self._add(Dropped(reason, count, self.place(int(rows.argmax()))))
            self.kept &= ~rows

    def _add(self, dropped: Dropped) -> None:
        if earlier := self.dropped.get(dropped.reason):
            dropped = replace(earlier, rows=earlier.rows + dropped.rows)
        self.dropped[dropped.reason] = dropped


def build_log(tables: list[Table], request: Request) -> Log:
    account, found = _Account(tables), {role for table in tables for role in table.columns}

    def take(role: str) -> pa.ChunkedArray:
        chunks: list[pa.Array] = []
        for table in tables:
            column = table.columns.pop(role, None)
            chunks += [pa.repeat("", len(table.lines))] if column is None else column.chunks
        return pa.chunked_array(chunks, pa.string())

    with ThreadPoolExecutor() as pool:  # Hashing the ids takes longer than parsing them.
        encode = partial(_Ids, exact=request.exact_ids, place=account.place)
        users, items = pool.map(encode, (take("user"), take("item")))
    account.drop("no user id", is_guest := users.equals(""))
    account.drop("no item id", items.equals(""))
    _drop_labels(account, users, items)
    has_ids, values = account.kept.copy(), dict[str, NDArray]()
    times = Times(np.empty(0), False, request.date_order)
    for role in filter(lambda role: role in found or role in request.needed, _VALUES):
        if role == "time":
            clocks = take("time_of_day") if "time_of_day" in found else None
            times = parse_times(take(role), clocks, request, account.place)
            values[role] = np.where(np.isinf(times.values), np.nan, times.values)
        else:
            with np.errstate(over="ignore"):
                values[role] = parse_numbers(take(role), role == "quantity").astype(np.float32)
            values[role][np.isinf(values[role])] = np.nan
        if role in request.needed and (role != "time" or request.rules < 3):
            account.drop(f"no readable {role}", ~np.isfinite(values[role]))

    dropped = list(account.dropped.values())
    if not account.kept.any() and not request.is_later:
        if not dropped:
            raise UserError(f"There are no rows of data in {tables[0].name}. Export it again.")
        reasons = ", ".join(f"{each.rows} ({each.reason}; first {each.first})" for each in dropped)
        options = " or ".join(f"data.{role}=" for role in request.needed)
        raise UserError(
            f"Every row was dropped: {reasons}. Correct them, or set {options} to another column."
        )

    event_names: list[str] = []
    if "event" in found:
        events = _Ids(pc.utf8_lower(take("event")), True, account.place)
        values["event"], event_names = events.codes, events.ids

    def columns_of(rows: NDArray[np.bool_]) -> dict[str, Any]:
        names = _VALUES | {"event": "events"}
        return {
            names[role]: column if rows.all() else column[rows] for role, column in values.items()
        }

    guests = None
    if "order" in found and (is_guest := is_guest & ~items.equals("")).any():
        orders = _Ids(take("order").take(to_arrow(np.flatnonzero(is_guest))), True, account.place)
        is_guest[is_guest] = has_order = ~orders.equals("")
        baskets, basket_ids = orders.among(has_order)
        item_codes, item_ids = items.among(is_guest)
        guests = Log(
            baskets,
            item_codes,
            basket_ids,
            item_ids,
            **columns_of(is_guest),
            event_names=event_names,
        )

    def log_of(rows: NDArray[np.bool_], **more: Any) -> Log:
        (user_codes, user_ids), (item_codes, item_ids) = users.among(rows), items.among(rows)
        return Log(user_codes, item_codes, user_ids, item_ids, **more)

    unusable = has_ids & ~account.kept
    return log_of(
        account.kept,
        **columns_of(account.kept),
        event_names=event_names,
        guests=guests,
        rating_column=tables[0].labels.get("rating") if tables else None,
        time_column=tables[0].labels.get("time") if tables else None,
        are_seconds=times.are_seconds,
        is_time_guessed=any(table.is_time_guessed for table in tables),
        date_order=times.order,
        unusable=log_of(unusable) if unusable.any() else None,
        dropped=dropped,
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def _drop_labels(account: _Account, users: _Ids, items: _Ids) -> None:
    """Drop headers repeated by joining files, and a last row of totals."""
    headers = [table.labels for table in account.tables if table.labels]
    for user, item in {(header["user"], header["item"]) for header in headers}:
        account.drop("a repeat of the header", users.equals(user) & items.equals(item))
    is_total = np.zeros_like(account.kept)
    for last in account.starts[account.starts > 0] - 1:
        for column in (users, items):
            code = column.codes[last]
            if column.ids[code].rstrip(":").casefold() in TOTALS:
                is_total[last] |= np.count_nonzero(column.codes == code) <= len(account.tables)
    account.drop("a row of totals", is_total)
