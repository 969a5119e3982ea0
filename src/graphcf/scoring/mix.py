"""The blend's scorer: a weighted sum of signals. docs/methods/blend.md lists them."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking
from graphcf.scoring.arrays import Array
from graphcf.scoring.dots import DotScorer
from graphcf.scoring.scorers import Queries, Scorer, Vectors
from graphcf.scoring.visits import VisitScorer

# The spans after which a visit counts half.
SALES = {"recent_sales": 0.7, "latest_sales": 0.15}
_RECENT_ITEMS, _BOUGHT_LATELY = 0.5, 3.0
OWN = "bought", "times_bought", "bought_lately"


@dataclass(frozen=True, eq=False)
class MixScorer(VisitScorer):
    """It has the signals that `weights` names. Each is on a scale that suits a softmax."""

    kind, portable = "mix", True
    weights: dict[str, float]
    model: Scorer
    filter: Scorer | None = None
    ease: Scorer | None = None

    def signals(self, queries: Queries, seen: csr_array) -> list[Array]:
        """Each as (users, items), in the order of the weights."""
        found = self._popularities(queries.moments)
        found = found | {name: cells.toarray() for name, cells in self._repeats(queries).items()}
        found = {name: self.arrays.put(each) for name, each in found.items()}
        found |= self._from_matrices(queries, seen)
        if dot := self._dot:
            found |= {name: dot.products(users) for name, users in self._tastes(queries).items()}
        return [self.arrays.xp.broadcast_to(found[name], seen.shape) for name in self.weights]

    def scores(self, queries: Queries, seen: csr_array) -> Array:
        put, matrices = self.arrays.put, self._from_matrices(queries, seen)
        if self._dot:
            total = self._dot.products(self._sum(self._tastes(queries)))
        else:
            total = matrices.pop("model") * self.weights["model"]
        for name, signal in matrices.items():
            signal *= self.weights[name]
            total += signal
        if popularities := self._popularities(queries.moments):
            total += put(self._sum(popularities))
        if repeats := self._repeats(queries):
            cells = self._sum(repeats).tocoo()
            total[put(cells.row), put(cells.col)] += put(cells.data)
        return total

    def pair_scores(self, queries: Queries, seen: csr_array, pairs: csr_array) -> NDArray:
        if not self._dot or self._matrices or queries.moments is not None:
            return super().pair_scores(queries, seen, pairs)
        scores = self._dot.pair_products(self._sum(self._tastes(queries)), pairs)
        if (repeats := self._repeats(queries)) and pairs.nnz:
            scores += self._sum(repeats)[pairs.tocoo().coords]
        return scores + self._item_bias[pairs.indices]

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        """Without a filter or EASE, no user's row of all scores is ever formed."""
        if not self._dot or self._matrices or queries.moments is not None:
            return super().rank(queries, seen, k, bias)
        tastes = self._sum(self._tastes(queries))
        by_item = self._item_bias if bias is None else self._item_bias + bias
        if "bought" not in self.weights:
            return self._dot.rank_vectors(tastes, seen, k, by_item)
        rank_others = partial(self._dot.rank_vectors, tastes, k=k, bias=by_item)
        return self.rank_with_own(rank_others, queries, seen, k, bias)

    def similar(self, items: csr_array, k: int, bias: NDArray) -> Ranking:
        return self.model.similar(items, k, bias)

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        """The model's and EASE's shares, by their weights. A filter's would take a pass each."""
        total = np.zeros((len(own), len(offered)), np.float32)
        for name in filter(self.weights.__contains__, ("model", "ease")):
            parts = getattr(self, name).influence(own, offered)
            weight = max(self.weights[name], 1e-3)
            total += weight * parts / np.maximum(abs(parts).sum(axis=0), 1e-30)
        return total

    def vectors(self) -> Vectors | None:
        """The last column holds the items' popularity."""
        if not self._dot:
            return None
        users = self._sum(self._tastes(Queries(np.arange(self.train.shape[0]))))
        users = np.pad(users, ((0, 0), (0, 1)), constant_values=1)
        left_out = *self._matrices, *filter(self.weights.__contains__, OWN)
        return Vectors(users, np.column_stack([self._dot.items, self._item_bias]), left_out)

    def _sum(self, signals: dict[str, Any]) -> Any:
        return sum(np.float32(self.weights[name]) * each for name, each in signals.items())

    def _tastes(self, queries: Queries) -> dict[str, NDArray]:
        """Vectors of (users, d), scaled so that each one's scores have a deviation of 1."""
        assert self._dot is not None
        found = {"model": self._dot.user_vectors(queries)}
        if "recent_items" in self.weights:
            owned = self.owned(queries)
            users, last_visit = owned.items.tocoo().row, np.full(len(queries.users), np.inf)
            np.minimum.at(last_visit, users, owned.age)
            fading = 0.5 ** ((owned.age - last_visit[users]) / _RECENT_ITEMS)
            found["recent_items"] = owned.valued(fading) @ self._dot.unit_items
        return {
            name: users / _root(np.vecdot(users @ self._item_covariance, users))
            for name, users in found.items()
        }

    def _from_matrices(self, queries: Queries, seen: csr_array) -> dict[str, Array]:
        """asinh(score / the user's root mean square), as these scores have a long tail."""
        found, xp = {}, self.arrays.xp
        for name in self._matrices:
            member = getattr(self, name)
            scores = self.arrays.put(member.scores(queries, seen))
            if not member.portable:
                scores = xp.asarray(scores, dtype=xp.float32, copy=True)  # It may keep its array.
            roots = _root(xp.linalg.vecdot(scores, scores) / scores.shape[1])
            self.arrays.scaled_asinh(scores, roots)
            found[name] = scores
        return found

    def _popularities(self, moments: NDArray | None) -> dict[str, NDArray]:
        return self._popularities_now if moments is None else self._log_counts(moments)

    def _log_counts(self, moments: NDArray | None) -> dict[str, NDArray]:
        counts = {"popularity": self.item_degrees[None]} if "popularity" in self.weights else {}
        for name in filter(self.weights.__contains__, SALES):
            counts[name] = self.sales(lambda age: 0.5 ** (age / SALES[name]), moments)  # noqa: B023
        return {name: np.log(0.1 + count) for name, count in counts.items()}

    def _repeats(self, queries: Queries) -> dict[str, csr_array]:
        if "bought" not in self.weights:
            return {}
        owned = self.owned(queries)
        values = owned.visits > 0, np.log1p(owned.visits), 0.5 ** (owned.age / _BOUGHT_LATELY)
        return {n: owned.valued(v) for n, v in zip(OWN, values, strict=True) if n in self.weights}

    @property
    def _dot(self) -> DotScorer | None:
        return self.model if type(self.model) is DotScorer else None

    @property
    def _matrices(self) -> list[str]:
        names = ["model"] * (self._dot is None) + ["filter", "ease"]
        return [name for name in names if name in self.weights]

    @cached_property
    def _popularities_now(self) -> dict[str, NDArray]:
        return self._log_counts(None)

    @cached_property
    def _item_bias(self) -> NDArray:
        none = np.zeros((1, self.train.shape[1]), np.float32)
        return (none + self._sum(self._popularities_now))[0]

    @cached_property
    def _item_covariance(self) -> NDArray:
        assert self._dot is not None
        centred = self._dot.items - self._dot.items.mean(axis=0)
        return centred.T @ centred / len(centred)


def _root(squares: Array) -> Array:
    """As a column to divide by. Scores that are all alike stay as they are."""
    return (squares + (squares <= 1e-30))[:, None] ** 0.5
