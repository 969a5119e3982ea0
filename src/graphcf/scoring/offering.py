"""What a saved model may offer: its catalogue, that catalogue's new items, and the rules."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from graphcf.data.catalogue import Catalogue
from graphcf.errors import UserError
from graphcf.scoring.content import Content
from graphcf.scoring.storable import Plain


@dataclass(frozen=True, eq=False)
class Rules(Plain):
    """Items never to offer, values that a column must have, and caps on each value in a list."""

    kind = "rules"
    block: list[str] = field(default_factory=list)
    where: dict[str, list[str]] = field(default_factory=dict)
    most_per: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = [f"{len(self.block):,} blocked items"] * bool(self.block)
        parts += [f"{name} is {' or '.join(values)}" for name, values in self.where.items()]
        return "; ".join(
            parts + [f"at most {n} for each {name}" for name, n in self.most_per.items()]
        )


@dataclass(frozen=True, eq=False)
class Offering(Plain):
    """A model's item list is its log's ids and then the others of the catalogue.

    `new` has a vector for each item of that list that is not trained, if there is a `content`.
    """

    kind = "offering"
    catalogue: Catalogue | None = None
    content: Content | None = None
    new: NDArray | None = None
    rules: Rules = field(default_factory=Rules)

    def with_catalogue(self, catalogue: Catalogue, log_ids: list[str], trained: int) -> Self:
        """`log_ids` are the model's, of which the first are `trained`."""
        if not (catalogue.rows(log_ids) >= 0).any():
            raise UserError(
                f"The catalogue has none of the model's items: its ids look like "
                f"'{catalogue.ids[0]}', and the model's like '{log_ids[0]}'."
            )
        rows = catalogue_rows(catalogue, log_ids)[trained:]
        return replace(
            self,
            catalogue=catalogue,
            new=self.content.placed(catalogue, rows) if self.content else None,
        )


def catalogue_rows(catalogue: Catalogue, log_ids: list[str]) -> NDArray:
    """The catalogue's row, or -1, for each of the log's ids, and then its other rows."""
    rows, is_extra = catalogue.rows(log_ids), np.ones(len(catalogue.ids) + 1, bool)
    is_extra[rows] = False
    return np.append(rows, np.flatnonzero(is_extra[:-1]))
