"""From run folders to a printed table and a written report."""

from collections.abc import Sequence
from pathlib import Path

from graphcf.errors import UserError, suggest
from graphcf.output import write_text
from graphcf.reports.grouping import Leaderboard, group_runs
from graphcf.reports.latex import to_latex
from graphcf.reports.layout import count_of
from graphcf.reports.printing import print_tables
from graphcf.reports.spreadsheet import to_csv
from graphcf.reports.table import build_table
from graphcf.runs.finished import find_runs
lazy from graphcf.reports.page import write_report


def compare(
    folders: Sequence[str | Path],
    baseline: str | None = None,
    out: str | Path | None = None,
    metrics: Sequence[str] = ("recall@20", "ndcg@20"),
) -> None:
    """Print a table for each split among the runs at or below `folders`.

    With `out`, also write `table.csv`, `table.tex`, `report.html` and `figures/` there.
    """
    runs, unfinished = find_runs([Path(each) for each in folders])
    splits = group_runs(runs)
    metrics = list(dict.fromkeys(metrics))
    _check_names(splits, baseline, metrics)
    tables = [build_table(split, metrics, baseline) for split in splits]

    remarks = []
    if unfinished:
        remarks.append(f"Skipped {count_of(unfinished, 'unfinished run')}.")
    if repeats := len(runs) - sum(len(row.runs) for split in splits for row in split.rows):
        remarks.append(f"Skipped {count_of(repeats, 'older run')} of a repeated seed.")
    print_tables(tables, remarks)

    if out is not None:
        out = Path(out)
        write_text(out / "table.csv", to_csv(tables))
        write_text(out / "table.tex", to_latex(tables))
        print_tables([], [f"Wrote {write_report(tables, remarks, out)}"])


def _check_names(splits: list[Leaderboard], baseline: str | None, metrics: list[str]) -> None:
    rows = [row for split in splits for row in split.rows]
    models = sorted({name for row in rows for name in (row.model, row.label, row.name)})
    if baseline is not None and baseline not in models:
        raise UserError(
            f"The baseline '{baseline}' is not among the runs.{suggest(baseline, models)} "
            f"They hold: {', '.join(sorted({row.model for row in rows}))}."
        )
    if not metrics:
        raise UserError("Name at least one metric, such as recall@20.")
    measured = {
        metric
        for row in rows
        for run in row.runs
        for part in run.scores.values()
        for metric in part
    }
    for metric in metrics:
        if measured and metric not in measured:
            raise UserError(f"No run has the metric '{metric}'.{suggest(metric, measured)}")
