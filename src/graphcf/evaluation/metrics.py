"""All metrics, from the ranked lists and one matrix of hits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.sparse import csr_array

from graphcf.errors import UserError
from graphcf.settings import Configurable, checked

KS = (10, 20, 50)
TAIL_SHARE = 0.8
Cutoff = Annotated[int, Field(ge=1, le=10_000)]


@dataclass(frozen=True)
class Hits:
    """Ranked `lists` of (users, places), padded with -1, against the held-out items.

    `relevant` is (users, items) and holds 1 / propensity. `gains` and `hits` are shaped as `lists`.
    Each accuracy method gives a value for every user, who must have a relevant item.
    """

    lists: NDArray
    relevant: csr_array

    @cached_property
    def gains(self) -> NDArray:
        users, places = self.lists.shape
        found = self.relevant[np.arange(users).repeat(places), np.maximum(self.lists, 0).ravel()]
        return found.reshape(users, places) * (self.lists >= 0)

    @cached_property
    def hits(self) -> NDArray:
        return self.gains > 0

    @cached_property
    def totals(self) -> NDArray:
        return np.diff(self.relevant.indptr)

    def recall(self, k: int) -> NDArray:
        return self.hits[:, :k].sum(axis=1) / self.totals

    def precision(self, k: int) -> NDArray:
        return self.hits[:, :k].sum(axis=1) / k

    def hit(self, k: int) -> NDArray:
        return self.hits[:, :k].any(axis=1).astype(float)

    def ndcg(self, k: int) -> NDArray:
        ideal = _discounts(k).cumsum()[np.minimum(self.totals, k) - 1]
        return (self.hits[:, :k] * _discounts(k)).sum(axis=1) / ideal

    def mrr(self, k: int) -> NDArray:
        return (self.hits[:, :k] / np.arange(1, k + 1)).max(axis=1)

    def map(self, k: int) -> NDArray:
        precisions = self.hits[:, :k].cumsum(axis=1) / np.arange(1, k + 1)
        return (precisions * self.hits[:, :k]).sum(axis=1) / np.minimum(self.totals, k)

    def snips_recall(self, k: int) -> NDArray:
        return self.gains[:, :k].sum(axis=1) / self.relevant.sum(axis=1)

    def snips_ndcg(self, k: int) -> NDArray:
        users, places, gains = self._best_order
        ideal = np.bincount(users, gains * (places < k) / np.log2(places + 2))
        return (self.gains[:, :k] * _discounts(k)).sum(axis=1) / ideal

    def recall_among(self, items: NDArray, k: int) -> NDArray:
        """Recall of the items in a mask, for the users who have one."""
        totals = self.relevant.astype(bool) @ items.astype(float)
        found = (self.hits[:, :k] & items[self.lists[:, :k]]).sum(axis=1)
        return found[totals > 0] / totals[totals > 0]

    @cached_property
    def _best_order(self) -> tuple[NDArray, NDArray, NDArray]:
        users = np.arange(len(self.lists)).repeat(self.totals)
        gains = self.relevant.data[np.lexsort((-self.relevant.data, users))]
        return users, np.arange(len(users)) - self.relevant.indptr[users], gains


ACCURACY: dict[str, Callable[[Hits, int], NDArray]] = {
    name: getattr(Hits, name)
    for name in ("recall", "ndcg", "precision", "mrr", "map", "hit", "snips_recall", "snips_ndcg")
}


class Metric(Configurable):
    """A metric of one's own: a value for each user, of which more is better."""

    def __call__(self, hits: Hits, k: int) -> NDArray:
        raise NotImplementedError


class Metrics(Configurable):
    """What is measured: the usual cutoffs and more `ks`, and the usual metrics and one's own."""

    ks: Sequence[Cutoff] = KS
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    monitor: str = "ndcg@20"

    def check(self) -> None:
        self.by_name = ACCURACY | dict(self.metrics)
        name, _, k = self.monitor.partition("@")
        if name not in self.by_name or not k.isdecimal() or k.startswith("0"):
            raise UserError(
                f"monitor is '{self.monitor}', but should be a metric and a cutoff, such as "
                f"ndcg@20. The metrics are {', '.join(self.by_name)}."
            )
        self.ks = sorted({*KS, *self.ks, checked("monitor's cutoff", int(k), Cutoff)})

    def per_user(self, hits: Hits) -> dict[str, NDArray]:
        return {
            f"{name}@{k}": each(hits, k) for name, each in self.by_name.items() for k in self.ks
        }

    @property
    def followed(self) -> list[str]:
        """The few that are logged during training."""
        usual = (f"{name}@{k}" for name in ("recall", "ndcg", *self.metrics) for k in self.ks)
        return list(dict.fromkeys([*usual, self.monitor]))


def tail_items(degrees: NDArray) -> NDArray:
    """A mask of the least popular four fifths of the items."""
    tail = np.zeros(len(degrees), bool)
    tail[np.argsort(degrees, kind="stable")[: int(TAIL_SHARE * len(degrees))]] = True
    return tail


def exposure(lists: NDArray, degrees: NDArray) -> dict[str, float]:
    """How the lists spread over a catalogue whose items have these training degrees."""
    shown = np.bincount(lists[lists >= 0], minlength=len(degrees))
    shares, count = shown / max(int(shown.sum()), 1), len(degrees)
    return {
        "coverage": float((shown > 0).mean()),
        "gini": float((np.sort(shares) * np.arange(1 - count, count, 2)).sum() / count),
        "popularity": float((shares * degrees).sum()),
        "tail_share": float(shares[tail_items(degrees)].sum()),
    }


def _discounts(k: int) -> NDArray:
    return 1 / np.log2(np.arange(2, k + 2))
