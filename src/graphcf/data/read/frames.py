"""Sources with typed columns: Parquet, data frames and sparse matrices."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow.parquet import ParquetFile

from graphcf.data.ids import LostDigits, cell_text
from graphcf.data.read.arrays import as_file
from graphcf.data.read.columns import OTHER, OurOutput, Request
from graphcf.data.read.table import HEAD_ROWS, Layout, Table
from graphcf.errors import UserError

_MOST_ROWS = 1_000_000_000


def read_parquet(data: bytes, request: Request, name: str) -> Table:
    file = ParquetFile(as_file(data))
    if file.metadata.num_rows > _MOST_ROWS:
        raise UserError(f"Cannot read {name}: it has over {_MOST_ROWS:,} rows. Use a sample.")
    if request.skips_our_output and b"graphcf" in (file.schema_arrow.metadata or ()):
        raise OurOutput
    names = file.schema_arrow.names

    def column_at(position: int) -> pa.ChunkedArray:
        column = file.read([names[position]]).column(0)
        column.validate(full=True)
        if len(column) != file.metadata.num_rows:
            raise EOFError(f"column '{names[position]}' lacks rows")
        return column

    def first_rows(position: int) -> pa.Array:
        batches = file.iter_batches(HEAD_ROWS, columns=[names[position]])
        return next((batch.column(0) for batch in batches), pa.nulls(0))

    return _read(names, column_at, request, name, first_row=1, first_rows=first_rows)


def read_object(source: Any, request: Request) -> Table:
    if hasattr(source, "tocoo"):
        matrix = source.tocoo()
        stored = (matrix.data != 0) | request.wants("rating")
        arrays = [matrix.row, matrix.col, matrix.data.astype(np.float64)]
        names = ["user", "item", "value"]
        if request.wants("rating"):
            request = replace(request, chosen=request.chosen | {"rating": 2})
        return _read(names, lambda at: pa.array(arrays[at][stored]), request, "the matrix")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        names = [str(name) for name in source.columns]
        is_unnamed = list(source.columns) == list(range(len(names)))
        return _read(
            names, lambda at: _from_pandas(source.iloc[:, at]), request, "the frame", is_unnamed
        )
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        table = pa.table(source)
        return _read(table.column_names, table.column, request, "the frame")
    raise UserError(
        f"Cannot read interactions from a {type(source).__name__}. "
        "Pass a path, a pandas or polars DataFrame, an Arrow table or a sparse matrix."
    )


def _from_pandas(series: Any) -> pa.Array | pa.ChunkedArray:
    try:
        return pa.array(series)
    except pa.ArrowException, OverflowError:  # objects of mixed types
        cells = [cell_text(value) for value in series]
        return pa.array(cells, pa.string(), mask=series.isna().to_numpy())


def _read(
    names: Sequence[str],
    column_at: Callable[[int], pa.Array | pa.ChunkedArray],
    request: Request,
    name: str,
    is_unnamed: bool = False,
    first_row: int = 0,
    first_rows: Callable[[int], pa.Array] | None = None,
) -> Table:
    header = None if is_unnamed else names
    rows = first_rows or (lambda at: column_at(at)[:HEAD_ROWS])
    found = request.layout(
        header, len(names), name, lambda at: map(cell_text, rows(at).to_pylist())
    )
    layout = Layout(header, len(names), *found)
    columns = []
    for role, at in layout.positions.items():
        column = column_at(at)
        if role in ("user", "item") and pa.types.is_floating(column.type) and not request.exact_ids:
            largest = pc.max(pc.abs(column.cast(pa.float64()))).as_py() or 0
            if largest >= 2.0 ** {16: 11, 32: 24, 64: 53}[column.type.bit_width]:
                raise LostDigits(f"{largest:.0f}", f"column '{names[at]}' of {name}")
        try:
            chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            columns.append(
                pa.chunked_array(
                    [_as_text(chunk, role.startswith(OTHER)) for chunk in chunks], pa.string()
                )
            )
        except pa.ArrowException as error:
            raise UserError(
                f"Column '{names[at]}' of {name} holds {column.type}, which cannot be the {role}. "
                "Give each row one text, number or date."
            ) from error
    return layout.table(name, columns, range(first_row, first_row + len(columns[0])), "row")


def _as_text(values: pa.Array, is_other: bool = False) -> pa.Array:
    if pa.types.is_dictionary(values.type):
        return _as_text(values.dictionary).take(values.indices).fill_null("")
    if is_other and (pa.types.is_list(values.type) or pa.types.is_large_list(values.type)):
        return pc.binary_join(values.cast(pa.list_(pa.string())), "|").fill_null("")
    if is_other and pa.types.is_nested(values.type):
        return pa.repeat("", len(values))
    if isinstance(values.type, pa.UuidType):
        return pa.array(map(cell_text, values.to_pylist()), pa.string())
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp(values.type.unit))  # UTC, without the zone
    text = values.cast(pa.string())
    if pa.types.is_floating(values.type):
        # Arrow would write a long whole number as 1e+10.
        values = values.cast(pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        text = pc.if_else(is_whole, values.cast(pa.int64(), safe=False).cast(pa.string()), text)
        text = pc.if_else(pc.is_nan(values), "", text)
    return text.fill_null("") if text.null_count else text
