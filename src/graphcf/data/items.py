"""What a run knows of its items beside their pairs."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from graphcf.data.account import tally
from graphcf.data.catalogue import Catalogue
from graphcf.errors import UserError
lazy from graphcf.data.features import Featuriser

log = logging.getLogger(__name__)

BLOCK = 50_000  # items whose features are made at once


@dataclass(frozen=True, eq=False)
class Items:
    """A log's catalogue. Features say nothing about pairs, so all folds share them."""

    catalogue: Catalogue
    log_ids: list[str]
    text_model: str | None = None
    shared: dict[Any, Any] = field(default_factory=dict)  # for what signals make of the features

    def __post_init__(self) -> None:
        ids, known = self.catalogue.ids, np.count_nonzero(self._rows >= 0)
        if not known:
            raise UserError(
                f"The catalogue has none of the log's items: its ids look like '{ids[0]}', and the "
                f"log's like '{self.log_ids[0]}'. Call its column of ids 'item'."
            )
        tally(len(ids), "items in the catalogue")
        tally(len(ids) - int(known), "of them are not in the log")
        tally(
            len(self.log_ids) - int(known), "of the log's items are not in it, and are not offered"
        )

    @cached_property
    def featuriser(self) -> Featuriser | None:
        if found := Featuriser.of(self.catalogue, self.text_model):
            kinds = {"text": found.texts, "categories": found.categories}
            log.info(
                "Catalogue: %s", "; ".join(f"{k} in {', '.join(v)}" for k, v in kinds.items() if v)
            )
        else:
            log.warning(
                "No column of the catalogue describes its items, so new ones cannot be offered."
            )
        return found

    def features(self, ids: list[str] | None = None) -> csr_array:
        """A row for each of these of the log's items, or for all."""
        return self._features if ids is None else self._features[self.places(ids)]

    def places(self, ids: list[str]) -> NDArray:
        return np.array([self._places[name] for name in ids], np.int64)

    @cached_property
    def _features(self) -> csr_array:
        if self.featuriser is None:
            return csr_array((len(self.log_ids), 0), dtype=np.float32)
        blocks = np.split(self._rows, range(BLOCK, len(self._rows), BLOCK))
        return vstack([self.featuriser(self.catalogue.take(rows)) for rows in blocks], "csr")

    @cached_property
    def _rows(self) -> NDArray:
        return self.catalogue.rows(self.log_ids)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.log_ids)}
