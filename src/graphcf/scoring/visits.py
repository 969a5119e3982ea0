"""Scorers that know when, and how often, each training pair was chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking
from graphcf.scoring.dots import DotScorer, most_popular
from graphcf.scoring.rows import rows_of
from graphcf.scoring.scorers import Queries, Scorer

Fade = Callable[[NDArray], NDArray]  # from ages in spans to weights


class Owned(NamedTuple):
    """Some users' own `items`. For each cell, its number of `visits` and the last one's `age`."""

    items: csr_array
    visits: NDArray
    age: NDArray

    def valued(self, values: NDArray) -> csr_array:
        items = self.items
        return csr_array((values.astype(np.float32), items.indices, items.indptr), items.shape)


@dataclass(frozen=True, eq=False)
class VisitScorer(Scorer):
    """`edges` and `ages` are a split's `Visits`. Items added later count as just chosen."""

    edges: NDArray | None
    ages: NDArray | None

    def sales(self, fade: Fade, moments: NDArray | None = None, repeats: bool = False) -> NDArray:
        """Each item's buyers, faded by their last visit: (1, items), or a row for each moment.

        With `repeats`, every visit counts, so that one user can outweigh many.
        """
        ages, next_ages, by_item = self._sales_by_age
        distinct, rows = np.unique([np.float32(0)] if moments is None else moments, False, True)
        since = ages[:, None] - distinct
        counts = (since >= 0) & (repeats | (next_ages[:, None] < distinct))
        return (by_item @ (fade(since.clip(0)) * counts).astype(np.float32)).T[rows]

    def owned(self, queries: Queries) -> Owned:
        numbered, visits, ages = self._by_edge
        cells = rows_of(numbered, queries.users)
        if queries.added is not None:
            cells = cells.maximum(queries.added.astype(np.int32) * len(visits))
        age = ages[cells.data - 1]
        if queries.moments is not None:
            age = (age - queries.moments.repeat(np.diff(cells.indptr))).clip(0)
        return Owned(cells, visits[cells.data - 1], age)

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        if queries.moments is None:
            return super().rank(queries, seen, k, bias)
        order = np.argsort(queries.moments)  # Then a block's users share their few moments.
        items, scores = super().rank(queries.block(order), seen[order], k, bias)
        return Ranking(items[np.argsort(order)], scores[np.argsort(order)])

    def rank_with_own(
        self,
        rank_others: Callable[[csr_array], Ranking],
        queries: Queries,
        seen: csr_array,
        k: int,
        bias: NDArray | None,
    ) -> Ranking:
        """Rank each user's own items, and the best others that `rank_others(masked)` finds."""
        own = self.histories(queries).astype(bool)
        others = rank_others(seen + own).cells(own.shape[1])
        return self.rank_among(own + others, queries, seen, k, bias)

    @cached_property
    def _sales_by_age(self) -> tuple[NDArray, NDArray, csr_array]:
        """Visits grouped by their age and that of their pair's next one, or -inf if there is none.

        Returns both for each group, and the groups' sizes as (items, groups).
        """
        assert self.edges is not None and self.ages is not None
        ages, steps = np.unique(np.append(-np.inf, self.ages).astype(np.float32), False, True)
        edges, steps = np.divmod(
            np.sort(self.edges.astype(np.int64) * len(ages) + steps[1:]), len(ages)
        )
        following = np.where(np.diff(edges, prepend=-1) == 0, np.roll(steps, 1), 0)
        groups, columns = np.unique(steps * len(ages) + following, return_inverse=True)
        cells, ones = (self.train.indices[edges], columns), np.ones(len(columns), np.float32)
        by_item = csr_array((ones, cells), (self.train.shape[1], len(groups)))
        return ages[groups // len(ages)], ages[groups % len(ages)], by_item

    @cached_property
    def _by_edge(self) -> tuple[csr_array, NDArray, NDArray]:
        """The pairs numbered from 1, their visits and last ages. One more stands for added ones."""
        assert self.edges is not None
        train, count = self.train, self.train.nnz
        numbers = np.arange(1, count + 1, dtype=np.int32)
        ages = np.zeros(count + 1, np.float32)
        if self.ages is not None:
            ages[:count] = self.ages.max()
            np.minimum.at(ages, self.edges, self.ages)
        visits = np.maximum(np.bincount(self.edges, minlength=count + 1), 1)
        return csr_array((numbers, train.indices, train.indptr), train.shape), visits, ages


@dataclass(frozen=True, eq=False)
class BestSellers(VisitScorer):
    """Each item's buyers within the last span. Below 1, all-time best-sellers break the ties."""

    kind = "best_sellers"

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
        return self.sales(lambda age: age < 1 - 1e-4, moments) + degrees / (2 * degrees.max())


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
        anyone = Queries(np.zeros_like(queries.users))
        rank_others = partial(most_popular(self.train).rank, anyone, k=k, bias=bias)
        return self.rank_with_own(rank_others, queries, seen, k, bias)

    def _counts(self, queries: Queries) -> csr_array:
        owned = self.owned(queries)
        return owned.valued(owned.visits + 0.5 / (1 + owned.age))


def best_sellers(scorer: Scorer) -> Scorer:
    """For users of whom nothing is known: the last span's if the scorer has dates."""
    if isinstance(scorer, VisitScorer) and scorer.ages is not None:
        return BestSellers(scorer.train, scorer.edges, scorer.ages)
    return most_popular(scorer.train)
