"""Signals from the catalogue's text and categories."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.blend.inputs import Ask, Lesson, once
from graphcf.blend.links import Links
from graphcf.blend.signal import Signal, per_user
from graphcf.data.items import Items
from graphcf.kernels.dense import dots_at
from graphcf.scoring.index import Index, sample_of
from graphcf.scoring.rows import one_each, unit_rows
from graphcf.scoring.spectrum import top_singular
from graphcf.settings import Count, Positive

_MOST_ITEMS = 50_000  # that the topics are learnt from
_SHARPNESS = 4  # A near copy of an item tells far more than a loose likeness.


class Text(Signal):
    """Items are compared by the cosine of their features, reduced to `width` topics.

    One signal is the cosine to all of a user's items, and one links each item to the `size` most
    alike. In an ordered log, both come again for the user's last items.
    """

    width: Count = 128
    size: Count = 50
    half_life: Positive = 1.5

    def fit(self, lesson: Lesson) -> dict[str, Signal] | None:
        if (items := lesson.fold.items) is None or items.featuriser is None:
            return None
        topics, links = once(
            items.shared, ("topics", self.width, self.size), lambda: self._learn(items)
        )
        places = items.places(lesson.item_ids)
        topics = topics[places]
        links = links[places][:, places]
        signals = dict[str, Signal]()
        for ending, half_life in {
            "": None,
            **({"_lately": self.half_life} if lesson.is_ordered else {}),
        }.items():
            common: dict[str, Any] = {
                "half_life": half_life,
                "basket_prior": None if ending else self.basket_prior,
            }
            signals[f"topics{ending}"] = Topics(topics=topics, prior=4 * self.prior, **common)
            signals[f"links{ending}"] = Links(
                table=links, prior=self.prior, never_negative=True, **common
            )
        return signals

    def _learn(self, items: Items) -> tuple[NDArray, csr_array]:
        features = items.features()
        basis = top_singular(features[:: 1 + features.shape[0] // _MOST_ITEMS], self.width, 1).right
        topics, count = unit_rows(features @ basis), features.shape[0]
        rows = sample_of(count)
        index = Index(topics, lambda: (topics[rows], one_each(rows, count)), agreement=0.9)
        alike = index.top(topics, one_each(np.arange(count), count), min(self.size, count), None)
        rows, places = (alike.scores > 0).nonzero()
        cells = alike.scores[rows, places] ** _SHARPNESS, (rows, alike.items[rows, places])
        return topics, csr_array(cells, (count, count))


class Topics(Signal):
    kind = "topics"

    topics: np.ndarray
    half_life: Positive | None

    def scores(self, ask: Ask, users: NDArray, items: NDArray) -> NDArray:
        own = ask.latest(self.half_life) if self.half_life else ask.histories
        return dots_at(unit_rows(own @ self.topics)[None], self.topics, per_user(users, items))[0]

    def nominees(self, ask: Ask, count: int, bias: NDArray | None) -> None:
        """The links nominate."""
