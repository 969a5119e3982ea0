"""A table's cells and notes as plain text, shared by the terminal, LaTeX and HTML."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

from graphcf.reports.grouping import Row, Score
from graphcf.reports.recipes import caveats
from graphcf.reports.table import SIGNIFICANCE, Entry, ScoreTable, Verdict, direction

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
        lines.append([Cell(lead_label(table)), Cell("")])
        for metric in metrics:
            lead, p = lead_cells(table, metric)
            lines[-1] += [lead, Cell(""), p][: 1 + len(compared)]
        lines[-1].append(Cell(""))
    return lines


def lead_label(table: ScoreTable) -> str:
    return f"{table.ours.name} over best other" if table.ours else LEAD


def lead_cells(table: ScoreTable, metric: str) -> tuple[Cell, Cell]:
    """Our row's gain over the best other and its p, or else the best row's gain."""
    column, duel = table.columns[metric], table.duels.get(metric)
    best = next((each for each in column.values() if each.best), None)
    entry = column.get(table.ours) if table.ours else best
    mark, p = _marks(duel.verdict if duel else None)
    return Cell("" if entry is None or entry.lead is None else f"{entry.lead:+z.1%}{mark}"), Cell(p)


def score_cell(table: ScoreTable, entry: Entry | None) -> Cell:
    if entry is None:
        return Cell("n/a")
    return Cell(_score(entry.score), entry.best and len(table.split.rows) > 1, entry.second)


def column_widths(lines: list[list[Cell]]) -> list[int]:
    return [max(cell_len(cell.text) for cell in column) for column in zip(*lines, strict=True)]


def in_blocks(table: ScoreTable, size: int) -> list[list[str]]:
    """The table's metrics, `size` at a time, for pages too narrow to hold them all."""
    metrics = list(table.columns)
    return [metrics[start : start + size] for start in range(0, len(metrics), size)]


def _metric_cells(table: ScoreTable, row: Row, entry: Entry | None) -> list[Cell]:
    mark, p = _marks(entry.verdict if entry else None)
    gain = "" if entry is None or entry.gain is None else f"{entry.gain:+z.1%}"
    gain = "baseline" if entry and row is table.baseline else gain + mark
    return [score_cell(table, entry), Cell(gain), Cell(p)]


def _marks(verdict: Verdict | None) -> tuple[str, str]:
    """The sign of a significant difference, and p."""
    if verdict is None:
        return "", ""
    p = "<0.001" if verdict.corrected_p < 0.001 else f"{verdict.corrected_p:.3f}"
    return ("*" if verdict.better else "†") * verdict.significant, p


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
        sentences += _tests(table)
    return [sentence for sentence in sentences + caveats(rows) if sentence]


def _winners(table: ScoreTable) -> str:
    return " ".join(
        f"Best {metric}: {' and '.join(row.name for row, entry in column.items() if entry.best)}."
        for metric, column in table.columns.items()
        if column
    )


def name_of_test(table: ScoreTable) -> str:
    marks = f"* better, † worse, at p < {SIGNIFICANCE}"
    return f"Two-sided t-tests, paired by {table.pairing.removesuffix('s')}: {marks}."


def _tests(table: ScoreTable) -> list[str]:
    others = [
        (row, entry)
        for column in table.columns.values()
        for row, entry in column.items()
        if table.baseline not in (row, None)
    ]
    sentences = []
    if any(entry.verdict for _, entry in others) or table.duels:
        sentences += [name_of_test(table)]
        sentences += ["Those against the baseline have Holm's correction within each metric."]
    sentences += [f"Best other {m}: {duel.rival.name}." for m, duel in table.duels.items()]
    if untested := dict.fromkeys(row.name for row, entry in others if not entry.verdict):
        lacks = "too few seeds that differ" if table.pairing == "seeds" else "no scores by user"
        sentences.append(f"Not tested in some column, with {lacks}: {', '.join(untested)}.")
    return sentences
