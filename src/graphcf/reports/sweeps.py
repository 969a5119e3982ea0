"""A curve for each numeric setting that was varied while all others stayed the same."""

from collections.abc import Sequence
from typing import NamedTuple

from graphcf.reports.charts import Chart, Series
from graphcf.reports.grouping import Leaderboard, Row, gather, variant
from graphcf.reports.labels import differing, is_number, printable, short_labels
from graphcf.runs.identity import Settings

# The held-out shares may have to shrink as the training share grows.
HELD_OUT_SHARES = ("data.valid_share", "data.test_share")


class Point(NamedTuple):
    split: Leaderboard
    row: Row
    settings: Settings  # of both the row and its split


def sweep_charts(splits: list[Leaderboard], metrics: Sequence[str]) -> list[Chart]:
    charts = []
    for alike in gather(splits, lambda split: (split.sample.dataset, split.part)):
        points = [
            Point(split, row, row.settings | split.sample.split_settings)
            for split in alike
            for row in split.rows
        ]
        for key in differing([point.settings for point in points]):
            if not key.endswith("seed"):
                charts += [_chart(alike[0], key, metric, points) for metric in metrics]
    return [chart for chart in charts if chart.series]


def _chart(split: Leaderboard, key: str, metric: str, points: list[Point]) -> Chart:
    points = [point for point in points if is_number(point.settings.get(key))]
    moving = {key, *_following_shares(key, points)}

    def fixed(point: Point) -> Settings:
        return {name: value for name, value in point.settings.items() if name not in moving}

    lines = gather(points, lambda point: (point.row.model, frozenset(fixed(point).items())))
    # A repeated value means that the data changed under the same settings.
    lines = [line for line in lines if 1 < len(line) == len({p.settings[key] for p in line})]
    names = short_labels([(line[0].row.model, fixed(line[0])) for line in lines])
    series = []
    for name, line in zip(names, lines, strict=True):
        line.sort(key=lambda point: point.settings[key])
        scores = {p.settings[key]: s for p in line if (s := p.row.score(split.part, metric))}
        if scores:
            series.append(Series(name, variant(line[0].row.runs[0]), [*scores], [*scores.values()]))
    dataset, setting = printable(split.sample.dataset), printable(key)
    caption = f"{dataset}: {metric} against {setting}."
    y_label = f"{split.part_name} {metric}"
    return Chart(f"{dataset}-{key}-{metric}", "sweep", setting, y_label, caption, series)


def _following_shares(key: str, points: list[Point]) -> list[str]:
    if key != "data.train_share":
        return []
    steps = gather(points, lambda point: point.settings[key])
    varied_alone = {name for step in steps for name in differing([p.settings for p in step])}
    return [share for share in HELD_OUT_SHARES if share not in varied_alone]
