"""The public functions."""

from dataclasses import replace
from typing import Any, Literal

lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from graphcf.data.log import Log
from graphcf.data.read.columns import OTHER, Column, Request
from graphcf.data.read.content import UNDECODED
from graphcf.errors import UserError, suggest
lazy from graphcf.data.read.interactions import TOTALS, build_log, require_decoded
lazy from graphcf.data.read.sources import read_tables
lazy from graphcf.data.read.table import ABOVE_HEADER, UNKNOWN_HEADER, Table

FORMATS = ("auto", "table", "lists")


def read_log(
    source: object,
    *,
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    time: Column = None,
    propensity: Column = None,
    quantity: Column = None,
    time_of_day: Column | Literal[False] = None,
    event: Column | Literal[False] = False,
    order: Column | Literal[False] = False,
    need_rating: bool = False,
    need_time: bool = False,
    with_values: bool = False,
    with_time: bool = False,
    **options: Any,
) -> Log:
    """Read interactions from a file, folder, glob, data frame, Arrow table or sparse matrix.

    A column is a name in any case or a position from 0; by default it is found by its usual
    names. `with_values` reads ratings and quantities where there are any, and `with_time` times.
    `options` go to `Request`.
    """
    if (form := options.get("format", "auto")) not in FORMATS:
        hint = suggest(str(form), FORMATS)
        raise UserError(f"data.format={form} is not one of {', '.join(FORMATS)}.{hint}")
    chosen = {"user": user, "item": item, "rating": rating, "time": time, "propensity": propensity}
    needs = {"rating": need_rating, "time": need_time, "propensity": propensity is not None}
    needed = tuple(role for role in chosen if needs.get(role, True))
    optional: tuple[str, ...] = ("rating", "quantity") if with_values else ()
    chosen["quantity"] = quantity
    optional += ("time",) * with_time
    if (need_time or with_time) and time_of_day is not False:
        chosen["time_of_day"], optional = time_of_day, (*optional, "time_of_day")
    for role, column in (("event", event), ("order", order)):
        if column is not False:
            chosen[role], optional = column, (*optional, role)
    request = Request(chosen, needed, optional, **options)
    return build_log(read_tables(source, request), request)


def read_ids(source: object, encoding: str | None = None) -> list[str]:
    """Read distinct item ids, one a line or from the item (else the first) column of a table."""
    return list(dict.fromkeys(item for (item,) in _read_item_rows(source, encoding, "item")))


def read_names(source: object, encoding: str | None = None) -> list[tuple[str, str]]:
    """Read every row's item and display name."""
    rows = _read_item_rows(source, encoding, "item", "name")
    return [(item, name) for item, name in rows if name]


def read_items(source: object, encoding: str | None = None) -> tuple[pa.Array, dict[str, pa.Array]]:
    """Read every row's item id, and every other column by its name, as trimmed text."""
    tables = _item_tables(source, Request({"item": None}, ("item",), with_rest=True), encoding)
    roles = dict.fromkeys(role for table in tables for role in table.columns)

    def column(role: str) -> pa.Array:
        parts = (table.columns.get(role, pa.repeat("", len(table.lines))) for table in tables)
        chunks = [chunk for part in parts for chunk in getattr(part, "chunks", [part])]
        return pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.string())).combine_chunks()

    ids = column("item")
    count = len(ids) - any(last.rstrip(":").casefold() in TOTALS for last in ids[-1:].to_pylist())
    others = {role.removeprefix(OTHER): column(role)[:count] for role in roles if role != "item"}
    return ids[:count], others


def _read_item_rows(source: object, encoding: str | None, *roles: str) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for table in _item_tables(source, Request(dict.fromkeys(roles), roles), encoding):
        columns = [map(str.strip, table.columns[role].to_pylist()) for role in roles]
        rows += [row for row in zip(*columns, strict=True) if row[0]]
    return rows


def _item_tables(source: object, request: Request, encoding: str | None) -> list[Table]:
    tables = read_tables(source, replace(request, format="table", encoding=encoding))
    for table in tables:
        # There is no account to list a lost row in, and a lost row may unblock an item.
        for dropped in table.dropped:
            if dropped.reason not in (ABOVE_HEADER, UNKNOWN_HEADER):
                raise UserError(f"Cannot read {dropped.first}: {dropped.reason}. Correct it.")
        for column in table.columns.values():
            if pc.any(pc.match_substring(column, UNDECODED)).as_py():
                require_decoded(column.to_pylist(), lambda row: table.place(table.lines[row]))  # noqa: B023
    return tables
