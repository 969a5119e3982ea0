"""A table of items: their ids, and any columns of text or categories."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow import ipc

from graphcf.data.ids import IRREGULAR, Vocabulary, canonical
from graphcf.data.read import read_items
from graphcf.data.read.columns import Request, plain_name
from graphcf.errors import UserError, suggest
lazy from graphcf.data.read.arrays import to_arrow, to_numpy

log = logging.getLogger(__name__)

SEPARATORS = r"\s*[|;,>]\s*"  # between the values of one cell


@dataclass(frozen=True, eq=False)
class Catalogue:
    """`ids` are distinct and sorted, and each of the `columns` has a text for each."""

    ids: list[str]
    columns: dict[str, pa.Array]

    @classmethod
    def read(cls, source: Any, encoding: str | None = None, exact_ids: bool = False) -> Self:
        """An id on several rows gets each column's commonest value that is not empty."""
        ids, columns = read_items(source, encoding)
        if not exact_ids and pc.match_substring_regex(ids, IRREGULAR).true_count:
            ids = pa.array([canonical(text, "in the catalogue") for text in ids.to_pylist()])
        distinct = ids.unique()
        distinct = distinct.filter(pc.not_equal(distinct, "")).sort()
        if not len(distinct):
            raise UserError("The catalogue has no row with an item id. Export it again.")
        rows = to_numpy(pc.index_in(ids, distinct).fill_null(-1))
        merged = {name: _one_each(rows, len(distinct), texts) for name, texts in columns.items()}
        if torn := [f"'{name}' ({count:,})" for name, (_, count) in merged.items() if count]:
            note = "Some ids of the catalogue are repeated with another %s. They get the commonest."
            log.warning(note, ", ".join(torn))
        return cls(distinct.to_pylist(), {name: texts for name, (texts, _) in merged.items()})

    def write(self, file: Path) -> None:
        table = pa.table(
            [pa.array(self.ids, pa.string()), *self.columns.values()], ["", *self.columns]
        )
        with file.open("wb") as stream, ipc.new_file(stream, table.schema) as writer:
            writer.write_table(table)

    @classmethod
    def stored(cls, file: Path) -> Self:
        table = ipc.open_file(file.read_bytes()).read_all()
        table.validate(full=True)
        ids, *columns = (each.combine_chunks() for each in table.columns)
        return cls(ids.to_pylist(), dict(zip(table.column_names[1:], columns, strict=True)))

    def rows(self, ids: Sequence[str]) -> NDArray:
        """The row of each of a log's ids, or -1."""
        return self._vocabulary.rows(ids)

    def take(self, rows: NDArray) -> dict[str, pa.Array]:
        """The columns for these rows, with empty texts for -1."""
        places = pc.if_else(pc.less(places := to_arrow(rows), 0), None, places)
        return {name: column.take(places).fill_null("") for name, column in self.columns.items()}

    def column(self, name: str) -> str:
        """A column's own name, from one in any case and spelling."""
        alike = (each for each in self.columns if plain_name(each) == plain_name(name))
        if found := name if name in self.columns else next(alike, None):
            return found
        raise UserError(
            f"The catalogue has no column '{name}'.{suggest(name, self.columns)} "
            f"Its columns are: {', '.join(self.columns)}."
        )

    @cached_property
    def name_column(self) -> str | None:
        names = list(self.columns)
        found = Request({"name": None}, ()).matches("name", names)
        return names[found[0]] if found else "1" if "1" in names else None

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256("\n".join(self.ids).encode())
        for name in sorted(self.columns):
            digest.update("\n".join([name, *self.columns[name].to_pylist()]).encode())
        return digest.hexdigest()[:16]

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.ids)


def folded(texts: pa.Array) -> pa.Array:
    """In one letter case and Unicode form, so that values which look alike are equal."""
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def _one_each(rows: NDArray, count: int, texts: pa.Array) -> tuple[pa.Array, int]:
    """Each item's commonest text, and how many items have several."""
    places = np.flatnonzero(rows >= 0)
    if len(places) == count:
        return texts.take(to_arrow(places[np.argsort(rows[places])])), 0
    coded = texts.take(to_arrow(places)).dictionary_encode()
    values = coded.dictionary
    keys, counts = np.unique_counts(
        rows[places].astype(np.int64) * len(values) + to_numpy(coded.indices)
    )
    items, codes = np.divmod(keys, len(values))
    counts *= to_numpy(pc.binary_length(values))[codes] > 0
    torn = int(np.count_nonzero(np.bincount(items, counts > 0) > 1))
    order = np.lexsort((to_numpy(pc.rank(values))[codes], -counts, items))
    return values.take(to_arrow(codes[order[np.searchsorted(items, np.arange(count))]])), torn
