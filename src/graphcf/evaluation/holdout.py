"""A held-out part as a ranking task: whom to rank for, what to mask, what counts as a hit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.split import Split
from graphcf.evaluation.metrics import Hits, Metrics, exposure, tail_items
from graphcf.scoring.dots import most_popular
from graphcf.scoring.scorers import Queries, Scorer
from graphcf.scoring.visits import BestSellers, BuyAgain

_WINDOWS = 0.25, 3.0  # spans, besides the usual one


@dataclass(frozen=True)
class Scores:
    """Overall values, and the arrays that they come from."""

    overall: dict[str, float] = field(default_factory=dict)
    per_user: dict[str, NDArray] = field(default_factory=dict)
    per_item: dict[str, NDArray] = field(default_factory=dict)


class Holdout:
    """Validation masks training items, and the test validation items too, unless re-buys count.

    What a user disliked or returned is always masked, as it is in lists.
    """

    def __init__(
        self,
        split: Split,
        part: Literal["valid", "test"],
        most: int | None = None,
        metrics: Metrics | None = None,
    ) -> None:
        self.metrics = metrics or Metrics()
        self.k = max(self.metrics.ks)
        pairs = getattr(split, part)
        users = np.flatnonzero(np.diff(pairs.indptr))
        if most is not None and len(users) > most:
            users = np.sort(np.random.default_rng(0).choice(users, most, replace=False))
        seen, added = split.owned, None
        if part == "test":
            seen = seen + split.valid[:, : seen.shape[1]]
            if split.tests_after_valid:
                added = split.valid[users][:, : seen.shape[1]] > split.owned[users]
            if split.shown is not None:
                seen = seen + csr_array(~split.shown.toarray())
        if split.rebuys:
            seen = csr_array(seen.shape, dtype=bool)
        if split.refused is not None:
            seen = seen + split.refused
        moments = split.moments[part][users] if split.moments else None
        self.queries = Queries(users, added, moments, repeats=split.rebuys)
        gains = 1 / split.propensities(part).astype(float)
        self.split, self.users, self.seen = split, users, seen[users]
        self.relevant = csr_array((gains, pairs.indices, pairs.indptr), shape=pairs.shape)[users]

    def curves(self, lists: NDArray) -> dict[str, float]:
        """The few metrics that are followed during training."""
        hits, metrics = Hits(lists, self.relevant), self.metrics.by_name
        named = (name.partition("@") for name in self.metrics.followed)
        return {f"{name}@{k}": float(metrics[name](hits, int(k)).mean()) for name, _, k in named}

    def scores(self, lists: NDArray) -> Scores:
        hits, degrees = Hits(lists, self.relevant), self.split.item_degrees
        per_user = self.metrics.per_user(hits)
        overall = {name: float(values.mean()) for name, values in per_user.items()}
        per_user |= {"user": self.users, "degree": np.diff(self.split.train.indptr)[self.users]}
        relevant = np.bincount(self.relevant.indices, minlength=len(degrees))
        per_item, tail = {"degree": degrees, "relevant": relevant}, tail_items(degrees)
        for k in self.metrics.ks:
            top = lists[:, :k]
            per_item[f"hits@{k}"] = np.bincount(top[hits.hits[:, :k]], minlength=len(degrees))
            overall |= {f"{name}@{k}": value for name, value in exposure(top, degrees).items()}
            for name, items in (("head", ~tail), ("tail", tail)):
                if (recalls := hits.recall_among(items, k)).size:
                    overall[f"{name}_recall@{k}"] = float(recalls.mean())
        return Scores(overall, per_user, per_item)


def baselines(split: Split) -> dict[str, list[Scorer]]:
    """The simple lists that a model should beat, under their keys in `result.json`.

    Where a key has several, the one that scores best counts.
    """
    found: dict[str, list[Scorer]] = {"popularity": [most_popular(split.owned)]}
    past = split.visits._asdict() if split.visits else {}
    if split.visits and split.visits.ages is not None:
        usual = BestSellers(split.train, **past)
        found["recent"] = [usual, *(usual.sharing(replace(usual, window=w)) for w in _WINDOWS)]
    if split.visits and split.rebuys:
        found["buy_again"] = [BuyAgain(split.train, **past)]
    return found


def baseline_scores(split: Split, score: Callable[[Scorer], Scores]) -> dict[str, dict[str, float]]:
    return {
        name: max((score(each).overall for each in scorers), key=lambda x: x.get("ndcg@20", 0))
        for name, scorers in baselines(split).items()
    }
