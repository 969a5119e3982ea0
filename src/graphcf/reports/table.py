"""The numbers of one split's table: scores, gains over a baseline and their significance."""

import math
from dataclasses import dataclass

from graphcf.evaluation.statistics import ROUNDING, PairedTest, holm, paired_test
from graphcf.reports.grouping import Leaderboard, Row, Score

SIGNIFICANCE = 0.05
# With two seeds the test has one degree of freedom, and almost no power.
SEEDS_TO_PAIR = 3
USUAL_BASELINES = ("lightgcn", "bpr_mf", "popularity")
SELECTION_METRIC = "recall@20"


@dataclass(frozen=True)
class Verdict:
    test: PairedTest
    paired_by: str  # "seed" or "user"
    corrected_p: float
    better: bool

    @property
    def significant(self) -> bool:
        return self.corrected_p < SIGNIFICANCE


@dataclass(frozen=True)
class Entry:
    score: Score
    best: bool
    second: bool
    lead: float | None  # the gain over the best other row
    gain: float | None  # a share of the baseline's score; positive is better
    verdict: Verdict | None


@dataclass(frozen=True)
class ScoreTable:
    split: Leaderboard
    baseline: Row | None
    baseline_note: str
    columns: dict[str, dict[Row, Entry]]  # by metric; a row without the metric has no entry


def direction(metric: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if metric.partition("@")[0] in ("gini", "popularity") else 1


def build_table(split: Leaderboard, metrics: list[str], baseline_name: str | None) -> ScoreTable:
    baseline, note = _choose_baseline(split.rows, baseline_name)
    columns = {metric: _column(split, metric, baseline) for metric in metrics}
    return ScoreTable(split, baseline, note, columns)


def _choose_baseline(rows: list[Row], name: str | None) -> tuple[Row | None, str]:
    if len(rows) == 1:
        return None, ""
    reasons = []
    if name is None:
        models = [row.model for row in rows]
        name = next((usual for usual in USUAL_BASELINES if usual in models), min(models))
        reasons.append("the default")
    candidates = [row for row in rows if name in (row.model, row.label, row.name)]
    if not candidates:
        return None, "The baseline has no run on this split."
    scores = {row: s.mean for row in candidates if (s := row.score("valid", SELECTION_METRIC))}
    baseline = max(scores, key=scores.__getitem__, default=candidates[0])
    if len(candidates) > 1:
        reasons.append(
            f"its best row by validation {SELECTION_METRIC}" if scores else "its first row"
        )
    return baseline, f"Baseline: {', '.join([baseline.name, *reasons])}."


def _column(split: Leaderboard, metric: str, baseline: Row | None) -> dict[Row, Entry]:
    sign = direction(metric)
    scores = {row: score for row in split.rows if (score := row.score(split.part, metric))}
    gains: dict[Row, float] = {}
    verdicts: dict[Row, Verdict] = {}
    if baseline is not None and baseline in scores:
        others = [row for row in scores if row is not baseline]
        if reference := scores[baseline].mean:
            gains = {row: sign * (scores[row].mean - reference) / reference for row in others}
        tests = {
            row: found for row in others if (found := _pair(row, baseline, split.part, metric))
        }
        corrected = holm([test.p for test, _ in tests.values()])
        for (row, (test, unit)), p in zip(tests.items(), corrected, strict=True):
            verdicts[row] = Verdict(test, unit, float(p), better=sign * test.t > 0)
    entries = {}
    for row, score in scores.items():
        rivals = [sign * other.mean for each, other in scores.items() if each is not row]
        own, rival = sign * score.mean, max(rivals, default=0.0)
        ahead = sum(each > own + ROUNDING for each in rivals)
        lead = (own - rival) / abs(rival) if rival else None
        entries[row] = Entry(score, ahead == 0, ahead == 1, lead, gains.get(row), verdicts.get(row))
    return entries


def _pair(row: Row, baseline: Row, part: str, metric: str) -> tuple[PairedTest, str] | None:
    ours, theirs = row.by_seed(part, metric), baseline.by_seed(part, metric)
    seeds = sorted(ours.keys() & theirs.keys())
    if len(seeds) >= SEEDS_TO_PAIR:
        test = paired_test([ours[seed] for seed in seeds], [theirs[seed] for seed in seeds])
        # Two models that ignore the seed differ by a constant, which is no evidence.
        if math.isfinite(test.t):
            return test, "seed"
    our_users, their_users = (each.stacked("per_user.npz", metric) for each in (row, baseline))
    if our_users is None or their_users is None or our_users.shape[1] < 2:
        return None
    return paired_test(our_users.mean(axis=0), their_users.mean(axis=0)), "user"
