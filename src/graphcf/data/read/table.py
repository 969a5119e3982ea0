"""The form that every source is read into: the needed columns, as text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphcf.data.log import Dropped
from graphcf.data.read.columns import Request, starts_with_labels, usual_width

HEAD_ROWS = 100
ABOVE_HEADER = "above the header"
UNKNOWN_HEADER = "taken for a header"
_BATCH_ROWS = 50_000

# A line number with the row's cells, or with the reason why it has none.
NumberedRow = tuple[int, list[str] | str]


@dataclass
class Table:
    """`lines` has the number of each row in its source, counted in `unit`."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: range | NDArray[np.integer]
    labels: dict[str, str] = field(default_factory=dict)  # empty without a header
    width: int = 0
    unit: str = "line"
    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"


@dataclass(frozen=True)
class Layout:
    """Where the data is. `skipped` pairs each line above it, bar a known header, with why."""

    header: Sequence[str] | None
    width: int
    positions: dict[str, int]
    header_line: int = 0
    skipped: Sequence[tuple[int, str]] = ()

    def table(
        self,
        name: str,
        columns: Sequence[pa.ChunkedArray],
        lines: range | NDArray[np.integer],
        unit: str = "line",
        bad_rows: Sequence[tuple[int, str]] = (),
    ) -> Table:
        header = self.header
        labels = {role: header[at].strip() for role, at in self.positions.items()} if header else {}
        by_role = dict(zip(self.positions, columns, strict=True))
        table = Table(name, by_role, lines, labels, self.width, unit)
        used = ", ".join(f"{role}={labels.get(role) or at}" for role, at in self.positions.items())
        table.notes.append(f"Columns: {used}" if header else f"Columns (no header): {used}")
        left_out = [*self.skipped, *bad_rows]
        first_line = {reason: line for line, reason in reversed(left_out)}
        for reason, rows in Counter(reason for _, reason in left_out).items():
            table.dropped.append(Dropped(reason, rows, table.place(first_line[reason])))
        return table


def find_layout(head: Sequence[NumberedRow], request: Request, name: str) -> Layout:
    lines = [line for line, cells in head if isinstance(cells, list)]
    rows = [cells for _, cells in head if isinstance(cells, list)]
    index = request.named_header(rows)
    width = usual_width(rows)
    if index is None:
        full = (at for at, row in enumerate(rows) if len(row) == width and sum(map(bool, row)) > 1)
        first = next(full, 0)
        if not starts_with_labels(rows[first:]):
            return Layout(None, width, request.positions(None, width, name))
        index = first

    header, body = rows[index], rows[index + 1 :]
    width = usual_width(body)
    # Only the header, or only the rows, may end with a separator.
    shared = min(width, len(header))
    if any(any(row[shared:]) for row in [header, *body] if row is header or len(row) == width):
        width = len(header)
    skipped = [(line, ABOVE_HEADER) for line, _ in head if line < lines[index]]
    if not all(request.matches(role, header) for role in request.needed[:2]):
        skipped.append((lines[index], UNKNOWN_HEADER))
    positions = request.positions(header, min(width, len(header)), name)
    return Layout(header, width, positions, lines[index], skipped)


def read_rows(rows: Iterable[NumberedRow], request: Request, name: str, unit: str) -> Table:
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    return collect(chain(head, rows), find_layout(head, request, name), name, unit)


def collect(rows: Iterable[NumberedRow], layout: Layout, name: str, unit: str = "line") -> Table:
    """Gather the rows below the header. A row of another width is dropped: its cells may shift."""
    chunks: dict[int, list[pa.Array]] = {at: [] for at in layout.positions.values()}
    lines = [np.empty(0, np.int64)]
    bad_rows = []
    wrong_width = f"not {layout.width} cells"
    rows = (row for row in rows if row[0] > layout.header_line)
    while True:
        values: dict[int, list[str]] = {at: [] for at in chunks}
        good_lines, line = [], None
        for line, cells in islice(rows, _BATCH_ROWS):
            if isinstance(cells, str) or len(cells) != layout.width:
                bad_rows.append((line, cells if isinstance(cells, str) else wrong_width))
                continue
            good_lines.append(line)
            for at, column in values.items():
                column.append(cells[at])
        if line is None:
            break
        lines.append(np.array(good_lines, np.int64))
        for at, column in values.items():
            chunks[at].append(pa.array(column, pa.string()))
    columns = [pa.chunked_array(column, pa.string()) for column in chunks.values()]
    return layout.table(name, columns, np.concatenate(lines), unit, bad_rows)


def cell_text(value: object) -> str:
    """Write a typed cell as text, and a whole number without a point."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
