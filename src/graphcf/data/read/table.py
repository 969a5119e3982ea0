"""The form that every source is read into: the needed columns, as text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphcf.data.log import Dropped
from graphcf.data.read.columns import Request, plain_name, starts_with_labels, usual_width

HEAD_ROWS = 100
ABOVE_HEADER = "above the header"
UNKNOWN_HEADER = "taken for a header"

NumberedRow = tuple[int, list[str]]
Lines = range | NDArray[np.integer]


@dataclass
class Table:
    """`lines` has the number of each row in its source, counted in `unit`."""

    name: str
    columns: dict[str, pa.ChunkedArray]
    lines: Lines
    labels: dict[str, str] = field(default_factory=dict)  # empty without a header
    shape: frozenset[str] | int = 0  # the header's names, or else the number of columns
    unit: str = "line"
    dropped: list[Dropped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_time_guessed: bool = False

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"


@dataclass(frozen=True)
class Layout:
    """Where the data is. `skipped` pairs each line above it, bar a known header, with why.

    `dated` names the columns that hold dates, if no name marked one as the time.
    """

    header: Sequence[str] | None
    width: int
    positions: dict[str, int]
    dated: Sequence[str] = ()
    header_line: int = 0
    skipped: Sequence[tuple[int, str]] = ()

    def table(
        self,
        name: str,
        columns: Sequence[pa.ChunkedArray],
        lines: Lines,
        unit: str = "line",
        bad_rows: Sequence[tuple[int, str]] = (),
    ) -> Table:
        header = self.header
        labels = {role: header[at].strip() for role, at in self.positions.items()} if header else {}
        shape = frozenset(filter(None, map(plain_name, header))) if header else self.width
        by_role = dict(zip(self.positions, columns, strict=True))
        table = Table(name, by_role, lines, labels, shape, unit, is_time_guessed=bool(self.dated))
        used = ", ".join(f"{role}={labels.get(role) or at}" for role, at in self.positions.items())
        table.notes.append(f"Columns: {used}" if header else f"Columns (no header): {used}")
        if len(self.dated) > 1:
            note = f"No dates are used, as several columns hold some: {', '.join(self.dated)}."
            table.notes.append(f"{note} Name the time of each row with data.time.")
        left_out = [*self.skipped, *bad_rows]
        first_line = {reason: line for line, reason in reversed(left_out)}
        for reason, rows in Counter(reason for _, reason in left_out).items():
            table.dropped.append(Dropped(reason, rows, table.place(first_line[reason])))
        return table


def find_layout(head: Sequence[NumberedRow], request: Request, name: str) -> Layout:
    lines, rows = [line for line, _ in head], [cells for _, cells in head]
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
    found = request.layout(
        header, min(width, len(header)), name, lambda at: (row[at] for row in body if at < len(row))
    )
    return Layout(header, width, *found, lines[index], skipped)


def from_rows(
    rows: Iterable[NumberedRow], layout: Layout, name: str, unit: str, bad_rows: Sequence = ()
) -> Table:
    """The rows below the header, from a source that gives them as lists of one length."""
    body = [row for row in rows if row[0] > layout.header_line]
    columns = (
        pa.chunked_array([[cells[at] for _, cells in body]], pa.string())
        for at in layout.positions.values()
    )
    return layout.table(name, list(columns), np.array([line for line, _ in body]), unit, bad_rows)
