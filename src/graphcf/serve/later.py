"""Scoring a saved model on the rows that came after it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.dating import in_days
from graphcf.data.ids import Vocabulary
from graphcf.data.log import GOAL, Log
from graphcf.data.pairs import incidence
from graphcf.data.past import Visits
from graphcf.data.reading import SettledReading
from graphcf.data.split import Split
from graphcf.errors import UserError
from graphcf.evaluation.holdout import Holdout, Scores, baseline_scores
from graphcf.evaluation.metrics import Metrics
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.store import SavedModel
from graphcf.scoring.visits import VisitScorer
from graphcf.serve.history import read_rows, wanted_rows
lazy from graphcf.data.read.values import AmbiguousDates

log = logging.getLogger(__name__)

_MOST_USERS = 60_000


def evaluate_later(
    saved: SavedModel,
    reading: SettledReading,
    item_ids: list[str],
    lists: Callable[[Scorer | None, Queries, int], NDArray],
    source: Any,
    ks: Sequence[int],
) -> dict[str, Any]:
    """`test` and the baselines as in `result.json`, and under `data` what was counted.

    `lists(scorer, queries, k)` are those that are served from a baseline, or from the model.
    """
    metrics, (users, items) = Metrics(ks=ks), saved.scorer.train.shape
    read, is_old = _read(source, reading)
    is_kept = wanted_rows(read, reading, "later") & ~is_old
    is_kept &= True if read.kinds is None else read.kinds == GOAL
    rows = Vocabulary(saved.user_ids).rows(read.user_ids)[read.users[is_kept]]
    is_known = (rows >= 0) & (rows < users)
    columns = Vocabulary(item_ids).rows(read.item_ids)
    # An item that the model lacks gets a column of its own, and counts as a miss.
    columns[columns < 0] = len(item_ids) + np.arange(np.count_nonzero(columns < 0))
    columns, width = (
        columns[read.items[is_kept]],
        max(len(item_ids), columns.max(initial=0) + 1),
    )
    chosen = incidence(rows[is_known], columns[is_known], (users, width))
    own = saved.history[:users]
    new = chosen > csr_array((own.data, own.indices, own.indptr), (users, width))
    test = chosen if reading.rebuys else new
    counts = {
        "users": int(np.count_nonzero(np.diff(test.indptr))),
        "unknown_users": len(np.unique(read.users[is_kept][~is_known])),
        "unknown_items": len(np.unique(test.indices[test.indices >= items])),
        "earlier_rows": int(np.count_nonzero(is_old)),
        "known_pairs": chosen.nnz - new.nnz,
    }
    _note_overlap(counts, chosen.nnz, reading, is_dated=read.times is not None)
    if not test.nnz:
        raise UserError(
            "There is nothing to score: no user whom the model knows has a row that is new to it. "
            "Give the rows that came after its training data."
        )
    split = _as_split(saved, test, reading.rebuys)
    holdout = Holdout(split, "test", _MOST_USERS, metrics)

    def scores(scorer: Scorer | None) -> Scores:
        return holdout.scores(lists(scorer, holdout.queries, holdout.k))

    return {"test": scores(None).overall} | baseline_scores(split, scores) | {"data": counts}


def _read(source: Any, reading: SettledReading) -> tuple[Log, np.ndarray]:
    """The rows, and which of them are dated within the training log. They need no dates."""
    try:
        read = read_rows(source, reading, "later", with_time=reading.until is not None)
    except AmbiguousDates:
        log.warning("The file's dates are not used: nothing says whether the day comes first.")
        read = read_rows(source, reading, "later")
    if (
        read.times is not None
        and np.isfinite(read.times).any()
        and (days := in_days(read.times, read.are_seconds)) is not None
    ):
        return read, days <= reading.until
    return read, np.zeros(len(read.users), bool)


def _note_overlap(
    counts: dict[str, int], pairs: int, reading: SettledReading, is_dated: bool
) -> None:
    if counts["earlier_rows"]:
        note = "The file overlaps the training data: %s rows from before its end are left out."
        log.warning(note, f"{counts['earlier_rows']:,}")
    if counts["known_pairs"] and not is_dated:
        note = "The file overlaps the training data in %s of %s pairs, which %s."
        fate = "count as hits and may flatter it" if reading.rebuys else "are left out"
        log.warning(note, f"{counts['known_pairs']:,}", f"{pairs:,}", fate)


def _as_split(saved: SavedModel, test: csr_array, rebuys: bool) -> Split:
    scorer, visits = saved.scorer, None
    if isinstance(scorer, VisitScorer) and scorer.edges is not None:
        visits = Visits(**scorer.visit_fields())
    parts = scorer.train, csr_array(test.shape, dtype=bool), test
    ids, counts = (saved.user_ids, saved.item_ids), {"items": test.shape[1]}
    return Split(*ids, saved.history, *parts, counts, rebuys=rebuys, visits=visits)
