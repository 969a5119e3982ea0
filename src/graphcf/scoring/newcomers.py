"""Lists that also hold items with no training pair, which are known only by their content."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking, top_of_shortlists
from graphcf.scoring.content import Content
from graphcf.scoring.index import Index, sample_of
from graphcf.scoring.rows import as_rows, row_dots, unit_rows, with_width
from graphcf.scoring.scorers import Queries, Scorer

TOP = 10  # The places of a list whose scores a new item's is put among.


@dataclass(frozen=True, eq=False)
class WithNewItems(Scorer):
    """The `trained` scorer's items, and after them one for each of the `new` vectors.

    Scores differ in scale between models and users. So a new item's score is that of the user's
    tenth item, plus the gap to their first for each deviation by which it passes the threshold.
    """

    trained: Scorer
    content: Content
    new: NDArray

    @classmethod
    def around(cls, trained: Scorer, content: Content, new: NDArray) -> Self:
        train = trained.train
        return cls(with_width(train, train.shape[1] + len(new)), trained, content, new)

    def rank(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None = None
    ) -> Ranking:
        return merged(*self.both(queries, seen, k, bias), self._threshold, k)

    def both(
        self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None
    ) -> tuple[Ranking, Ranking]:
        """The best trained items by their scores, and the best new ones by their deviations."""
        old_bias = None if bias is None else bias[: self._old]
        old = self.trained.rank(
            self._narrowed(queries), with_width(seen, self._old), max(k, TOP), old_bias
        )
        return old, self.best_new(queries, seen, k, bias)

    def best_new(self, queries: Queries, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        return self._best_new(self.profiles(queries), seen, k, bias)

    def pair_scores(self, queries: Queries, seen: csr_array, pairs: csr_array) -> NDArray:
        narrow, known = self._narrowed(queries), with_width(seen, self._old)
        found, is_old = np.empty(pairs.nnz, np.float32), pairs.indices < self._old
        found[is_old] = self.trained.pair_scores(narrow, known, with_width(pairs, self._old))
        if not is_old.all():
            users, items = pairs.tocoo().row[~is_old], pairs.indices[~is_old] - self._old
            deviations = row_dots(self.profiles(queries), self.new, users, items)
            tenth, gap = _anchors(self.trained.rank(narrow, known, TOP))
            found[~is_old] = tenth[users, 0] + gap[users, 0] * (deviations - self._threshold)
        return found

    def similar(self, items: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        """A new item's neighbours all come from the content, by cosine."""
        ranking, is_old = Ranking.empty(len(items), k), items < self._old
        if (rows := np.flatnonzero(is_old)).size:
            old = self.trained.similar(
                items[rows],
                with_width(seen[rows], self._old),
                max(k, TOP),
                None if bias is None else bias[: self._old],
            )
            new = self._best_new(
                self._standardised(self._vectors(items[rows])), seen[rows], k, bias
            )
            ranking.items[rows], ranking.scores[rows] = merged(old, new, self._threshold, k)
        if (rows := np.flatnonzero(~is_old)).size:
            vectors = self._vectors(items[rows])
            old = self._old_index.top(
                vectors,
                with_width(seen[rows], self._old),
                k,
                None if bias is None else bias[: self._old],
            )
            found = _side_by_side(old, self._best_new(vectors, seen[rows], k, bias), k)
            is_known = vectors.any(axis=1)
            ranking.items[rows[is_known]], ranking.scores[rows[is_known]] = (
                x[is_known] for x in found
            )
        return ranking

    def influence(self, own: NDArray, offered: NDArray) -> NDArray:
        found = self._vectors(own) @ self._vectors(offered).T
        if (is_own := own < self._old).any() and (is_offered := offered < self._old).any():
            found[:, is_offered] = -np.inf
            found[np.ix_(is_own, is_offered)] = self.trained.influence(
                own[is_own], offered[is_offered]
            )
        return found

    def takes_baskets(self) -> bool:
        return self.trained.takes_baskets()

    def served(self) -> WithNewItems:
        return replace(self, trained=self.trained.served())

    def profiles(self, queries: Queries) -> NDArray:
        """The sum of each user's vectors, or their basket's, scaled to scores of deviation 1."""
        own = self.histories(queries)
        if (basket := queries.basket) is not None:
            own = own.multiply(np.diff(basket.indptr)[:, None] == 0).tocsr() + basket
        by_entry = as_rows(np.ones(own.nnz, np.float32), np.arange(own.nnz), own.indptr, own.nnz)
        if (own.indices < self._old).all():
            return self._standardised(with_width(own, self._old) @ self.content.vectors)
        return self._standardised(by_entry @ self._vectors(own.indices))

    def _standardised(self, vectors: NDArray) -> NDArray:
        deviations = np.sqrt(np.vecdot(vectors @ self._covariance, vectors) + 1e-20)
        return (vectors / deviations[:, None]).astype(np.float32)

    def _vectors(self, items: NDArray) -> NDArray:
        found = self.content.vectors[items.clip(max=self._old - 1)]
        found[items >= self._old] = self.new[items[items >= self._old] - self._old]
        return found

    def _best_new(
        self, profiles: NDArray, seen: csr_array, k: int, bias: NDArray | None
    ) -> Ranking:
        is_new = seen.indices >= self._old
        starts = np.append(0, is_new.cumsum())[seen.indptr]
        known = as_rows(seen.data[is_new], seen.indices[is_new] - self._old, starts, len(self.new))
        items, scores = self._index.top(
            profiles, known, min(k, len(self.new)), None if bias is None else bias[self._old :]
        )
        return Ranking(np.where(items < 0, -1, items + self._old), scores)

    def _narrowed(self, queries: Queries) -> Queries:
        added, basket = (
            None if x is None else with_width(x, self._old) for x in (queries.added, queries.basket)
        )
        lately = queries.lately and {k: with_width(x, self._old) for k, x in queries.lately.items()}
        return queries._replace(added=added, basket=basket, lately=lately)

    @property
    def _old(self) -> int:
        return int(self.trained.train.shape[1])

    @cached_property
    def _threshold(self) -> float:
        """The best of more rivals is higher by chance alone, which must not flood the lists."""
        now, then = (np.sqrt(2 * np.log(max(n, 1))) for n in (len(self.new), self.content.rivals))
        return self.content.threshold + max(float(now - then), 0)

    @cached_property
    def _covariance(self) -> NDArray:
        units = unit_rows(self.content.vectors)
        return units.T @ units / len(units)

    @cached_property
    def _index(self) -> Index:
        rows = sample_of(self.train.shape[0])
        none = csr_array((len(rows), len(self.new)), dtype=bool)
        return Index(self.new, lambda: (self.profiles(Queries(rows)), none), agreement=0.95)

    @cached_property
    def _old_index(self) -> Index:
        units = (
            self.content.vectors
            * (self.trained.item_degrees / (self.trained.item_degrees + 5))[:, None]
        )
        none = csr_array((len(rows := sample_of(len(units))), len(units)), dtype=bool)
        return Index(units, lambda: (unit_rows(units[rows]), none))


def merged(old: Ranking, new: Ranking, threshold: float, k: int) -> Ranking:
    tenth, gap = _anchors(old)
    return _side_by_side(
        old, new._replace(scores=tenth + gap * (new.scores - np.float32(threshold))), k
    )


def _side_by_side(old: Ranking, new: Ranking, k: int) -> Ranking:
    return top_of_shortlists(
        np.hstack([old.items, new.items]), np.hstack([old.scores, new.scores]), k
    )


def _anchors(old: Ranking) -> tuple[NDArray, NDArray]:
    """Each list's tenth score, or its last, and the gap from that to its first."""
    scores, is_there = old.scores[:, :TOP], old.items[:, :TOP] >= 0
    first = np.where(is_there[:, :1], scores[:, :1], 0)
    tenth = np.where(is_there, scores, first).min(axis=1, keepdims=True)
    return tenth, np.where(first > tenth, first - tenth, 1)
