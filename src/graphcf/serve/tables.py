"""Writing result tables as CSV or Parquet."""

import csv
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from graphcf.errors import UserError
from graphcf.output import atomic, inert, private


def with_names(tables: Iterable[pa.Table], names: Mapping[str, str]) -> Iterator[pa.Table]:
    """Add each item's display name as a last column, after those of a query and a reason."""
    for table in tables:
        for ids in filter(table.column_names.__contains__, ("query", "because", "item")):
            column = pa.array([names.get(item, "") for item in table[ids].to_pylist()], pa.string())
            table = table.append_column("name" if ids == "item" else f"{ids}_name", column)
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
            with draft.open("w", encoding="utf-8", newline="") as stream:
                _write_csv(tables, first.schema, stream)
        else:
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(draft, first.schema) as writer:
                for table in tables:
                    writer.write_table(table)


def _write_csv(tables: Iterable[pa.Table], schema: pa.Schema, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(schema.names)
    for table in tables:
        writer.writerows(zip(*(_cells(column) for column in table.columns), strict=True))


def _cells(column: pa.ChunkedArray) -> list[str]:
    if column.type != pa.string():
        return column.cast(pa.string()).to_pylist()
    coded = column.combine_chunks().dictionary_encode()
    texts = [inert(text) for text in coded.dictionary.to_pylist()]
    return ["" if code is None else texts[code] for code in coded.indices.to_pylist()]
