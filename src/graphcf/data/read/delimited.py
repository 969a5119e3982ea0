"""Text with separators. Arrow reads regular files; `csv` accounts for each line of the others."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from graphcf.data.read.arrays import as_file, as_one_value
from graphcf.data.read.columns import Request, usual_width
from graphcf.data.read.content import MB
from graphcf.data.read.lists import is_lists, read_lists
from graphcf.data.read.table import HEAD_ROWS, Layout, NumberedRow, Table, collect, find_layout
from graphcf.errors import UserError

# Both parsers need a separator of one character, so this stands in for "::", and for none.
_UNIT = "\x1f"
_SEPARATORS = ("\t", "::", ";", ",", "|", " ")
_STRAY_QUOTE = "a stray quote"


def read_delimited(data: bytes, request: Request, name: str) -> Table:
    if request.format == "lists":
        return read_lists(data, request, name)
    sample = data if len(data) <= MB else data[: data.rfind(b"\n", 0, MB) + 1]
    if not sample.strip():
        raise UserError(f"Cannot read {name}: its first line is over 1 MB. Put one row on a line.")
    separator, is_named = _choose_separator(sample, request)
    if request.format == "auto" and not is_named and is_lists(sample, separator, name):
        return read_lists(data, request, name)
    data, separator = _with_one_character(data, separator)
    head = list(islice(_rows(data, separator), HEAD_ROWS))
    layout = find_layout(head, request, name)
    if request.needed == ("item",) and not layout.header and len(head) == 1 and layout.width > 1:
        raise UserError(f"Cannot tell whether {name} has one id or several. Put one id on a line.")
    if table := _read_regular(data, separator, layout, name):
        return table
    tall_rows: list[int] = []
    table = collect(_rows(data, separator, tall_rows), layout, name)
    if tall_rows:
        first = table.place(tall_rows[0])
        table.notes.append(f"Rows with a line break inside quotes: {len(tall_rows)}, first {first}")
    return table


def _with_one_character(data: bytes, separator: str) -> tuple[bytes, str]:
    return (data.replace(b"::", _UNIT.encode()), _UNIT) if separator == "::" else (data, separator)


def _choose_separator(sample: bytes, request: Request) -> tuple[str, bool]:
    """Return the separator, and whether it reveals a header with known names."""
    # A list of ids may have one column, and those ids may hold any separator.
    needed_share = 1.0 if len(request.needed) == 1 else 0.5
    fits: dict[str, tuple[int, bool, int]] = {}
    for separator in _SEPARATORS:
        if separator.encode() not in sample or (separator == " " and (fits or not request.is_log)):
            continue
        head = islice(_rows(*_with_one_character(sample, separator)), HEAD_ROWS)
        rows = [cells for _, cells in head if isinstance(cells, list)]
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


def _rows(data: bytes, separator: str, tall_rows: list[int] | None = None) -> Iterator[NumberedRow]:
    """Yield each row that is not blank, and list in `tall_rows` those that span lines.

    A stray quote costs its own line and no other.
    """
    source = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")
    taken: list[str] = []
    put_back: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := put_back.popleft() if put_back else source.readline():
            taken.append(line)
            yield line.strip(" \n") + "\n" if separator == " " else line

    number, width = 1, 0
    while True:
        try:
            for cells in csv.reader(
                lines(), delimiter=separator, skipinitialspace=True, strict=True
            ):
                if len(taken) > 1:
                    if _are_rows(taken, separator, width if width > 1 else len(cells)):
                        raise csv.Error
                    if tall_rows is not None:
                        tall_rows.append(number)
                if any(cells) and not taken[0].isspace():
                    width = len(cells)
                    yield number, cells
                number += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield number, _split_as_typed(taken[0], separator)
            number += 1
            put_back.extendleft(reversed(taken[1:]))
            taken.clear()


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tell rows caught between two stray quotes from a cell with line breaks."""
    return all(line.count(separator) == width - 1 for line in lines if not line.isspace())


def _split_as_typed(line: str, separator: str) -> list[str] | str:
    """Save a line whose quotes are paired but are part of the text, as in `"Heroes" DVD`."""
    cells = [cell.strip() for cell in line.split(separator)]
    if any(cell.count('"') % 2 for cell in cells):
        return _STRAY_QUOTE
    return [re.sub(r'^"([^"]*)"$', r"\1", cell) for cell in cells]


def _read_regular(data: bytes, separator: str, layout: Layout, name: str) -> Table | None:
    """Read a file with one row on a line and the same width throughout, or return None."""
    stream = io.BytesIO(data)
    deque(islice(stream, layout.header_line), maxlen=0)
    start = stream.tell()
    body = memoryview(data)[start:]
    if separator == " " and re.search(rb"(?m)^ |  | $", body):
        return None
    if data.find(b'"', start) >= 0 and not _has_regular_quotes(body, separator):
        return None
    wanted = [str(at) for at in layout.positions.values()]
    try:
        cells = pyarrow.csv.read_csv(
            as_file(body),
            pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(layout.width)]),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    first = layout.header_line + 1
    if data.count(b"\n", start) + (not data.endswith(b"\n")) == len(cells):
        return layout.table(name, cells.columns, range(first, first + len(cells)))
    ends = np.flatnonzero(np.frombuffer(body, np.uint8) == ord("\n"))
    is_filled = np.diff(ends, prepend=-1, append=len(body)) > 1
    return layout.table(name, cells.columns, first + np.flatnonzero(is_filled))


def _has_regular_quotes(body: memoryview, separator: str) -> bool:
    """Check that quotes enclose whole cells on one line. Arrow misreads the rest silently."""
    end = rf"\x{ord(separator):02x}\n"
    cell = rf'(?:"(?:[^"\n]|"")*"| *(?:[^" {end}][^{end}]*)?)'
    pattern = rf"\A(?:{cell}[{end}])*{cell}\z"
    return pc.match_substring_regex(as_one_value(body, pa.large_binary()), pattern)[0].as_py()
