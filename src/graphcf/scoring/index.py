"""Finding the best items by inner product without scoring them all, in a large catalogue."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.kernels import clusters, ranking
from graphcf.kernels.lanes import LANES
from graphcf.kernels.ranking import Ranking
from graphcf.kernels.threads import in_blocks

Sample = Callable[[], tuple[NDArray, csr_array]]  # typical queries, and what each has seen
# From the sample's exact lists to the share of a user's final list that depends on each place.
Worth = Callable[[NDArray], NDArray]

FEWEST_ITEMS = 60_000  # Below this, exact ranking is as fast.
SAMPLE = 512
_MOST_MISSED = 0.25  # of the exact places, however little they matter
_ITEMS_TO_LEARN_FROM, _ROUNDS = 40, 5  # for each cluster
_USER_BLOCK, _SPREAD, _MOST_KEPT = 2048, 2.0, 32


class Index:
    """Scores are `query . item + offset`. A query visits the clusters that promise it the most.

    It visits as many items as a sample of queries needed to find a share `agreement` of their
    exact lists. Where those lists are only candidates, `worth` says which of them matter. Barred
    items do not count, so a narrow `allow` widens the search by itself.
    """

    def __init__(
        self,
        items: NDArray,
        sample: Sample,
        offsets: NDArray | None = None,
        agreement: float = 0.996,
        worth: Worth | None = None,
    ) -> None:
        self.items, self.sample = np.require(items, np.float32, ["C", "W"]), sample
        self.offsets = np.zeros(len(items), np.float32) if offsets is None else offsets
        self.agreement, self.worth = agreement, worth
        self._budgets: dict[int, tuple[float, float]] = {}
        self._kept: dict[int, tuple[NDArray, NDArray, NDArray]] = {}

    def top(self, queries: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        if not self._pays:
            return self._exact(queries, seen, k, bias)
        budget, usual_seen = self._budget(k)
        # The best items of a long history are mostly seen, so its list lies deeper.
        budgets = budget * np.sqrt(np.maximum((k + np.diff(seen.indptr)) / (k + usual_seen), 1))
        found = self._search(queries, seen, k, bias, budgets)
        if (short := np.flatnonzero(found.items[:, -1] < 0)).size:
            everything = np.full(len(short), np.inf)
            found.items[short], found.scores[short] = self._search(
                queries[short], seen[short], k, bias, everything
            )
        return found

    def prepare(self, k: int) -> None:
        """Build it now and on all cores, and not in each thread that then asks."""
        if self._pays:
            self._budget(k)

    @property
    def _pays(self) -> bool:
        """A search for candidates is narrower, and so pays sooner."""
        return len(self.items) >= (FEWEST_ITEMS // 3 if self.worth else FEWEST_ITEMS)

    def _exact(self, queries: NDArray, seen: csr_array, k: int, bias: NDArray | None) -> Ranking:
        offsets = self.offsets if bias is None else self.offsets + bias
        return ranking.top_by_product(queries, self._panels, offsets, seen, k)

    def _search(
        self, queries: NDArray, seen: csr_array, k: int, bias: NDArray | None, budgets: NDArray
    ) -> Ranking:
        bounds, panels, items, offsets, sizes = self._layout
        if bias is not None:
            offsets, sizes = self._under(bias)
        found, (starts, known) = Ranking.empty(len(queries), k), ranking.rows_of(seen)
        queries = np.require(queries, np.float32, ["C", "W"])

        def rank(rows: slice) -> None:
            promise = self._promise(queries[rows])
            clusters.choose(
                promise, sizes, budgets[rows], turns := np.empty(promise.shape, np.int8)
            )
            given = queries[rows], turns.T.copy(), bounds, panels, items, offsets
            outputs = found.items[rows], found.scores[rows]
            clusters.rank_chosen(*given, starts[rows.start :], known, *outputs)

        in_blocks(rank, len(queries), _USER_BLOCK)
        return found

    def _under(self, bias: NDArray) -> tuple[NDArray, NDArray]:
        """The panels' offsets and the clusters' sizes. Those of a read-only bias are kept."""
        if found := self._kept.get(bias.ctypes.data):
            return found[1:]
        bounds, _, items, offsets, _ = self._layout
        offsets = offsets + bias[items]
        sizes = np.add.reduceat(np.count_nonzero(offsets > -np.inf, axis=1), bounds[:-1])
        if not bias.flags.writeable:
            self._kept = dict([*self._kept.items()][-_MOST_KEPT:]) | {
                bias.ctypes.data: (bias, offsets, sizes)
            }
        return offsets, sizes

    def _budget(self, k: int) -> tuple[float, float]:
        """How many items a query must visit, and how many a usual one has seen."""
        if (k := 1 << max(k - 1, 15).bit_length()) not in self._budgets:
            queries, seen = self.sample()
            everything, sizes = np.full(len(queries), np.inf), self._layout[-1]
            exact = self._search(queries, seen, k, None, everything).items
            order = np.argsort(-self._promise(queries), axis=1)
            visited = np.empty(order.shape, np.int64)
            np.put_along_axis(visited, order, sizes[order].cumsum(axis=1), axis=1)
            needed = np.take_along_axis(visited, self._clusters[exact], axis=1)[exact >= 0]
            worth = self.worth(exact) if self.worth else np.full(exact.shape, 1 / k)
            deepest = np.argsort(-needed)
            lost = worth[exact >= 0][deepest].cumsum() / len(queries)
            affordable = int(np.searchsorted(lost, 1 - self.agreement))
            given_up = min(affordable, int(_MOST_MISSED * len(needed)))
            usual_seen = float(np.quantile(np.diff(seen.indptr), 0.75))
            self._budgets[k] = float(needed[deepest[given_up]]), usual_seen
        return self._budgets[k]

    def _promise(self, queries: NDArray) -> NDArray:
        """Each cluster's mean score, plus a guess at how far its best lie above that."""
        lengths = np.linalg.norm(queries, axis=1, keepdims=True)
        return np.hstack([queries, np.ones_like(lengths), lengths]) @ self._summaries

    @cached_property
    def _panels(self) -> NDArray:
        return ranking.as_panels(self.items)

    @cached_property
    def _scaled(self) -> float:
        """The length of a usual query, which puts offsets on the scale of the items' columns."""
        queries = self.sample()[0]
        return max(float(np.sqrt(np.mean(queries**2))), 1e-12)

    @cached_property
    def _clusters(self) -> NDArray:
        """Each item's, by k-means on a sample that favours long vectors, since those fill lists."""
        points = np.column_stack([self.items, (self.offsets - self.offsets.mean()) / self._scaled])
        rng, count = np.random.default_rng(0), round(2 * len(points) ** 0.5)
        turns = rng.exponential(size=len(points)) / (np.vecdot(points, points) + 1e-30)
        sample = points[np.argsort(turns)[: count * _ITEMS_TO_LEARN_FROM]]
        centres = sample[rng.permutation(len(sample))[:count]]
        for _ in range(_ROUNDS):
            centres = _means(sample, np.unique_inverse(_nearest(sample, centres))[1])
        return np.unique_inverse(_nearest(points, centres))[1]

    @cached_property
    def _summaries(self) -> NDArray:
        """For each cluster, a column of its mean vector, its offset and its spread."""
        centres, offsets = (_means(x, self._clusters) for x in (self.items, self.offsets[:, None]))
        squares = np.column_stack([np.vecdot(self.items, self.items), self.offsets**2])
        variances = _means(squares, self._clusters) - np.column_stack(
            [np.vecdot(centres, centres), offsets**2]
        )
        spread, offset_spread = _SPREAD * np.sqrt(variances.clip(0)).T
        columns = centres, offsets[:, 0] + offset_spread, spread / self.items.shape[1] ** 0.5
        return np.column_stack(columns).T.astype(np.float32)

    @cached_property
    def _layout(self) -> tuple[NDArray, ...]:
        """Each cluster's first panel; the panels, their items and their offsets; and its size."""
        sizes, order = np.bincount(self._clusters), np.argsort(self._clusters, kind="stable")
        bounds = np.append(0, np.cumsum(-(-sizes // LANES)))
        places = np.arange(len(order)) + (LANES * bounds[:-1] - sizes.cumsum() + sizes).repeat(
            sizes
        )
        items = np.zeros(LANES * bounds[-1], np.int32)
        offsets = np.full(len(items), -np.inf, np.float32)
        items[places], offsets[places] = order, self.offsets[order]
        panels = ranking.as_panels(self.items[items])
        return bounds, panels, items.reshape(-1, LANES), offsets.reshape(-1, LANES), sizes


def sample_of(count: int) -> NDArray:
    return np.sort(np.random.default_rng(0).permutation(count)[:SAMPLE])


def _nearest(points: NDArray, centres: NDArray) -> NDArray:
    none = csr_array((len(points), len(centres)), dtype=bool)
    bias = -np.vecdot(centres, centres) / 2
    return ranking.top_by_product(points, ranking.as_panels(centres), bias, none, 1).items[:, 0]


def _means(points: NDArray, groups: NDArray) -> NDArray:
    shares = (1 / np.bincount(groups))[groups].astype(np.float32)
    return csr_array((shares, (groups, np.arange(len(groups))))) @ points
