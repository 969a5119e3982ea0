"""The public functions. They import Arrow when called, so importing them costs nothing."""

from pathlib import Path

from graphcf.data.log import Log
from graphcf.data.read.columns import Column, Request
from graphcf.errors import UserError, suggest

FORMATS = ("auto", "table", "lists")
DATE_ORDERS = ("dmy", "mdy")


def read_log(
    source: object,
    *,
    user: Column = None,
    item: Column = None,
    rating: Column = None,
    time: Column = None,
    propensity: Column = None,
    need_rating: bool = False,
    need_time: bool = False,
    format: str = "auto",
    encoding: str | None = None,
    date_order: str | None = None,
    allow_empty: bool = False,
) -> Log:
    """Read interactions from a file, folder, glob, data frame, Arrow table or sparse matrix.

    A column is a name in any case or a position from 0; by default it is found by its usual
    names. Ratings and times are read only when needed, and propensities only when named.
    """
    from graphcf.data.read.interactions import build_log
    from graphcf.data.read.sources import read_tables

    _check_choice("format", format, FORMATS)
    if date_order is not None:
        _check_choice("date_order", date_order, DATE_ORDERS)
    chosen = {"user": user, "item": item, "rating": rating, "time": time, "propensity": propensity}
    optional = {"rating": need_rating, "time": need_time, "propensity": propensity is not None}
    needed = tuple(role for role in chosen if optional.get(role, True))
    request = Request(chosen, needed, format, encoding, allow_empty)
    return build_log(read_tables(source, request), request, date_order)


def read_ids(path: str | Path) -> list[str]:
    """Read distinct item ids, one a line or from the item (else the first) column of a table."""
    return list(dict.fromkeys(item for (item,) in _read_item_rows(path, "item")))


def read_names(path: str | Path) -> dict[str, str]:
    """Read the display name of each item. An item with several names gets the first."""
    names: dict[str, str] = {}
    for item, name in _read_item_rows(path, "item", "name"):
        if name:
            names.setdefault(item, name)
    return names


def _read_item_rows(path: str | Path, *roles: str) -> list[tuple[str, ...]]:
    from graphcf.data.read.sources import read_tables
    from graphcf.data.read.table import ABOVE_HEADER, UNKNOWN_HEADER

    rows: list[tuple[str, ...]] = []
    for table in read_tables(path, Request(dict.fromkeys(roles), roles, format="table")):
        # There is no account to list a lost row in, and a lost row may unblock an item.
        for dropped in table.dropped:
            if dropped.reason not in (ABOVE_HEADER, UNKNOWN_HEADER):
                raise UserError(f"Cannot read {dropped.first}: {dropped.reason}. Correct it.")
        columns = [map(str.strip, table.columns[role].to_pylist()) for role in roles]
        rows += [row for row in zip(*columns, strict=True) if row[0]]
    return rows


def _check_choice(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise UserError(
            f"data.{option}={value} is not one of {', '.join(choices)}."
            + suggest(str(value), choices)
        )
