"""Held-out choices, each among its candidates, with every signal's value for those."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.scorer import MixScorer
from graphcf.blend.terms import Term, signal_values
from graphcf.blend.weights import Case, Weights, priors, weighted_sum
from graphcf.data.past import Baskets
from graphcf.data.split import Split
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Hits
from graphcf.kernels.ranking import top_of_shortlists
from graphcf.kernels.tables import cells_at
from graphcf.scoring.rows import row_numbers, valued
from graphcf.scoring.scorers import Queries

Part = Literal["valid", "test"]

# A list is decided among the best items. The others keep a weight from lifting the tail unseen.
_BEST, _OTHERS = 120, 30
_MOST_USERS, _MOST_BASKETS = 4000, 600
_SHOWN = 3  # items of a held-out basket, at most


class Evidence(NamedTuple):
    """`signals` is (terms, users, candidates). The next two are (users, candidates).

    It holds only the users who chose one of their candidates.
    """

    names: tuple[str, ...]
    signals: NDArray
    is_open: NDArray
    targets: NDArray


def evidence(mix: MixScorer, fold: Split, part: Part, case: Case) -> Evidence | None:
    """None if the part holds nothing that this case could learn from."""
    if (task := _task(fold, part, case)) is None:
        return None
    (queries, seen, chosen), usual = task, priors(mix.signals, case)
    users, count = seen.shape
    others = np.random.default_rng(0).choice(count, min(_OTHERS, count), replace=False)
    items = np.full((users, _BEST + len(others)), -1, np.int32)
    signals = np.empty((len(usual), *items.shape), np.float32)

    def fill(rows: NDArray, weights: Weights, terms: list[Term], found: NDArray) -> None:
        is_seen = (
            cells_at(terms[0].ask.seen, rest := np.tile(others.astype(np.int32), (len(rows), 1)))
            > 0
        )
        values = signal_values(terms, np.hstack([found, rest]))
        total = weighted_sum(weights, values[:, :, : found.shape[1]])
        places = np.where(found < 0, -1, np.arange(found.shape[1]))
        places = top_of_shortlists(places, total, _BEST).items
        best = np.where(places < 0, -1, np.take_along_axis(found, places, axis=1))
        is_taken = (best[:, :, None] == others).any(axis=1) | is_seen
        items[rows] = np.hstack([best, np.where(is_taken, -1, others)])
        signals[:, rows, :_BEST] = np.take_along_axis(values, places[None], axis=2)
        signals[:, rows, _BEST:] = values[:, :, found.shape[1] :]

    mix.shortlists(queries, seen, np.arange(users), usual, _BEST, None, fill)
    # Each of a user's n items is a target of n^-1/2: halfway from recall to precision.
    hits = Hits(items, chosen.astype(float))
    rows = hits.hits.any(axis=1)
    targets = (hits.hits[rows] / np.sqrt(hits.totals[rows])[:, None]).astype(np.float32)
    return Evidence(tuple(usual), signals[:, rows], items[rows] >= 0, targets)


def _task(fold: Split, part: Part, case: Case) -> tuple[Queries, csr_array, csr_array] | None:
    """Whom to ask, what they may not be offered, and what they chose."""
    repeats, width = case.endswith("mixed"), fold.train.shape[1]
    if case in ("new", "mixed") and repeats == fold.rebuys:
        holdout = Holdout(fold, part, _MOST_USERS)
        return (holdout.queries, holdout.seen, holdout.relevant) if len(holdout.users) else None
    held = fold.baskets.get(part)
    if fold.moments or (repeats and not (held or fold.rebuys)):
        return None
    held = held or Baskets(getattr(fold, part), np.arange(fold.train.shape[0]))
    users, chosen = held.users, held.items[:, :width]
    assert users is not None
    is_basket = case not in ("new", "mixed")
    if not is_basket:
        users, rows = np.unique_inverse(users)
        chosen = csr_array(
            (chosen.data, (rows[row_numbers(chosen)], chosen.indices)), (len(users), width)
        )
    rng, sizes = np.random.default_rng(0), np.diff(chosen.indptr)
    rows = np.sort(
        rng.permutation(np.flatnonzero(sizes > is_basket))[
            : _MOST_BASKETS if is_basket else _MOST_USERS // 2
        ]
    )
    users, chosen = users[rows], chosen[rows]
    seen = csr_array(chosen.shape, dtype=bool)
    if case != "guest":
        seen = seen if repeats else fold.owned[users]
        seen = seen if fold.refused is None else seen + fold.refused[users]
    basket = _some_of_each(chosen, rng) if is_basket else None
    seen = seen if basket is None else seen + basket
    queries = Queries(np.full_like(users, -1) if case == "guest" else users, basket=basket)
    chosen = chosen > seen
    rows = np.flatnonzero(np.diff(chosen.indptr))
    return (queries.block(rows), seen[rows], chosen[rows]) if len(rows) else None


def _some_of_each(baskets: csr_array, rng: np.random.Generator) -> csr_array:
    """A few random items of each basket, and never all."""
    rows, sizes = row_numbers(baskets), np.diff(baskets.indptr)
    places = np.empty(baskets.nnz, int)
    places[np.lexsort((rng.random(baskets.nnz), rows))] = (
        np.arange(baskets.nnz) - baskets.indptr[rows]
    )
    return valued(baskets, places < np.minimum(sizes - 1, _SHOWN)[rows]) > 0
