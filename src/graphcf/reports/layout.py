"""A table's cells and notes as plain text, shared by the terminal, LaTeX and HTML."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from graphcf.reports.grouping import Row, Score, gather
from graphcf.reports.table import SIGNIFICANCE, Entry, ScoreTable, direction

LEAD = "Best over next"


class Cell(NamedTuple):
    text: str
    bold: bool = False
    underlined: bool = False


def grid(table: ScoreTable, metrics: Sequence[str], p_values: bool = True) -> list[list[Cell]]:
    """The header, a line for each row and, if there are several, one for the best row's lead."""
    compared = ["Gain", "p"] if p_values else ["Gain"]
    if table.baseline is None:
        compared = []
    header = ["Model", "Seeds", *(name for m in metrics for name in (m, *compared)), "Time"]
    lines = [[Cell(name) for name in header]]
    for row in table.split.rows:
        line = [Cell(row.name), Cell(str(len(row.runs)))]
        for metric in metrics:
            line += _metric_cells(table, row, table.columns[metric].get(row))[: 1 + len(compared)]
        lines.append([*line, Cell(_duration(row.train_seconds))])
    if len(table.split.rows) > 1:
        lines.append([Cell(LEAD), Cell("")])
        for metric in metrics:
            lead = next((each.lead for each in table.columns[metric].values() if each.best), None)
            lines[-1] += [
                Cell("" if lead is None else f"{lead:+z.1%}"),
                *[Cell("")] * len(compared),
            ]
        lines[-1].append(Cell(""))
    return lines


def column_widths(lines: list[list[Cell]]) -> list[int]:
    return [max(cell_len(cell.text) for cell in column) for column in zip(*lines, strict=True)]


def in_blocks(table: ScoreTable, size: int) -> list[list[str]]:
    """The table's metrics, `size` at a time, for pages too narrow to hold them all."""
    metrics = list(table.columns)
    return [metrics[start : start + size] for start in range(0, len(metrics), size)]


def _metric_cells(table: ScoreTable, row: Row, entry: Entry | None) -> list[Cell]:
    if entry is None:
        return [Cell("n/a"), Cell(""), Cell("")]
    gain = "" if entry.gain is None else f"{entry.gain:+z.1%}"
    p = ""
    if verdict := entry.verdict:
        p = "<0.001" if verdict.corrected_p < 0.001 else f"{verdict.corrected_p:.3f}"
        if verdict.significant:
            gain += "*" if verdict.better else "†"
    score = Cell(_score(entry.score), entry.best and len(table.split.rows) > 1, entry.second)
    return [score, Cell("baseline" if row is table.baseline else gain), Cell(p)]


def _score(score: Score) -> str:
    digits = 4 if score.mean < 10 else 1
    values = (value for value in (score.mean, score.deviation) if value is not None)
    return " ± ".join(f"{value:.{digits}f}" for value in values)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def notes(table: ScoreTable) -> list[str]:
    """The sentences that say how to read the table."""
    rows = table.split.rows
    spread = ", mean ± sample deviation over seeds" if any(len(r.runs) > 1 for r in rows) else ""
    devices = ", ".join(sorted({run.device for row in rows for run in row.runs}))
    sentences = [
        f"{table.split.part_name} scores{spread}. Time is a run's training time on {devices}."
    ]
    if any(budgets := {row.runs[0].trials for row in rows}):
        same = f"Each row is the best of {max(each or 0 for each in budgets)} trials on validation."
        sentences.append(same if len(budgets) == 1 else "The rows' tuning budgets differ.")
    if lower := [metric for metric in table.columns if direction(metric) < 0]:
        sentences.append(f"Lower is better for {', '.join(lower)}, where a gain is a fall.")
    if len(rows) > 1:
        sentences += ["The best is bold, and the second underlined.", _winners(table)]
        sentences.append(table.baseline_note)
    if table.baseline is not None:
        sentences += _pairings(table)
    return [sentence for sentence in sentences if sentence]


def _winners(table: ScoreTable) -> str:
    return " ".join(
        f"Best {metric}: {' and '.join(row.name for row, entry in column.items() if entry.best)}."
        for metric, column in table.columns.items()
        if column
    )


def _pairings(table: ScoreTable) -> list[str]:
    sentences = []
    if any(entry.verdict for column in table.columns.values() for entry in column.values()):
        sentences.append(
            "Two-sided paired t-tests against the baseline, with Holm's correction within each "
            f"metric: * better, † worse, at p < {SIGNIFICANCE}."
        )
    pairings = {m: text for m, column in table.columns.items() if (text := _how(table, column))}
    alike = gather(pairings, pairings.__getitem__)
    for metrics in alike:
        scope = f"{', '.join(metrics)}: " if len(alike) > 1 else ""
        sentences.append(scope + pairings[metrics[0]])
    return sentences


def _how(table: ScoreTable, column: dict[Row, Entry]) -> str:
    """How a column's rows were paired, naming them only where they differ."""
    ways = {row.name: _pairing(entry) for row, entry in column.items() if row is not table.baseline}
    alike = gather(ways, ways.__getitem__)
    return " ".join(
        f"{ways[names[0]]}: {', '.join(names)}." if len(alike) > 1 else f"{ways[names[0]]}."
        for names in alike
    )


def _pairing(entry: Entry) -> str:
    if entry.verdict is None:
        return "Not tested, with too few seeds or per-user scores"
    unit = entry.verdict.paired_by
    return f"Paired by {unit} ({count_of(entry.verdict.test.pairs, unit)})"
