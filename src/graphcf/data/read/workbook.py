"""Excel workbooks."""

import io
import re
import zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from graphcf.data.ids import cell_text
from graphcf.data.read.columns import Request
from graphcf.data.read.content import check_unpacked_size
from graphcf.data.read.table import HEAD_ROWS, NumberedRow, Table, find_layout, from_rows
from graphcf.errors import UserError

_MOST_CELLS = 100_000_000
_EXACT_BELOW = 10**15  # Excel keeps 15 digits.


def read_workbook(data: bytes, request: Request, name: str) -> list[Table]:
    """Read the first sheet with the needed columns, and later sheets with the same header."""
    try:
        _check_size(data, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            title: _rows(book.get_sheet_by_name(title, load_merged_cells=False))
            for title in book.sheet_names
        }
    except UserError:
        raise
    except (CalamineError, RuntimeError, ValueError) as error:  # zipfile raises the last two
        raise zipfile.BadZipFile(str(error)) from error
    sheets = {title: rows for title, rows in sheets.items() if rows}
    headers = {title: _header(rows, request) for title, rows in sheets.items()}

    def known_columns(header: list[str]) -> int:
        return sum(bool(request.matches(role, header)) for role in request.needed)

    best = max(headers.values(), key=known_columns, default=[])
    used = [title for title in sheets if headers[title] == best][: None if best else 1]
    tables = []
    for title in used:
        place = f"sheet '{title}' of {name}" if len(sheets) > 1 else name
        layout = find_layout(sheets[title][:HEAD_ROWS], request, place)
        tables.append(from_rows(sheets[title], layout, place, "row"))
    if unused := [title for title in sheets if title not in used]:
        tables[0].notes.append(f"Sheets of {name} not read: {', '.join(unused)}")
    return tables


def _rows(sheet: CalamineSheet) -> list[NumberedRow]:
    first = sheet.start[0] + 1 if sheet.start else 1
    rows = ([cell_text(value, _EXACT_BELOW) for value in values] for values in sheet.to_python())
    return [(number, cells) for number, cells in enumerate(rows, first) if any(cells)]


def _header(rows: list[NumberedRow], request: Request) -> list[str]:
    head = [cells for _, cells in rows[:HEAD_ROWS]]
    index = request.named_header(head)
    return [] if index is None else [cell for cell in head[index] if cell]


def _check_size(data: bytes, name: str) -> None:
    """Refuse what would exhaust memory: calamine allocates every cell up to the farthest."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise UserError(
                f"Cannot read {name}: it is a zip archive but not an xlsx workbook. "
                "Unpack it, or save it as xlsx or CSV."
            )
        check_unpacked_size(sum(part.file_size for part in archive.infolist()), len(data), name)
        for part in archive.infolist():
            with archive.open(part) as stream:
                xml = stream.read(part.file_size + 1)
            if not re.search(rb'r="([A-Z]{2,3}\d|[A-Z]\d{7})', xml):
                continue  # within columns A to Z and a million rows
            # A cell that ends in "/>" is only formatted, and takes no memory.
            cells = re.finditer(rb'\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>', xml)
            last_row, letters = 0, {b"A"}
            for cell in cells:
                letters.add(cell[1])
                last_row = max(last_row, int(cell[2]))
            if last_row * max(map(_column_number, letters)) > _MOST_CELLS:
                raise UserError(
                    f"Cannot read {name}: a sheet spans over {_MOST_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
