"""Text with separators. We find the separator and mend stray quotes, and Arrow reads the rows."""

import csv
import io
import re
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from graphcf.data.read.arrays import as_file
from graphcf.data.read.columns import Request, usual_width
from graphcf.data.read.content import MB
from graphcf.data.read.lists import is_lists, read_lists
from graphcf.data.read.quotes import mend_quotes
from graphcf.data.read.table import HEAD_ROWS, NumberedRow, Table, find_layout
from graphcf.errors import UserError

# Arrow needs a separator of one character, so this stands in for "::", and for none.
_UNIT = "\x1f"
_SEPARATORS = ("\t", "::", ";", ",", "|", " ")


def read_delimited(data: bytes, request: Request, name: str) -> Table:
    if request.format == "lists":
        return read_lists(data, request, name)
    sample = data if len(data) <= MB else data[: data.rfind(b"\n", 0, MB) + 1]
    if not sample.strip():
        raise UserError(f"Cannot read {name}: its first line is over 1 MB. Put one row on a line.")
    separator, is_named = _choose_separator(sample, request)
    if request.format == "auto" and not is_named and is_lists(sample, separator, name):
        return read_lists(data, request, name)
    data, separator, strays = _regular(data, separator)
    head = _head(data, separator)
    layout = find_layout(head, request, name)
    if request.needed == ("item",) and not layout.header and len(head) == 1 and layout.width > 1:
        raise UserError(f"Cannot tell whether {name} has one id or several. Put one id on a line.")
    stream = io.BytesIO(data)
    body = memoryview(data)[sum(map(len, islice(stream, layout.header_line))) :]
    columns, ragged = _parse(body, separator, layout.width, list(layout.positions.values()))
    first, rows = layout.header_line + 1, len(columns[0])
    if not ragged and data.count(b"\n", stream.tell()) + (not data.endswith(b"\n")) == rows:
        return layout.table(name, columns, range(first, first + rows))
    # Arrow passes over empty lines, and those of stray quotes are empty by now.
    ends = np.flatnonzero(np.frombuffer(body, np.uint8) == ord("\n"))
    lines = first + np.flatnonzero(np.diff(ends, prepend=-1, append=len(body)) > 1)
    bad = [(lines[row], f"not {layout.width} cells") for row, text in ragged.items() if text]
    bad += [(line, "a stray quote") for line in strays if line >= first]
    return layout.table(name, columns, np.delete(lines, list(ragged)), "line", bad)


def _parse(
    body: memoryview, separator: str, width: int, wanted: list[int]
) -> tuple[list[pa.ChunkedArray], dict[int, str]]:
    """The wanted columns, and by row the text of those of another width, whose cells may shift."""
    names, ragged = [str(at) for at in wanted], {}

    def skip(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text.strip(" \t" + separator)
        return "skip"

    def read(**handling: Any) -> list[pa.ChunkedArray]:
        # Arrow numbers its invalid rows only on one thread.
        reading = pyarrow.csv.ReadOptions(
            use_threads=not handling,
            block_size=16 * MB if handling else MB,
            column_names=list(map(str, range(width))),
        )
        parsing = pyarrow.csv.ParseOptions(delimiter=separator, **handling)
        as_text = pyarrow.csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pa.string())
        )
        return pyarrow.csv.read_csv(as_file(body or b"\n"), reading, parsing, as_text).columns

    try:
        return read(), ragged
    except pa.ArrowInvalid:
        return read(invalid_row_handler=skip), ragged


def _regular(data: bytes, separator: str) -> tuple[bytes, str, list[int]]:
    """The same lines with a one-character separator and sound quotes, and the lines given up."""
    if separator == "::":
        data, separator = data.replace(b"::", _UNIT.encode()), _UNIT
    if separator == " " and re.search(rb"(?m)^ |  | $", data):
        data = re.sub(rb'(?m)("[^"\n]*")|^ +| +$|( ) +', rb"\1\2", data)
    data, strays = mend_quotes(data, separator)
    return data, separator, strays


def _head(data: bytes, separator: str) -> list[NumberedRow]:
    """The first rows that are not blank."""
    # The csv module refuses a longer cell, and such a line is no header anyway.
    lines = (line.decode() if len(line) < 100_000 else "" for line in io.BytesIO(data))
    reader = csv.reader(lines, delimiter=separator)
    rows = ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
    return list(islice(rows, HEAD_ROWS))


def _choose_separator(sample: bytes, request: Request) -> tuple[str, bool]:
    """Return the separator, and whether it reveals a header with known names."""
    # A list of ids may have one column, and those ids may hold any separator.
    needed_share = 1.0 if len(request.needed) == 1 else 0.5
    fits: dict[str, tuple[int, bool, int]] = {}
    start = b"".join(islice((line for line in io.BytesIO(sample) if line.strip()), 2 * HEAD_ROWS))
    for separator in _SEPARATORS:
        if separator.encode() not in sample or (separator == " " and (fits or not request.is_log)):
            continue
        rows = [cells for _, cells in _head(*_regular(start, separator)[:2])]
        index = request.named_header(rows)
        header = [] if index is None or len(rows[index]) < 2 else rows[index]
        known_names = sum(bool(request.matches(role, header)) for role in request.needed[:2])
        if header or sum(len(row) > 1 for row in rows) >= max(needed_share * len(rows), 1):
            width = usual_width(rows)
            even_cells = sum(len(row) for row in rows if len(row) == width > 1)
            is_rare_in_text = separator in ("\t", "::")
            fits[separator] = (known_names, is_rare_in_text, even_cells)
    if not fits:
        return _UNIT, False
    separator = max(fits, key=fits.__getitem__)
    return separator, fits[separator][0] > 0
