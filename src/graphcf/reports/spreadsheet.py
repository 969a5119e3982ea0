"""Tables as one CSV file at full precision, with a line for each row and metric."""

import csv
import io

from graphcf.output import inert
from graphcf.reports.recipes import recipe
from graphcf.reports.table import Entry, ScoreTable

COLUMNS = (
    *("split", "fingerprint", "part", "model", "label", "seeds", "train_seconds", "metric"),
    *("mean", "deviation", "best", "baseline", "gain", "paired_by", "pairs", "t", "p", "p_holm"),
    *("name", "trials", "gain_over_best_other", "start", "steps", "best_other", "p_best_other"),
)


def to_csv(tables: list[ScoreTable]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for table in tables:
        for row in table.split.rows:
            for metric, column in table.columns.items():
                line = {
                    "split": table.split.title,
                    "fingerprint": table.split.sample.fingerprint,
                    "part": table.split.part,
                    "model": row.model,
                    "label": row.label,
                    "name": row.name,
                    "trials": row.runs[0].trials,
                    "seeds": len(row.runs),
                    "train_seconds": row.train_seconds,
                    "metric": metric,
                    "baseline": table.baseline and table.baseline.label,
                    **dict(zip(("start", "steps"), recipe(row), strict=False)),
                    **(_numbers(table, column[row]) if row in column else {}),
                }
                if row is table.ours and (duel := table.duels.get(metric)):
                    p = duel.verdict and duel.verdict.test.p
                    line |= {"best_other": duel.rival.label, "p_best_other": p}
                writer.writerow({k: inert(v) if isinstance(v, str) else v for k, v in line.items()})
    return text.getvalue()


def _numbers(table: ScoreTable, entry: Entry) -> dict[str, object]:
    numbers: dict[str, object] = {**vars(entry.score), "best": entry.best, "gain": entry.gain}
    numbers["gain_over_best_other"] = entry.lead
    if verdict := entry.verdict:
        numbers |= {
            **vars(verdict.test),
            "paired_by": table.pairing.removesuffix("s"),
            "p_holm": verdict.corrected_p,
        }
    return numbers
