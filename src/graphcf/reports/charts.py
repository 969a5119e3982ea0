"""What each figure of one split shows, as plain numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from graphcf.evaluation.statistics import equal_mass_groups, group_means, without_small_groups
from graphcf.reports.grouping import Leaderboard, Row, Score, variant

GROUPS = 5
ACCURACY = ("recall", "ndcg", "precision", "mrr", "map", "hit", "snips_recall", "snips_ndcg")


@dataclass(frozen=True)
class Series:
    label: str
    identity: Hashable  # Series of equal identity look alike in every figure.
    x: Sequence[float]
    y: Sequence[Score]


@dataclass(frozen=True)
class Chart:
    name: str
    kind: Literal["curves", "points", "groups", "sweep"]
    x_label: str
    y_label: str
    caption: str
    series: list[Series]
    group_names: list[str] = field(default_factory=list)


def split_charts(split: Leaderboard, metrics: Sequence[str]) -> list[Chart]:
    """The figures that the runs have data for, on the first metric that measures accuracy."""
    metric = next((name for name in metrics if name.partition("@")[0] in ACCURACY), "recall@20")
    cutoff = metric.partition("@")[2]
    charts = [
        _learning(split, [f"valid/{metric}", f"valid/recall@{cutoff}", "train/loss"]),
        _against(split, metric, None),
        _against(split, metric, f"coverage@{cutoff}"),
        _by_sparsity(split, metric),
        _by_popularity(split, cutoff),
    ]
    return [chart for chart in charts if chart and chart.series]


def _series(row: Row, x: Sequence[float], by_seed: Sequence[Sequence[float]]) -> Series:
    scores = [Score.over(list(values)) for values in zip(*by_seed, strict=True)]
    return Series(row.name, variant(row.runs[0]), x, scores)


def _learning(split: Leaderboard, columns: list[str]) -> Chart | None:
    for column in columns:
        series = []
        for row in split.rows:
            curves = [run.curve(column) for run in row.runs]
            if steps := sorted(set(curves[0]).intersection(*curves)):
                series.append(_series(row, steps, [[c[step] for step in steps] for c in curves]))
        if any(each.x[-1] > 0 for each in series):
            y_label = column.replace("valid/", "Validation ").replace("train/", "Training ")
            caption = (
                "Learning curves, over the steps that all of a row's seeds reached. "
                "A model that needs no training is a level line."
            )
            return Chart("learning", "curves", "Step", y_label, caption, series)
    return None


def _against(split: Leaderboard, metric: str, other: str | None) -> Chart:
    """Accuracy against another metric, or else against training time."""
    series = []
    for row in split.rows:
        x = row.score(split.part, other) if other else Score(row.train_seconds, None)
        if x and (y := row.score(split.part, metric)):
            series.append(Series(row.name, variant(row.runs[0]), [x.mean], [y]))
    name, x_label, caption = (
        (
            "coverage",
            f"{split.part_name} {other}",
            "Accuracy against the share of items recommended.",
        )
        if other
        else ("time", "Training time (s)", "Accuracy against training time.")
    )
    return Chart(name, "points", x_label, f"{split.part_name} {metric}", caption, series)


def _by_sparsity(split: Leaderboard, metric: str) -> Chart:
    series, names = _by_degree(split, "per_user.npz", metric)
    caption = "Scores by user sparsity, in groups with about equal shares of the training pairs."
    x_label = "Training pairs per user (number of users)"
    return Chart("sparsity", "groups", x_label, f"Test {metric}", caption, series, names)


def _by_popularity(split: Leaderboard, cutoff: str) -> Chart:
    series, names = _by_degree(split, "per_item.npz", f"hits@{cutoff}", out_of="relevant")
    caption = "Scores by item popularity, in groups with about equal shares of the training pairs."
    x_label = "Training pairs per item (number of items)"
    y_label = f"Share of test pairs in the top {cutoff}"
    return Chart("popularity", "groups", x_label, y_label, caption, series, names)


def _by_degree(
    split: Leaderboard, file: str, name: str, out_of: str | None = None
) -> tuple[list[Series], list[str]]:
    arrays = {row: seeds for row in split.rows if (seeds := row.stacked(file, name)) is not None}
    run = next(iter(arrays), split.rows[0]).runs[0]
    degrees = run.array(file, "degree")
    if degrees is None or not degrees.size:
        return [], []
    counts = run.array(file, out_of) if out_of else None
    groups = without_small_groups(equal_mass_groups(degrees, GROUPS), counts)
    positions = range(groups.max() + 1)
    series = [
        _series(row, positions, [group_means(groups, seed, counts).tolist() for seed in seeds])
        for row, seeds in arrays.items()
    ]
    return series, [_group_name(degrees[groups == group]) for group in positions]


def _group_name(degrees: np.ndarray) -> str:
    ends = dict.fromkeys(f"{end:.0f}" for end in (degrees.min(), degrees.max()))
    return "\N{EN DASH}".join(ends) + f"\n({len(degrees):,})"
