"""The blend's scorer: the weighted sum of its fitted signals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.signal import Ask, ByItem, ByOwnItem, Signal, Taste
from graphcf.kernels.ranking import Ranking
from graphcf.scoring.arrays import Array
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Queries, Scorer, Vectors
from graphcf.scoring.visits import VisitScorer

_FORMS = Taste, ByItem, ByOwnItem


@dataclass(frozen=True, eq=False)
class MixScorer(VisitScorer):
    """`signals` and `weights` have the same names. Signals of one form are summed before they
    become scores, so that all tastes cost one product.
    """

    kind, portable = "mix", True
    model: Scorer
    signals: dict[str, Signal]
    weights: dict[str, float]

    def weighted(self, weights: dict[str, float]) -> Self:
        """With other weights. A signal without weight would only cost time, so it goes."""
        kept = {name: weight for name, weight in weights.items() if weight or name == "model"}
        return replace(self, weights=kept, signals={name: self.signals[name] for name in kept})

    def ask(self, queries: Queries, seen: csr_array) -> Ask:
        return Ask(self, self.model, queries, seen)

    def scores(self, queries: Queries, seen: csr_array) -> Array:
        ask, put, model = self.ask(queries, seen), self.arrays.put, self.model
        if isinstance(model, DotScorer) and self._named(Taste):
            total = model.products(self._sum(Taste, lambda each: each.vectors(ask)))
        else:
            total = put(np.zeros(seen.shape, np.float32))
        for name in self._formless:
            scores = self.signals[name].all_scores(ask)
            scores *= self.weights[name]
            total += scores
        if self._named(ByItem):
            total += put(self._sum(ByItem, lambda each: each.by_item(ask)))
        if self._named(ByOwnItem):
            cells = self._sum(ByOwnItem, lambda each: each.cells(ask)).tocoo()
            total[put(cells.row), put(cells.col)] += put(cells.data)
        return total

    def block_pair_scores(self, queries: Queries, seen: csr_array, cells: tuple) -> NDArray:
        ask = self.ask(queries, seen)
        return self._sum(Signal, lambda each: each.scores(ask, *cells))

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        """If every signal has a form, no user's row of all scores is ever made."""
        if not isinstance(self.model, DotScorer) or self._formless or queries.moments is not None:
            return super().rank(queries, seen, k, bias)
        tastes, by_item = self._as_product(self.ask(queries, seen))
        by_item = by_item if bias is None else by_item + bias
        rank_unseen = partial(self.model.rank_vectors, tastes, k=k, bias=by_item)
        if self._named(ByOwnItem):
            return self.rank_with_own(rank_unseen, queries, seen, k, bias)
        return rank_unseen(seen)

    def similar(self, items: csr_array, k: int, bias: NDArray) -> Ranking:
        return self.model.similar(items, k, bias)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """Each own item's share of each signal that can tell, by the signals' weights."""
        total = np.zeros((len(own), len(offered)), np.float32)
        for name, signal in self.signals.items():
            if (parts := signal.influence(self.model, own, offered)) is not None:
                weight = max(self.weights[name], 1e-3)
                total += weight * parts / np.maximum(abs(parts).sum(axis=0), 1e-30)
        return total

    def vectors(self) -> Vectors | None:
        """The last column holds the items' popularity."""
        if not isinstance(self.model, DotScorer) or not self._named(Taste):
            return None
        everyone = Queries(np.arange(self.train.shape[0]))
        users, by_item = self._as_product(self.ask(everyone, self.train))
        users = np.pad(users, ((0, 0), (0, 1)), constant_values=1)
        left_out = *self._formless, *self._named(ByOwnItem)
        return Vectors(users, np.column_stack([self.model.items, by_item]), left_out)

    def _as_product(self, ask: Ask) -> tuple[NDArray, NDArray]:
        """All tastes as (users, d), and all scores by item as (items,)."""
        none = np.zeros((1, self.train.shape[1]), np.float32)
        by_item = none + self._sum(ByItem, lambda each: each.by_item(ask))
        return self._sum(Taste, lambda each: each.vectors(ask)), by_item[0]

    def _sum(self, form: type, value: Callable[[Any], Any]) -> Any:
        terms = (np.float32(self.weights[n]) * value(self.signals[n]) for n in self._named(form))
        return sum(terms)

    def _named(self, form: type) -> list[str]:
        return [name for name, each in self.signals.items() if isinstance(each, form)]

    @property
    def _formless(self) -> list[str]:
        return [name for name, each in self.signals.items() if not isinstance(each, _FORMS)]
