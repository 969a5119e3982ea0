"""The blend's first stage: a few hundred candidates for each user, nominated by the signals."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphcf.blend.inputs import Ask
from graphcf.blend.signal import ByItem, ByOwnItem, Signal, Taste
from graphcf.blend.terms import Term, sum_of
from graphcf.kernels.ranking import top_of_cells, top_of_shortlists, union
from graphcf.scoring.dots import best_first, same_for_all
from graphcf.scoring.index import Index
from graphcf.scoring.rows import row_numbers

_SUMMED = Taste, ByItem, ByOwnItem  # The signals of each of these forms nominate as one.
# The other signals nominate by their weights, up to this many times the shortlist.
_MOST_SHARE, _SLIGHT_WEIGHT = 2.6, 0.1
_ALL_SCORED = 2000  # Where no more items than these are allowed, all are candidates.
_USUAL_LIST = 8  # times shorter than the shortlist


class Candidates:
    """`sample` has the blend's terms for some typical users, and `score` scores their items."""

    def __init__(self, sample: list[Term], score: Callable[[NDArray], NDArray]) -> None:
        self.sample, self.score = sample, score
        total = sum_of(sample, ByItem, lambda signal, ask: signal.by_item(ask))
        items = sample[0].ask.seen.shape[1]
        # The sum of the signals that are the same for all users.
        self.by_item = np.zeros(items, np.float32) if total is None else total[0].astype(np.float32)
        self._order = best_first(self.by_item)
        self._offsets = lru_cache(64)(lambda weight: self.by_item / np.float32(weight))

    def of(self, ask: Ask, terms: list[Term], count: int, bias: NDArray | None) -> NDArray:
        """As (users, n), in rising order after any -1. They hold the vectors' best `count`."""
        found = list(self._others(ask, terms, count, bias))
        if (tastes := sum_of(terms, Taste, Taste.vectors)) is not None:
            found.append(self._index.top(tastes, ask.seen, count, bias).items)
        return union(found)

    def prepare(self, count: int) -> None:
        if _has_tastes(self.sample):
            self._index.prepare(count)

    def _others(
        self, ask: Ask, terms: list[Term], count: int, bias: NDArray | None
    ) -> Iterator[NDArray]:
        """The nominees of all but the vectors."""
        few = max(count // 4, 1)
        sellers = few if _has_tastes(terms) else count
        yield same_for_all(self.by_item, self._order, ask.seen, sellers, bias).items
        if (own := sum_of(terms, ByOwnItem, ByOwnItem.cells)) is not None:
            is_open = own.astype(bool) > ask.seen
            items = is_open.indices
            scores = own[row_numbers(is_open), items] if is_open.nnz else own.data[:0]
            scores = scores + self.by_item[items] / 2 + (0 if bias is None else bias[items])
            yield top_of_cells(is_open, scores, count).items
        others = [x for x in terms if x.weight > 0 and not isinstance(x.signal, _SUMMED)]
        strongest = max((each.weight for each in others), default=0) + _SLIGHT_WEIGHT
        for weight, signal, asked in others:
            # Each nominates by its sum with the signals that are the same for all users.
            offsets = self._offsets(weight) if bias is None else self._offsets(weight) + bias
            share = max(round(_MOST_SHARE * count * weight / strongest), few)
            if (found := signal.nominees(asked, share, offsets)) is not None:
                yield found

    @cached_property
    def _index(self) -> Index:
        ask = self.sample[0].ask
        model: Any = ask.model
        # With all weights at 0, there would be no typical vector.
        terms = [each._replace(weight=each.weight or 1e-3) for each in self.sample]
        tastes = sum_of(terms, Taste, Taste.vectors)
        return Index(model.items, lambda: (tastes, ask.seen), self.by_item, worth=self._worth)

    def _worth(self, lists: NDArray) -> NDArray:
        """A nominee of the vectors matters if it makes the final list, and only they name it."""
        count, length = lists.shape[1], lists.shape[1] // _USUAL_LIST
        others = union(list(self._others(self.sample[0].ask, self.sample, 3 * count // 4, None)))
        items = union([lists, others])
        best = top_of_shortlists(items, self.score(items), length).items
        needed = np.where((best[:, :, None] == others[:, None]).any(axis=2), -1, best)
        return (lists[:, :, None] == needed[:, None]).any(axis=2) / length


def _has_tastes(terms: list[Term]) -> bool:
    return any(isinstance(each.signal, Taste) for each in terms)


def few_allowed(bias: NDArray | None) -> NDArray | None:
    """The items that a bias leaves open, if they are few enough to score them all."""
    if bias is None or np.count_nonzero(is_open := bias > -np.inf) > _ALL_SCORED:
        return None
    return np.flatnonzero(is_open)


def score_every_item(signals: Iterable[Signal]) -> bool:
    """Whether any of these has to score the whole catalogue to nominate."""
    return any(
        type(each).nominees is Signal.nominees and not isinstance(each, _SUMMED) for each in signals
    )
