"""Lists of similar items, in which those that have stopped selling come last."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels.ranking import Ranking
from graphcf.scoring.rows import one_each
from graphcf.scoring.scorers import Scorer
from graphcf.scoring.visits import VisitScorer
from graphcf.serve.offers import Offer

_STALE_SPANS = 2.0


class Similar:
    def __init__(self, scorer: Scorer, trained: Scorer) -> None:
        """`trained` is the scorer without any new items, which may know the dates."""
        self.scorer, self.trained = scorer, trained
        self._last: tuple[NDArray | None, NDArray | None] = None, None

    def ranked(self, items: NDArray, k: int, offer: Offer) -> Ranking:
        def rank(rows: NDArray | None, seen: csr_array, k: int) -> Ranking:
            return self._rank(items if rows is None else items[rows], seen, k, offer.bias)

        return offer.ranked(rank, one_each(items, self.scorer.train.shape[1]), k)

    def _rank(self, items: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        if self._stale is None:
            return self.scorer.similar(items, seen, k, bias)
        found = self.scorer.similar(items, seen, k, self._with_stale(bias))
        if (short := np.flatnonzero(found.items[:, -1] < 0)).size:
            only_stale = np.where(self._stale == 0, -np.inf, 0 if bias is None else bias).astype(
                np.float32
            )
            rest = self.scorer.similar(items[short], seen[short], k, only_stale)
            both = (
                np.hstack([ours[short], theirs]) for ours, theirs in zip(found, rest, strict=True)
            )
            lists, scores = both
            order = np.argsort(lists < 0, axis=1, kind="stable")[:, :k]
            found.items[short], found.scores[short] = (
                np.take_along_axis(x, order, 1) for x in (lists, scores)
            )
        return found

    def _with_stale(self, bias: NDArray | None) -> NDArray | None:
        if bias is None:
            return self._stale
        before, both = self._last
        if before is not bias:
            both = bias + self._stale
            both.flags.writeable = bias.flags.writeable
            self._last = bias, both
        return both

    @cached_property
    def _stale(self) -> NDArray | None:
        """Minus infinity for a trained item that has not sold for two spans."""
        if not isinstance(self.trained, VisitScorer) or self.trained.ages is None:
            return None
        (buyers,) = self.trained.sales(lambda age: age < _STALE_SPANS)
        bias = np.zeros(self.scorer.train.shape[1], np.float32)
        bias[: len(buyers)][buyers == 0] = -np.inf
        bias.flags.writeable = False
        return bias
