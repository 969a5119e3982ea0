"""Runs gathered into rows (one model and its settings, over seeds) and splits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from graphcf.errors import UserError
from graphcf.reports.labels import in_order, labels, place_of, short_labels
from graphcf.runs.finished import Run
from graphcf.runs.identity import Settings


@dataclass(frozen=True)
class Score:
    mean: float
    deviation: float | None  # None for a single seed

    @classmethod
    def over(cls, values: list[float]) -> Score:
        deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
        return cls(float(np.mean(values)), deviation)


@dataclass(frozen=True, eq=False)
class Row:
    label: str  # with every setting that tells it from its namesakes
    name: str  # for readers
    runs: list[Run]  # one for each seed

    @property
    def model(self) -> str:
        return self.runs[0].model

    def is_called(self, name: str) -> bool:
        return name in (self.model, self.label, self.name)

    @property
    def settings(self) -> Settings:
        return self.runs[0].settings

    @property
    def train_seconds(self) -> float:
        return float(np.mean([run.train_seconds for run in self.runs]))

    def by_seed(self, part: str, metric: str) -> dict[int, float]:
        """Every seed's score, or none: a mean over some seeds would pass for one over all."""
        if any(metric not in run.scores[part] for run in self.runs):
            return {}
        return {run.seed: run.scores[part][metric] for run in self.runs}

    def score(self, part: str, metric: str) -> Score | None:
        values = list(self.by_seed(part, metric).values())
        return Score.over(values) if values else None

    def stacked(self, file: str, name: str) -> np.ndarray | None:
        """A per-user or per-item array with a line for each seed, if every seed has it."""
        arrays = [array for run in self.runs if (array := run.array(file, name)) is not None]
        return np.array(arrays, dtype=np.float64) if len(arrays) == len(self.runs) else None


@dataclass(frozen=True)
class Leaderboard:
    title: str
    rows: list[Row]

    @property
    def sample(self) -> Run:
        """Any run, for the facts that all runs of a split share."""
        return self.rows[0].runs[0]

    @property
    def part(self) -> str:
        """The part that is reported: test, or validation where there is none."""
        tested = any(run.scores["test"] for row in self.rows for run in row.runs)
        return "test" if tested else "valid"

    @property
    def part_name(self) -> str:
        return "Test" if self.part == "test" else "Validation"


def gather[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def variant(run: Run) -> Hashable:
    """Equal for runs that differ only in seed and split."""
    return run.model, frozenset(run.settings.items())


def group_runs(runs: list[Run]) -> list[Leaderboard]:
    groups = gather(runs, lambda run: run.fingerprint)
    variants = [(first.dataset, first.split_settings) for first, *_ in groups]
    titles = labels(variants)
    splits = []
    for index in in_order(variants):
        title, members = titles[index], groups[index]
        if titles.count(title) > 1:  # The same settings, but the data changed between runs.
            title += f" [{members[0].fingerprint[:8]}]"
        _check_same_users(members)
        splits.append(Leaderboard(title, _rows(members)))
    return splits


def _check_same_users(runs: list[Run]) -> None:
    users = [(run, ids) for run in runs if (ids := run.array("per_user.npz", "user")) is not None]
    for run, ids in users:
        if not np.array_equal(ids, users[0][1]):
            raise UserError(
                f"{run.folder} and {users[0][0].folder} share a split, but their per_user.npz "
                "files list different users. Train them again, or move one folder away."
            )


def _rows(runs: list[Run]) -> list[Row]:
    groups = gather(runs, variant)
    order = in_order((first.model, first.settings) for first, *_ in groups)
    groups = sorted((groups[index] for index in order), key=lambda runs: place_of(runs[0].model))
    variants = [(first.model, first.settings) for first, *_ in groups]
    seeds = map(_newest_of_each_seed, groups)
    return list(map(Row, labels(variants), short_labels(variants), seeds, strict=True))


def _newest_of_each_seed(runs: list[Run]) -> list[Run]:
    ordered = sorted(runs, key=lambda run: (run.seed, run.finished_at))
    return list({run.seed: run for run in ordered}.values())
