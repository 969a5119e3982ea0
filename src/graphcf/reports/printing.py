"""Tables on stdout."""

from itertools import batched

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from graphcf.reports.layout import Cell, column_widths, grid, in_blocks, notes
from graphcf.reports.submission import TITLE, recipes, side_by_side, summary_notes
from graphcf.reports.table import ScoreTable

LABEL_WIDTH = 24  # Labels wrap down to this width before metrics move to a block below.
GAP = 2


def print_tables(tables: list[ScoreTable], remarks: list[str]) -> None:
    console = Console()
    for table in tables:
        console.print(_text(console, Cell(table.split.title, bold=True)))
        for metrics in in_blocks(table, _metrics_that_fit(table, console.width)):
            console.print(_block(console, grid(table, metrics)), "")
        console.print(_block(console, recipes([table])), "")
        for note in notes(table):
            console.print(_text(console, Cell(note)))
        console.print()
    if len(tables) > 1:
        _print_side_by_side(console, tables)
    for remark in remarks:
        console.print(_text(console, Cell(remark)), soft_wrap=True)


def _print_side_by_side(console: Console, tables: list[ScoreTable]) -> None:
    def blocks(size: int) -> list[list[list[Cell]]]:
        return [side_by_side(some, tables) for some in batched(tables, size, strict=False)]

    sizes = range(len(tables), 1, -1)
    size = next((n for n in sizes if max(_width(b[1:]) for b in blocks(n)) <= console.width), 1)
    console.print(_text(console, Cell(TITLE, bold=True)))
    for titles, metrics, *body in blocks(size):
        header = [Cell(f"{a.text}\n{b.text}") for a, b in zip(titles, metrics, strict=True)]
        console.print(_block(console, [header, *body]), "")
    console.print(_text(console, Cell(" ".join(summary_notes(tables)))), "")


def _metrics_that_fit(table: ScoreTable, width: int) -> int:
    for size in range(len(table.columns), 1, -1):
        if all(_width(grid(table, metrics)) <= width for metrics in in_blocks(table, size)):
            return size
    return 1


def _width(lines: list[list[Cell]]) -> int:
    label, *numbers = column_widths(lines)
    return min(label, LABEL_WIDTH) + sum(GAP + width for width in numbers)


def _block(console: Console, lines: list[list[Cell]]) -> rich.table.Table:
    block = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, GAP - 1))
    block.pad_edge = False
    label, *numbers = (_text(console, cell) for cell in lines[0])
    block.add_column(label, overflow="fold")
    # Where even one metric is too wide, numbers fold too rather than lose digits.
    fits = _width(lines) <= console.width
    for header in numbers:
        block.add_column(header, justify="right", no_wrap=fits, overflow="fold")
    for line in lines[1:]:
        block.add_row(*(_text(console, cell) for cell in line))
    return block


def _text(console: Console, cell: Cell) -> Text:
    """Text that is never read as markup and that stdout can encode."""
    encodable = cell.text.encode(console.encoding, "replace").decode(console.encoding)
    return Text(encodable, style="bold" if cell.bold else "underline" if cell.underlined else "")
