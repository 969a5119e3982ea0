"""Turning tables of text into a log, with an account of the rows left out."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphcf.data.log import Dropped, Log
from graphcf.data.read.arrays import to_numpy
from graphcf.data.read.columns import Request
from graphcf.data.read.table import Table
from graphcf.data.read.values import parse_numbers, parse_times
from graphcf.errors import UserError

_TOTALS = ("total", "totals", "grand total", "sum")


class _Ids:
    """A column as codes into its distinct ids, which are sorted."""

    def __init__(self, texts: pa.ChunkedArray) -> None:
        self.codes = np.empty(0, np.int32)
        self.ids: list[str] = []
        if len(texts):
            # Trimming and sorting touch only the distinct values. The chunks share them.
            chunks = texts.dictionary_encode().chunks
            trimmed = pc.utf8_trim_whitespace(chunks[-1].dictionary)
            distinct = trimmed.unique()
            distinct = distinct.take(pc.array_sort_indices(distinct))
            rank = to_numpy(pc.index_in(trimmed, distinct))
            self.codes = np.concatenate([rank[to_numpy(chunk.indices)] for chunk in chunks])
            self.ids = distinct.to_pylist()

    def equals(self, text: str) -> NDArray[np.bool_]:
        code = bisect_left(self.ids, text)
        return self.codes == (code if self.ids[code : code + 1] == [text] else -1)

    def keep(self, rows: NDArray[np.bool_]) -> None:
        codes = self.codes[rows]
        is_used = np.zeros(len(self.ids), bool)
        is_used[codes] = True
        self.codes = (np.cumsum(is_used, dtype=np.int32) - 1)[codes]
        self.ids = [self.ids[code] for code in np.flatnonzero(is_used).tolist()]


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


def build_log(tables: list[Table], request: Request, date_order: str | None) -> Log:
    def take_column(role: str) -> pa.ChunkedArray:
        chunks = [chunk for table in tables for chunk in table.columns.pop(role).chunks]
        return pa.chunked_array(chunks, pa.string())

    account = _Account(tables)
    users, items = _Ids(take_column("user")), _Ids(take_column("item"))
    account.drop("no user id", users.equals(""))
    account.drop("no item id", items.equals(""))
    _drop_labels(account, users, items)

    values: dict[str, NDArray] = {}
    for role in request.needed[2:]:
        if role == "time":
            values[role] = parse_times(take_column(role), date_order, account.place).copy()
        else:
            with np.errstate(over="ignore"):
                values[role] = parse_numbers(take_column(role)).astype(np.float32)
        account.drop(f"no readable {role}", ~np.isfinite(values[role]))

    dropped = list(account.dropped.values())
    if not account.kept.any() and not request.allow_empty:
        if not dropped:
            raise UserError(f"There are no rows of data in {tables[0].name}. Export it again.")
        reasons = ", ".join(f"{each.rows} ({each.reason}; first {each.first})" for each in dropped)
        options = " or ".join(f"data.{role}=" for role in request.needed)
        raise UserError(
            f"Every row was dropped: {reasons}. Correct them, or set {options} to another column."
        )
    if not account.kept.all():
        users.keep(account.kept)
        items.keep(account.kept)
        values = {role: column[account.kept] for role, column in values.items()}
    return Log(
        users.codes,
        items.codes,
        users.ids,
        items.ids,
        ratings=values.get("rating"),
        times=values.get("time"),
        propensities=values.get("propensity"),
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
            if column.ids[code].rstrip(":").casefold() in _TOTALS:
                is_total[last] |= np.count_nonzero(column.codes == code) <= len(account.tables)
    account.drop("a row of totals", is_total)
