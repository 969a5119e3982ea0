"""From run folders to a printed table and a written report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from graphcf.errors import UserError, suggest
from graphcf.output import write_text
from graphcf.reports.grouping import Leaderboard, Row, group_runs
from graphcf.reports.labels import printable, short_labels
from graphcf.reports.latex import to_latex
from graphcf.reports.layout import count_of
from graphcf.reports.printing import print_tables
from graphcf.reports.spreadsheet import to_csv
from graphcf.reports.table import Pairing, build_table
from graphcf.runs.finished import find_runs
from graphcf.settings import checked
lazy from graphcf.reports.page import write_report


def compare(
    folders: Sequence[str | Path],
    baseline: str | None = None,
    out: str | Path | None = None,
    metrics: Sequence[str] = ("recall@20", "ndcg@20"),
    *,
    ours: str | None = None,
    rename: Mapping[str, str] = frozendict(),
    test: Pairing | None = None,
) -> None:
    """Print a table for each split among the runs at or below `folders`, then all side by side.

    The row `ours` is tested against the best other. `rename` maps a model or a row's label to the
    name to show. With `out`, also write `table.csv`, `table.tex`, `report.html` and `figures/`.
    """
    runs, unfinished = find_runs([Path(each) for each in folders])
    metrics, test = list(dict.fromkeys(metrics)), checked("test", test, Pairing | None)
    splits = _renamed(group_runs(runs), rename)
    _require_rows(splits, {"The baseline": baseline, "Our model": ours})
    _require_metrics(splits, metrics)
    tables = [build_table(split, metrics, baseline, ours, test) for split in splits]
    if len({table.pairing for table in tables}) > 1:
        tables = [build_table(split, metrics, baseline, ours, "users") for split in splits]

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


def _renamed(splits: list[Leaderboard], names: Mapping[str, str]) -> list[Leaderboard]:
    def renamed(row: Row) -> Row:
        """A model's new name keeps what tells its rows apart."""
        if name := names.get(row.label) or names.get(row.name):
            return replace(row, name=printable(name))
        proper = short_labels([(row.model, {})])[0]
        return replace(
            row, name=printable(names.get(row.model, proper)) + row.name.removeprefix(proper)
        )

    for old in names:
        _require_rows(splits, {"The row to rename": old})
    splits = [replace(split, rows=list(map(renamed, split.rows))) for split in splits]
    for split in splits if names else ():
        if len({row.name for row in split.rows}) < len(split.rows):
            raise UserError(f"Two rows of {split.title} would get the same name.")
    return splits


def _require_rows(splits: list[Leaderboard], named: dict[str, str | None]) -> None:
    rows = [row for split in splits for row in split.rows]
    for what, name in named.items():
        if name is not None and not any(row.is_called(name) for row in rows):
            hint = suggest(
                name, {each for row in rows for each in (row.model, row.label, row.name)}
            )
            raise UserError(
                f"{what} '{name}' is not among the runs.{hint} "
                f"They hold: {', '.join(sorted({row.model for row in rows}))}."
            )


def _require_metrics(splits: list[Leaderboard], metrics: list[str]) -> None:
    rows = [row for split in splits for row in split.rows]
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
