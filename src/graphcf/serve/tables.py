"""Writing result tables as CSV or Parquet."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow.parquet import ParquetWriter

from graphcf.errors import UserError
from graphcf.output import FORMULA_MARKS, atomic, inert, private

_ROWS_PER_WRITE = 2**16
_NEED_QUOTES = '",\r\n'


def with_names(tables: Iterable[pa.Table], names: Mapping[str, str]) -> Iterator[pa.Table]:
    """Add each item's display name as a last column, after those of a query and a reason."""
    for table in tables:
        for ids in filter(table.column_names.__contains__, ("query", "because", "item")):
            column = pa.array([names.get(item, "") for item in table[ids].to_pylist()], pa.string())
            name = "name" if ids == "item" else f"{ids}_name"
            table = table.drop_columns([name] * (name in table.column_names)).append_column(
                name, column
            )
        yield table


def write_tables(tables: Iterable[pa.Table], out: Path | None, is_private: bool = False) -> None:
    """Write one or more tables of one schema, to standard output if there is no file."""
    if out is not None and out.suffix.lower() not in (".csv", ".parquet"):
        raise UserError(f"--out should end in .csv or .parquet, and '{out}' does not.")
    rest = iter(tables)
    first = next(rest)
    tables = chain([first], rest)
    if out is None:
        return _write_csv(tables, first.schema, sys.stdout)
    with atomic(out) as draft:
        if is_private:
            private(draft)
        if out.suffix.lower() == ".csv":
            with draft.open("w", newline="") as stream:
                _write_csv(tables, first.schema, stream)
        else:
            # The mark keeps it from being read as more of a log that shares its folder.
            with ParquetWriter(draft, first.schema.with_metadata({"graphcf": ""})) as writer:
                for table in tables:
                    writer.write_table(table)


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, stream: TextIO) -> None:
    """Arrow's own writer would quote every text, and Python's handles each cell on its own."""
    stream.write(",".join(schema.names) + "\n")
    for table in tables:
        for batch in table.to_batches(_ROWS_PER_WRITE):
            cells = (_cells(column) for column in batch.columns)
            lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
            stream.write("\n".join([*lines.to_pylist(), ""]))


def _cells(column: pa.Array) -> pa.Array:
    if column.type != pa.string():
        return column.cast(pa.string())
    needs_care = pc.match_substring_regex(column, f"[{_NEED_QUOTES}{FORMULA_MARKS}]").fill_null(
        False
    )
    texts = [_quoted(inert(text)) for text in column.filter(needs_care).to_pylist()]
    return pc.replace_with_mask(column, needs_care, pa.array(texts, pa.string()))


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if set(text) & set(_NEED_QUOTES) else text
