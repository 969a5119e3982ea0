"""The blend's scorer: a few hundred candidates for each user, ranked by the sum of the signals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.candidates import Candidates, few_allowed, score_every_item
from graphcf.blend.inputs import Ask
from graphcf.blend.net import Net
from graphcf.blend.signal import ByItem, Signal, Taste
from graphcf.blend.terms import Term, signal_values, sum_of
from graphcf.blend.weights import ON_BASKET, Case, Weights, case_of, weighted_sum
from graphcf.kernels.ranking import Ranking, top_of_order, top_of_shortlists, union
from graphcf.kernels.threads import in_blocks
from graphcf.scoring.arrays import Array, Arrays
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.index import sample_of
from graphcf.scoring.scorers import Queries, Scorer, Vectors
from graphcf.scoring.visits import VisitScorer

_BLOCK_CELLS = 2**22  # for signals that score every item


@dataclass(frozen=True, eq=False)
class MixScorer(VisitScorer):
    """`weights` are for lists as the run tested them, with or without `repeats`, and `cases` has
    those of other requests. A `net` corrects the sum under `weights`.

    The vectors nominate a `shortlist` of so many candidates, and other signals by their weights.
    Without one, every item is scored.
    """

    kind, portable = "mix", True
    model: Scorer
    signals: dict[str, Signal]
    weights: Weights
    cases: dict[Case, Weights] = field(default_factory=dict)
    repeats: bool | None = None
    shortlist: int | None = None
    net: Net | None = None

    def weighted(
        self, weights: Weights, cases: Mapping[Case, Weights] = frozendict(), net: Net | None = None
    ) -> Self:
        """With other weights. A signal without any would only cost time, so it goes."""

        def kept(each: Weights) -> Weights:
            return {name: weight for name, weight in each.items() if weight or name == "model"}

        weights = weights if net else kept(weights)
        others = {case: kept(each) for case, each in {**self.cases, **cases}.items()}
        used = {
            name.removeprefix(ON_BASKET) for each in (weights, *others.values()) for name in each
        }
        signals = {name: signal for name, signal in self.signals.items() if name in used}
        return self.sharing(replace(self, signals=signals, weights=weights, cases=others, net=net))

    def on(self, arrays: Arrays) -> Self:
        """Shortlists are small enough for the host."""
        return self if self.shortlist else super().on(arrays)

    def takes_baskets(self) -> bool:
        return "guest" in self.cases

    def ask(self, queries: Queries, seen: csr_array) -> Ask:
        return Ask(self, self.model, queries, seen)

    def terms(self, ask: Ask, weights: Weights) -> list[Term]:
        return [
            Term(
                weight,
                self.signals[name.removeprefix(ON_BASKET)],
                ask.of_basket if name.startswith(ON_BASKET) else ask,
            )
            for name, weight in weights.items()
        ]

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        ranking = Ranking.empty(len(queries.users), k)

        def rank_block(rows: NDArray, weights: Weights, terms: list[Term], items: NDArray) -> None:
            scores = self._total(weights, terms, items)
            ranking.items[rows], ranking.scores[rows] = top_of_shortlists(items, scores, k)

        for rows, weights in self._by_case(queries):
            self.shortlists(queries, seen, rows, weights, k, bias, rank_block)
        return ranking

    def shortlists(
        self,
        queries: Queries,
        seen: csr_array,
        rows: NDArray,
        weights: Weights,
        k: int,
        bias: NDArray | None,
        use: Callable[[NDArray, Weights, list[Term], NDArray], None],
    ) -> None:
        """Call `use` on blocks of these rows, with their terms and their open candidates.

        Those are (users, n) and hold the k best by the vectors, so that a list is always full.
        """
        is_exact = not self.shortlist or queries.moments is not None
        count = max(k, self.shortlist or 0)
        if queries.moments is not None:  # Then a block's users share their few moments.
            rows = rows[np.argsort(queries.moments[rows])]
        allowed = None if is_exact else few_allowed(bias)
        nominates = not is_exact and allowed is None
        if nominates:
            self._candidates.prepare(count)

        def gather(block: slice) -> None:
            some = rows[block]
            is_all = len(some) == len(queries.users) and queries.moments is None
            ask = self.ask(queries, seen) if is_all else self.ask(queries.block(some), seen[some])
            terms = self.terms(ask, weights)
            if nominates:
                items = self._candidates.of(ask, terms, count, bias)
            elif allowed is not None:
                items = union([top_of_order(allowed, ask.seen, max(len(allowed), 1), None)])
            else:
                offsets = None if bias is None else self.arrays.put(bias)
                best = self.arrays.top(self._all_scores(terms), ask.seen, count, offsets)
                items = union([best.items])
            use(some, weights, terms, items)

        is_wide = not nominates or score_every_item(self.signals.values())
        if is_wide or not isinstance(self.model, DotScorer):
            in_blocks(gather, len(rows), min(max(_BLOCK_CELLS // seen.shape[1], 32), 128))
        else:
            in_blocks(gather, len(rows), 128 if len(rows) < 4096 else 2048)

    def _total(self, weights: Weights, terms: list[Term], items: NDArray) -> NDArray:
        values = signal_values(terms, items)
        total = weighted_sum(weights, values)
        if self.net is None or weights is not self.weights:
            return total
        # The net has seen few of the items that a fixed weight holds down, and may not lift them.
        is_held = values[[each.signal.keeps_its_prior for each in terms]].any(axis=0)
        return total + np.where(is_held, self.net.least, self.net(values))

    def _by_case(self, queries: Queries) -> Iterator[tuple[NDArray, Weights]]:
        repeats = bool(self.repeats if queries.repeats is None else queries.repeats)
        groups = {case_of(repeats): np.arange(len(queries.users))}
        if queries.basket is not None:
            has_basket = np.diff(queries.basket.indptr) > 0
            is_known = np.diff(self.histories(queries).indptr) > 0
            groups = {case_of(repeats): np.flatnonzero(~has_basket)}
            for known in (True, False):
                groups[case_of(repeats, True, known)] = np.flatnonzero(
                    has_basket & (is_known == known)
                )
        return (
            (rows, self.cases.get(case, self.weights)) for case, rows in groups.items() if len(rows)
        )

    def scores(self, queries: Queries, seen: csr_array) -> Array:
        """The plain sum for every item, under `weights`."""
        return self._all_scores(self.terms(self.ask(queries, seen), self.weights))

    def scores_of(self, queries: Queries, seen: csr_array, items: NDArray) -> NDArray:
        """The same for only these items, as (users, those)."""
        terms, users = self.terms(self.ask(queries, seen), self.weights), np.arange(seen.shape[0])
        total = np.zeros((len(users), len(items)), np.float32)
        if (tastes := sum_of(terms, Taste, Taste.vectors)) is not None:
            np.matmul(tastes, self.model.items[items].T, out=total)  # type: ignore[attr-defined]
        parts = [
            weight * signal.scores(ask, users[:, None], items[None])
            for weight, signal, ask in terms
            if weight and not isinstance(signal, Taste)
        ]
        # Those of one row for all users are added up first.
        return total + sum(sorted(parts, key=np.size))

    def _all_scores(self, terms: list[Term]) -> Array:
        put, model, shape = self.arrays.put, self.model, terms[0].ask.seen.shape
        tastes = sum_of(terms, Taste, Taste.vectors)
        total = put(np.zeros(shape, np.float32)) if tastes is None else model.products(tastes)  # type: ignore[attr-defined]
        for weight, signal, ask in terms:
            if not isinstance(signal, Taste | ByItem):
                total += weight * signal.all_scores(ask)
        by_item = sum_of(terms, ByItem, lambda signal, ask: signal.by_item(ask))
        return total if by_item is None else total + put(by_item)

    def block_pair_scores(self, queries: Queries, seen: csr_array, cells: tuple) -> NDArray:
        users, columns = cells
        places = np.arange(len(users)) - np.searchsorted(users, users)
        items = np.zeros((len(queries.users), places.max() + 1), np.int32)
        items[users, places], scores = columns, np.empty(items.shape, np.float32)
        for rows, weights in self._by_case(queries):
            terms = self.terms(self.ask(queries.block(rows), seen[rows]), weights)
            scores[rows] = self._total(weights, terms, items[rows])
        return scores[users, places]

    def similar(self, items: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        return self.model.similar(items, seen, k, bias)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """Each own item's share of each signal that can tell, by the signals' weights."""
        total = np.zeros((len(own), len(offered)), np.float32)
        for name, weight in self.weights.items():
            if (parts := self.signals[name].influence(self.model, own, offered)) is not None:
                total += max(weight, 1e-3) * parts / np.maximum(abs(parts).sum(axis=0), 1e-30)
        return total

    def vectors(self) -> Vectors | None:
        """The last column holds the signals that are the same for all users."""
        everyone = Queries(np.arange(self.train.shape[0]))
        terms = self.terms(self.ask(everyone, self.train), self.weights)
        if (
            not isinstance(self.model, DotScorer)
            or (users := sum_of(terms, Taste, Taste.vectors)) is None
        ):
            return None
        left_out = (
            name for name in self.weights if not isinstance(self.signals[name], Taste | ByItem)
        )
        items = np.column_stack([self.model.items, self._candidates.by_item])
        return Vectors(
            np.pad(users, ((0, 0), (0, 1)), constant_values=1),
            items,
            (*left_out, *["net"] * bool(self.net)),
        )

    @cached_property
    def _candidates(self) -> Candidates:
        rows = sample_of(self.train.shape[0])
        terms = self.terms(self.ask(Queries(rows), self.train[rows]), self.weights)
        return Candidates(terms, partial(self._total, self.weights, terms))
