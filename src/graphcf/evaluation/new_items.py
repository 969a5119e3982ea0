"""How well items with no training pair are ranked, and how high in a list they belong."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array

from graphcf.data.split import Split
from graphcf.evaluation.holdout import Holdout
from graphcf.evaluation.metrics import Hits, Metrics
from graphcf.scoring.content import Content
from graphcf.scoring.newcomers import TOP, WithNewItems, merged
from graphcf.scoring.rows import with_width
from graphcf.scoring.scorers import Scorer

_THRESHOLDS = np.arange(0, 8, 0.25)
_TOLERANCE = 0.005  # of the best score, which is given up so that new items get seen
_MOST_USERS, _FEWEST_PAIRS = 5000, 30


class NewItems:
    """The items of a fold's log that have no training pair, beside a scorer of the others."""

    def __init__(self, fold: Split, scorer: Scorer, content: Content) -> None:
        assert fold.items is not None
        self.fold, self.old = fold, fold.train.shape[1]
        ids = fold.item_ids[self.old : fold.counts["items"]]
        self.is_known = fold.items.catalogue.rows(ids) >= 0
        self.scorer = WithNewItems.around(
            scorer, content, content.estimates(fold.items.features(ids))
        )

    def fitted(self, part: Literal["valid", "test"]) -> dict[str, Any]:
        """`Content`'s threshold and rivals, if the part has enough pairs with new items."""
        if np.count_nonzero(self.is_known[self._new_pairs(part).indices]) < _FEWEST_PAIRS:
            return {}
        holdout = Holdout(self.fold, part, _MOST_USERS)
        bias = np.append(np.zeros(self.old), np.where(self.is_known, 0, -np.inf)).astype(np.float32)
        both = self.scorer.both(*self._widened(holdout), TOP, bias)
        lists = (merged(*both, each, TOP).items for each in _THRESHOLDS)
        scores = np.array([Hits(each, holdout.relevant).ndcg(TOP).mean() for each in lists])
        threshold = _THRESHOLDS[np.argmax(scores >= (1 - _TOLERANCE) * scores.max())]
        return {"threshold": float(threshold), "rivals": int(self.is_known.sum())}

    def scores(self, most: int | None, metrics: Metrics) -> dict[str, float]:
        """Of ranking the test's new items among themselves. `chance` is a random recall@20."""
        pairs = self._new_pairs("test")
        is_tested = (np.bincount(pairs.indices, minlength=len(self.is_known)) > 0) & self.is_known
        if not is_tested.any():
            return {}
        is_open = np.append(np.zeros(self.old, bool), is_tested)
        test = csr_array(self.fold.test.multiply(is_open[None]))
        test.eliminate_zeros()
        holdout = Holdout(
            replace(self.fold, test=test, given_propensities=None), "test", most, metrics
        )
        bias = np.where(is_open, 0, -np.inf).astype(np.float32)
        lists = self.scorer.best_new(*self._widened(holdout), holdout.k, bias).items
        lists = np.pad(lists, ((0, 0), (0, holdout.k - lists.shape[1])), constant_values=-1)
        found = {
            name: float(each.mean())
            for name, each in metrics.per_user(Hits(lists, holdout.relevant)).items()
        }
        count = int(is_tested.sum())
        return found | {"items": count, "users": len(holdout.users), "chance": min(20 / count, 1)}

    def _new_pairs(self, part: str) -> csr_array:
        return getattr(self.fold, part)[:, self.old :]

    def _widened(self, holdout: Holdout) -> tuple[Any, csr_array]:
        queries, width = holdout.queries, self.scorer.train.shape[1]
        added = None if queries.added is None else with_width(queries.added, width)
        return queries._replace(added=added), with_width(holdout.seen, width)
