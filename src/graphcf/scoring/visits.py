"""Scorers that know when, and how often, each training pair was chosen."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.log import GOAL, REMOVED
from graphcf.data.past import LAST_TICK, Visits
from graphcf.kernels.ranking import Ranking
from graphcf.kernels.tables import in_order
from graphcf.scoring.dots import DotScorer, most_popular
from graphcf.scoring.rows import as_rows, rows_of, valued
from graphcf.scoring.scorers import Queries, Scorer

Fade = Callable[[NDArray], NDArray]  # from ages in spans to weights


class Owned(NamedTuple):
    """Some users' own `items`. For each cell: its number of `visits`, and the last one's `age` and
    tick.
    """

    items: csr_array
    visits: NDArray
    age: NDArray
    ticks: NDArray

    def valued(self, values: NDArray) -> csr_array:
        return valued(self.items, values)

    def places(self) -> NDArray:
        """How many of its user's items came after each. Those of one moment share their mean."""
        order, later, ties = in_order(self.items.indptr.astype(np.int64), self.ticks)
        places = np.empty(len(order), np.float32)
        places[order] = later + (ties - 1) / 2
        return places


@dataclass(frozen=True, eq=False)
class VisitScorer(Scorer):
    """The fields are a split's `Visits`. Items added later count as just chosen.

    Methods take the code of a kind of event, or None for every kind that is in the graph.
    """

    edges: NDArray | None
    ages: NDArray | None
    _: KW_ONLY
    ticks: NDArray | None = None
    kinds: NDArray | None = None

    def sales(self, fade: Fade, moments: NDArray | None = None, repeats: bool = False) -> NDArray:
        """Each item's buyers, faded by their last visit: (1, items), or a row for each moment.

        With `repeats`, every visit counts, so that one user can outweigh many.
        """
        if moments is None and not repeats:
            visits, ages, _ = self.by_edge(GOAL)
            return self.by_item(fade(ages[1:]) * (visits[1:] > 0))[None]
        ages, next_ages, by_item = self._sales_by_age
        distinct, rows = np.unique([np.float32(0)] if moments is None else moments, False, True)
        since = ages[:, None] - distinct
        counts = (since >= 0) & (repeats | (next_ages[:, None] < distinct))
        return (by_item @ (fade(since.clip(0)) * counts).astype(np.float32)).T[rows]

    def by_item(self, by_pair: NDArray) -> NDArray:
        """The sums of a value for each training pair."""
        return np.ones(self.train.shape[0], np.float32) @ valued(self.train, by_pair)

    def owned(self, queries: Queries, kind: int | None = GOAL) -> Owned:
        """The users' items, of which those with no event of this kind have 0 visits."""
        cells = rows_of(self._numbered, queries.users)
        edges, turns = cells.data, np.zeros(cells.nnz, np.int64)
        lately = queries.lately or ({} if queries.added is None else {GOAL: queries.added})
        wanted = (
            each for code, each in lately.items() if code == kind or (kind is None and code >= 0)
        )
        if (new := reduce(lambda a, b: b if a is None else a.maximum(b), wanted, None)) is not None:
            cells = cells.astype(np.int64) + new.astype(np.int64) * 2**32
            edges, turns = cells.data % 2**32, cells.data >> 32
        visits, age, ticks = (each[edges] for each in self.by_edge(kind))
        if queries.moments is not None:
            age = (age - queries.moments.repeat(np.diff(cells.indptr))).clip(0)
        # An event that training has seen is no news, as when a history is sent whole.
        is_new = (turns > 0) & (visits == 0)
        ticks = np.where(is_new, LAST_TICK + turns, ticks).astype(np.int32)
        return Owned(cells, visits + is_new, age * ~is_new, ticks)

    def by_edge(self, kind: int | None) -> tuple[NDArray, NDArray, NDArray]:
        """Each pair's number of visits, and the last one's age and tick, after a blank at 0."""
        kind = GOAL if self.kinds is None and kind is None else kind
        if kind not in self._by_kind:
            self._by_kind[kind] = self._summarise(kind)
        return self._by_kind[kind]

    def _summarise(self, kind: int | None) -> tuple[NDArray, NDArray, NDArray]:
        count, rows = self.train.nnz + 1, self._of_kind(kind)
        visits, ages, ticks = (np.zeros(count, each) for each in (np.int32, np.float32, np.int32))
        edges = np.empty(0, np.int32) if self.edges is None else self.edges[rows]
        np.add.at(visits[1:], edges, np.int32(1))
        if self.kinds is None and kind == GOAL:  # Planted pairs have no visit of their own.
            np.maximum(visits[1:], 1, out=visits[1:])
        if self.ages is not None:
            ages[:] = self.ages.max()
            np.minimum.at(ages[1:], edges, self.ages[rows])
        if self.ticks is not None:
            np.maximum.at(ticks[1:], edges, self.ticks[rows])
        return visits, ages, ticks

    def _of_kind(self, kind: int | None) -> Any:
        if self.kinds is None:
            return slice(None if kind == GOAL else 0)
        return self.kinds != REMOVED if kind is None else self.kinds == kind

    @cached_property
    def _by_kind(self) -> dict[int | None, tuple[NDArray, NDArray, NDArray]]:
        return {}

    @cached_property
    def _numbered(self) -> csr_array:
        train = self.train
        return as_rows(
            np.arange(1, train.nnz + 1, dtype=np.int32), train.indices, train.indptr, train.shape[1]
        )

    def sharing[Other: VisitScorer](self, other: Other) -> Other:
        """The other scorer of the same visits, with what this one has worked out about them."""
        vars(other).update(_by_kind=self._by_kind, _numbered=self._numbered)
        return other

    def visit_fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Visits._fields}

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        if queries.moments is None:
            return super().rank(queries, seen, k, bias)
        order = np.argsort(queries.moments)  # Then a block's users share their few moments.
        items, scores = super().rank(queries.block(order), seen[order], k, bias)
        return Ranking(items[np.argsort(order)], scores[np.argsort(order)])

    @cached_property
    def _sales_by_age(self) -> tuple[NDArray, NDArray, csr_array]:
        """Visits grouped by their age and that of their pair's next one, or -inf if there is none.

        Returns both for each group, and the groups' sizes as (items, groups).
        """
        assert self.edges is not None and self.ages is not None
        rows = self._of_kind(GOAL)
        ages, steps = np.unique(np.append(-np.inf, self.ages[rows]).astype(np.float32), False, True)
        keys = np.sort(self.edges[rows].astype(np.int64) * len(ages) + steps[1:])
        edges, steps = np.divmod(keys, len(ages))
        following = np.where(np.diff(edges, prepend=-1) == 0, np.roll(steps, 1), 0)
        groups, columns = np.unique(steps * len(ages) + following, return_inverse=True)
        cells, ones = (self.train.indices[edges], columns), np.ones(len(columns), np.float32)
        by_item = csr_array((ones, cells), (self.train.shape[1], len(groups)))
        return ages[groups // len(ages)], ages[groups % len(ages)], by_item


@dataclass(frozen=True, eq=False)
class BestSellers(VisitScorer):
    """Each item's buyers within the last `window` spans. Below 1, all-time ones break the ties."""

    kind = "best_sellers"
    window: float = 1.0

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        counts = self._counts(queries.moments)
        return np.broadcast_to(counts, (len(queries.users), counts.shape[1])).copy()

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        if queries.moments is not None:
            return super().rank(queries, seen, k, bias)
        return self._now.rank_vectors(np.ones((len(queries.users), 1)), seen, k, bias)

    @cached_property
    def _now(self) -> DotScorer:
        return DotScorer(self.train, np.empty((0, 1)), self._counts(None).T)

    def _counts(self, moments: NDArray | None) -> NDArray:
        degrees = self.item_degrees
        return self.sales(lambda age: age < self.window - 1e-4, moments) + degrees / (
            2 * degrees.max()
        )


@dataclass(frozen=True, eq=False)
class BuyAgain(VisitScorer):
    """A user's own items by their number of visits, the latest first among equals."""

    kind = "buy_again"

    def scores(self, queries: Queries, seen: csr_array) -> NDArray:
        return self._counts(queries).toarray()

    def pair_scores(self, queries: Queries, seen: csr_array, pairs: csr_array) -> NDArray:
        return self._counts(queries)[pairs.tocoo().coords] if pairs.nnz else np.empty(0)

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        anyone, own = Queries(np.zeros_like(queries.users)), self.histories(queries).astype(bool)
        others = most_popular(self.train).rank(anyone, seen + own, k, bias).cells(own.shape[1])
        return self.rank_among(own + others, queries, seen, k, bias)

    def _counts(self, queries: Queries) -> csr_array:
        owned = self.owned(queries)
        return owned.valued(owned.visits + 0.5 * (owned.visits > 0) / (1 + owned.age))


def best_sellers(scorer: Scorer) -> Scorer:
    """For users of whom nothing is known: the last span's if the scorer has dates."""
    if isinstance(scorer, VisitScorer) and scorer.ages is not None:
        return scorer.sharing(BestSellers(scorer.train, **scorer.visit_fields()))
    return most_popular(scorer.train)
