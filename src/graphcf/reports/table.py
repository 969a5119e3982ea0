"""The numbers of one split's table: scores, gains over a baseline and their significance."""

import math
from dataclasses import dataclass
from typing import Literal

from graphcf.evaluation.statistics import ROUNDING, PairedTest, holm, paired_test
from graphcf.reports.grouping import Leaderboard, Row, Score

SIGNIFICANCE = 0.05
# With two seeds the test has one degree of freedom, and almost no power.
SEEDS_TO_PAIR = 3
USUAL_BASELINES = ("lightgcn", "bpr_mf", "popularity")
SELECTION_METRIC = "recall@20"


Pairing = Literal["seeds", "users"]


@dataclass(frozen=True)
class Verdict:
    test: PairedTest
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
class Duel:
    """Our row against the best other one."""

    rival: Row
    verdict: Verdict | None


@dataclass(frozen=True)
class ScoreTable:
    split: Leaderboard
    baseline: Row | None
    baseline_note: str
    columns: dict[str, dict[Row, Entry]]  # by metric; a row without the metric has no entry
    pairing: Pairing
    ours: Row | None
    duels: dict[str, Duel]  # by metric


def direction(metric: str) -> int:
    """1 where higher is better, -1 where lower is."""
    return -1 if metric.partition("@")[0] in ("gini", "popularity") else 1


def build_table(
    split: Leaderboard,
    metrics: list[str],
    baseline_name: str | None,
    our_name: str | None = None,
    pairing: Pairing | None = None,
) -> ScoreTable:
    """Unless told, it pairs by seed if every comparison has the seeds for that, else by user."""
    baseline, note = _choose_baseline(split.rows, baseline_name)
    ours = None if our_name is None else _choose_baseline(split.rows, our_name)[0]
    rivals = {m: rival for m in metrics if ours and (rival := _best_other(split, m, ours))}
    compared = [(row, baseline, m) for row in split.rows for m in metrics if row is not baseline]
    compared += [(ours, rival, metric) for metric, rival in rivals.items() if ours]
    has_seeds = all(
        _pair(row, other, split.part, metric, "seeds")
        for row, other, metric in compared
        if other and row.score(split.part, metric) and other.score(split.part, metric)
    )
    pairing = pairing or ("seeds" if has_seeds else "users")
    columns = {metric: _column(split, metric, baseline, pairing) for metric in metrics}
    duels = {}
    for metric, rival in rivals.items():
        test = ours and _pair(ours, rival, split.part, metric, pairing)
        duels[metric] = Duel(
            rival, Verdict(test, test.p, direction(metric) * test.t > 0) if test else None
        )
    return ScoreTable(split, baseline, note, columns, pairing, ours, duels)


def _best_other(split: Leaderboard, metric: str, ours: Row) -> Row | None:
    scores = {row: s.mean for row in split.rows if (s := row.score(split.part, metric))}
    if scores.pop(ours, None) is None:
        return None
    return max(scores, key=lambda row: direction(metric) * scores[row], default=None)


def _choose_baseline(rows: list[Row], name: str | None) -> tuple[Row | None, str]:
    if len(rows) == 1:
        return None, ""
    reasons = []
    if name is None:
        models = [row.model for row in rows]
        name = next((usual for usual in USUAL_BASELINES if usual in models), min(models))
        reasons.append("the default")
    candidates = [row for row in rows if row.is_called(name)]
    if not candidates:
        return None, "The baseline has no run on this split."
    scores = {row: s.mean for row in candidates if (s := row.score("valid", SELECTION_METRIC))}
    baseline = max(scores, key=scores.__getitem__, default=candidates[0])
    if len(candidates) > 1:
        reasons.append(
            f"its best row by validation {SELECTION_METRIC}" if scores else "its first row"
        )
    return baseline, f"Baseline: {', '.join([baseline.name, *reasons])}."


def _column(
    split: Leaderboard, metric: str, baseline: Row | None, pairing: Pairing
) -> dict[Row, Entry]:
    sign = direction(metric)
    scores = {row: score for row in split.rows if (score := row.score(split.part, metric))}
    gains: dict[Row, float] = {}
    verdicts: dict[Row, Verdict] = {}
    if baseline is not None and baseline in scores:
        others = [row for row in scores if row is not baseline]
        if reference := scores[baseline].mean:
            gains = {row: sign * (scores[row].mean - reference) / reference for row in others}
        tests = {
            row: found
            for row in others
            if (found := _pair(row, baseline, split.part, metric, pairing))
        }
        corrected = holm([test.p for test in tests.values()])
        for (row, test), p in zip(tests.items(), corrected, strict=True):
            verdicts[row] = Verdict(test, float(p), better=sign * test.t > 0)
    entries = {}
    for row, score in scores.items():
        rivals = [sign * other.mean for each, other in scores.items() if each is not row]
        own, rival = sign * score.mean, max(rivals, default=0.0)
        ahead = sum(each > own + ROUNDING for each in rivals)
        lead = (own - rival) / abs(rival) if rival else None
        entries[row] = Entry(score, ahead == 0, ahead == 1, lead, gains.get(row), verdicts.get(row))
    return entries


def _pair(row: Row, other: Row, part: str, metric: str, pairing: Pairing) -> PairedTest | None:
    if pairing == "users":
        our_users, their_users = (each.stacked("per_user.npz", metric) for each in (row, other))
        if our_users is None or their_users is None or our_users.shape[1] < 2:
            return None
        return paired_test(our_users.mean(axis=0), their_users.mean(axis=0))
    ours, theirs = row.by_seed(part, metric), other.by_seed(part, metric)
    if len(seeds := sorted(ours.keys() & theirs.keys())) < SEEDS_TO_PAIR:
        return None
    test = paired_test([ours[seed] for seed in seeds], [theirs[seed] for seed in seeds])
    # Two models that ignore the seed differ by a constant, which is no evidence.
    return test if math.isfinite(test.t) else None
