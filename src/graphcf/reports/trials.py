"""The trials of some searches, as a CSV file and a figure for each data set."""

import csv
import io
import re
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from graphcf.output import inert, write_text
from graphcf.reports.charts import Chart, Series
from graphcf.reports.drawing import Painter, save
from graphcf.reports.grouping import Score, gather
from graphcf.reports.labels import printable, short_labels


class Trial(NamedTuple):
    """A trial that diverged has no `score`."""

    dataset: str
    model: str
    trial: int
    score: float | None
    seconds: float
    settings: dict[str, Any]


def write_trials(trials: Sequence[Trial], monitor: str, out: Path) -> None:
    lines = [dict(zip(Trial._fields[:-1], each, strict=False)) | each.settings for each in trials]
    text, columns = io.StringIO(), dict.fromkeys(key for line in lines for key in line)
    writer = csv.writer(text, lineterminator="\n")
    for cells in [columns, *(map(line.get, columns) for line in lines)]:
        writer.writerow(inert(cell) if isinstance(cell, str) else cell for cell in cells)
    write_text(out / "trials.csv", text.getvalue())
    painter, datasets = Painter(each.model for each in trials), gather(trials, lambda t: t.dataset)
    for own in datasets:
        series = [_best_so_far(each) for each in gather(own, lambda trial: trial.model)]
        label = printable(f"Best validation {monitor} on {own[0].dataset}")
        chart = Chart("trials", "curves", "Trials", label, "", series)
        name = "trials" + re.sub(r"\W+", "-", f"-{own[0].dataset}")[:100] * (len(datasets) > 1)
        files = (out / "figures" / f"{name}.{suffix}" for suffix in ("png", "pdf"))
        save(partial(painter.draw, chart), *files)


def _best_so_far(trials: list[Trial]) -> Series:
    bests, model = accumulate((each.score or 0.0 for each in trials), max), trials[0].model
    scores = [Score(best, None) for best in bests]
    return Series(short_labels([(model, {})])[0], model, range(1, len(trials) + 1), scores)
