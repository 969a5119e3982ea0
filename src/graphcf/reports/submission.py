"""The tables of a paper: data sets side by side, and how each row was trained."""

from collections.abc import Sequence

from graphcf.reports.grouping import Row, gather
from graphcf.reports.layout import Cell, lead_cells, lead_label, name_of_test, score_cell
from graphcf.reports.recipes import HEADER, recipe
from graphcf.reports.table import ScoreTable

TITLE = "All data sets"


def side_by_side(tables: Sequence[ScoreTable], among: Sequence[ScoreTable]) -> list[list[Cell]]:
    """Two lines of headers, a line for each row name `among` all tables, and the lead."""
    columns = [(table, metric) for table in tables for metric in table.columns]
    lines = [[Cell(""), *(Cell(table.split.title) for table, _ in columns)]]
    lines.append([Cell("Model"), *(Cell(metric) for _, metric in columns)])
    for rows in _namesakes(among):
        entries = (
            (table, next(filter(None, map(table.columns[metric].get, rows)), None))
            for table, metric in columns
        )
        lines.append([Cell(rows[0].name), *(score_cell(*each) for each in entries)])
    lead = lead_label(max(among, key=lambda table: table.ours is not None))
    has_ours = any(table.ours for table in among)
    leads = (lead_cells(t, m)[0] if t.ours or not has_ours else Cell("") for t, m in columns)
    return [*lines, [Cell(lead), *leads]]


def recipes(tables: Sequence[ScoreTable]) -> list[list[Cell]]:
    """A header, and a line for each row name. Where data sets differ, each has its value."""
    lines = [[Cell(name) for name in ("Model", *HEADER)]]
    for rows in _namesakes(tables):
        by_column = zip(*map(recipe, rows), strict=True)
        texts = (map(str, values if len(set(values)) > 1 else values[:1]) for values in by_column)
        lines.append([Cell(rows[0].name), *(Cell(" / ".join(each)) for each in texts)])
    return lines


def summary_notes(tables: Sequence[ScoreTable]) -> list[str]:
    sentences = [
        "Means ± sample deviations over seeds. The best is bold, and the second underlined."
    ]
    return sentences + [name_of_test(tables[0])] * any(table.duels for table in tables)


def _namesakes(tables: Sequence[ScoreTable]) -> list[list[Row]]:
    longest_first = max(tables, key=lambda table: len(table.split.rows)).split.rows
    order = {row.name: place for place, row in enumerate(longest_first)}
    groups = gather((row for table in tables for row in table.split.rows), lambda row: row.name)
    return sorted(groups, key=lambda rows: order.get(rows[0].name, len(order)))
