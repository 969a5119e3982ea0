"""Which items may be offered: by the catalogue, by the model's rules and by a request's own."""

import logging
import os
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphcf.data.catalogue import SEPARATORS, Catalogue, folded
from graphcf.data.ids import Vocabulary, texts_of
from graphcf.data.read import read_ids
from graphcf.data.read.arrays import to_numpy
from graphcf.errors import UserError, suggest
from graphcf.kernels.ranking import Ranking, capped
from graphcf.scoring.offering import Rules, catalogue_rows
from graphcf.scoring.rows import as_rows
from graphcf.scoring.store import SavedModel

log = logging.getLogger(__name__)

_FILE_NAME = re.compile(r"(?i).*\.(txt|csv|tsv|dat|jsonl?|parquet|xlsx|gz|bz2|xz|zst)")
_FEW_BLOCKED, _DEEPEST = 100, 2000
Where = tuple[tuple[str, tuple[str, ...]], ...]


class Offer(NamedTuple):
    """One call's limits. `bias` is minus infinity for a barred item, and a few `blocked` ones are
    barred as if seen, which spares a pass over all items. Each cap has every item's group.
    """

    bias: NDArray | None
    blocked: NDArray
    caps: list[tuple[NDArray, int]]
    unnamed: NDArray | None  # the bias without `allow`, which says nothing against the others

    def may_name(self, items: NDArray) -> NDArray:
        is_open = ~np.isin(items, self.blocked)
        return is_open if self.unnamed is None else is_open & (self.unnamed[items] == 0)

    def ranked(
        self, rank: Callable[[NDArray | None, csr_array, int], Ranking], seen: csr_array, k: int
    ) -> Ranking:
        """`rank(rows, seen, k)` ranks some rows or all, and is asked deeper until caps are met."""
        if len(self.blocked):
            users, each = seen.shape[0], len(self.blocked)
            seen = seen + as_rows(
                np.ones(users * each, bool),
                np.tile(self.blocked, users),
                each * np.arange(users + 1),
                seen.shape[1],
            )
        if not self.caps:
            return rank(None, seen, k)
        found = Ranking.empty(seen.shape[0], k)
        rows = np.arange(seen.shape[0])
        depth = k + 6
        while len(rows):
            depth = min(depth, seen.shape[1])
            deep = rank(rows, seen[rows], depth)
            groups = np.array([codes[deep.items] for codes, _ in self.caps])
            found.items[rows], found.scores[rows] = capped(
                *deep, groups, np.array([n for _, n in self.caps]), k
            )
            goes_deeper = depth < min(seen.shape[1], max(_DEEPEST, 8 * k))
            rows = rows[(found.items[rows, -1] < 0) & (deep.items[:, -1] >= 0) & goes_deeper]
            depth *= 4
        return found


class Offers:
    """The items that a model can rank: its trained ones, and then any new ones."""

    def __init__(self, saved: SavedModel) -> None:
        offering, self.trained = saved.offering, saved.scorer.train.shape[1]
        self.catalogue, self.rules = offering.catalogue, offering.rules
        self.ids, self._rows = saved.item_ids, np.empty(0, int)
        if catalogue := self.catalogue:
            self._rows = catalogue_rows(catalogue, self.ids)
            self.ids = self.ids + [
                catalogue.ids[row] for row in self._rows[len(self.ids) :].tolist()
            ]
        self.ids = self.ids[: self.trained] if offering.new is None else self.ids
        self._rows, self.items = self._rows[: len(self.ids)], Vocabulary(self.ids)
        self._bias_where, self._groups = lru_cache(32)(self._bias_where), lru_cache(self._groups)  # type: ignore[method-assign]

    def offer(
        self,
        allow: Any = None,
        block: Any = None,
        where: Any = None,
        most_per: Any = None,
        encoding: str | None = None,
    ) -> Offer:
        """The model's rules, and these beside them."""
        own = checked_rules(None, where, most_per)
        bias = self._bias_where(_as_key(self.rules.where) + _as_key(own.where))
        blocked = np.empty(0, np.int32)
        if block is not None:
            blocked = np.unique(self._rows_of(block, "blocked", encoding)).astype(np.int32)
        if len(blocked) > _FEW_BLOCKED:
            bias = np.zeros(len(self.ids), np.float32) if bias is None else bias.copy()
            bias[blocked], blocked = -np.inf, blocked[:0]
        unnamed = bias
        if allow is not None:
            bias = np.full(len(self.ids), -np.inf, np.float32)
            rows = self._rows_of(allow, "allowed", encoding)
            bias[rows] = 0 if unnamed is None else unnamed[rows]
            bias[blocked] = -np.inf
            if not (bias[rows] == 0).any():
                raise UserError("No allowed item is known to the model and not blocked.")
        caps = [*self.rules.most_per.items(), *own.most_per.items()]
        return Offer(bias, blocked, [(self._groups(name), most) for name, most in caps], unnamed)

    def listed_rows(self) -> NDArray:
        """The items that the catalogue has, or else all."""
        return np.flatnonzero(self._rows >= 0) if self.catalogue else np.arange(len(self.ids))

    def name_columns(self, others: dict[str, Any], items: NDArray) -> dict[str, pa.Array]:
        """From the catalogue, if it has names: `name` for the items, and `KEY_name` for others."""
        if (names := self.names) is None:
            return {}
        columns = {f"{key}_name": names.take(rows) for key, rows in others.items()}
        return columns | {"name": names.take(items)}

    @cached_property
    def id_texts(self) -> pa.Array:
        return pa.array(self.ids, pa.string())

    @cached_property
    def names(self) -> pa.Array | None:
        catalogue = self.catalogue
        return (
            catalogue.take(self._rows)[catalogue.name_column]
            if catalogue and catalogue.name_column
            else None
        )

    def _rows_of(self, ids: Any, kind: str, encoding: str | None) -> NDArray:
        rows = self.items.rows(listed(ids, self.items, encoding))
        if unknown := (rows < 0).sum():
            log.warning("The model does not know %d of the %s items.", unknown, kind)
        return self.items.all_rows(rows[rows >= 0])

    def _bias_where(self, where: Where) -> NDArray | None:
        """Read-only, so that an index may remember what it made of it."""
        if not (self.catalogue or self.rules.block or where):
            return None
        is_open = self._rows >= 0 if self.catalogue else np.ones(len(self.ids), bool)
        rows = self.items.rows(self.rules.block)
        is_open[self.items.all_rows(rows[rows >= 0])] = False
        for name, values in where:
            is_open &= self._has(name, values)
        if is_open.all():
            return None
        bias = np.where(is_open, np.float32(0), np.float32(-np.inf))
        bias.flags.writeable = False
        return bias

    def _has(self, name: str, values: tuple[str, ...]) -> NDArray:
        """Whether each item's cell is one of the values, or lists one, in any letter case."""
        texts = self._coded(name)
        wanted = folded(pa.array(values, pa.string()))
        parts = pc.split_pattern_regex(texts.dictionary, SEPARATORS)
        has = to_numpy(pc.is_in(texts.dictionary, wanted).cast(pa.int8())) > 0
        is_wanted = to_numpy(pc.is_in(parts.flatten(), wanted).cast(pa.int8())) > 0
        has[to_numpy(pc.list_parent_indices(parts))[is_wanted]] = True
        if not has.any():
            hint = suggest(values[0].lower(), parts.flatten().unique()[:10_000].to_pylist())
            raise UserError(f"No item of the catalogue has {name}={values[0]}.{hint}")
        return has[to_numpy(texts.indices)]

    def _groups(self, name: str) -> NDArray:
        """Each item's value in a column as a number, or -1 if it has none."""
        texts = self._coded(name)
        is_empty = to_numpy(pc.binary_length(texts.dictionary)) == 0
        return np.where(is_empty[codes := to_numpy(texts.indices)], -1, codes)

    def _coded(self, name: str) -> pa.DictionaryArray:
        if self.catalogue is None:
            raise UserError(f"A rule on '{name}' needs a catalogue. Give one as --items FILE.")
        one = Catalogue([], {name: self.catalogue.columns[self.catalogue.column(name)]})
        return folded(one.take(self._rows)[name]).dictionary_encode()


def checked_rules(block: list[str] | None, where: Any, most_per: Any) -> Rules:
    if not all(isinstance(each or {}, Mapping) for each in (where, most_per)):
        raise UserError("where and most_per map columns to values, as in {'brand': 2}.")
    for name, most in (most_per or {}).items():
        if not (str(most).isdecimal() and int(most) > 0):
            raise UserError(f"most_per is {most!r} for '{name}', but should be a count from 1.")
    values = {str(name): texts_of(each) for name, each in (where or {}).items()}
    for name in (name for name, each in values.items() if not each):
        raise UserError(f"where lists no value for '{name}'.")
    return Rules(block or [], values, {str(name): int(n) for name, n in (most_per or {}).items()})


def rules_from_texts(where: list[str] | None, most_per: list[str] | None) -> dict[str, Any]:
    """From texts such as brand=Acme. Values of one column are alternatives."""
    values: dict[str, list[str]] = {}
    for text in (text for text in (*(where or ()), *(most_per or ())) if "=" not in text):
        raise UserError(f"Write a rule as COLUMN=VALUE, not as '{text}'.")
    for name, _, value in (text.partition("=") for text in where or ()):
        values.setdefault(name, []).append(value)
    caps = dict(text.rpartition("=")[::2] for text in most_per or ())
    return {"where": values or None, "most_per": caps or None}


def listed(ids: Any, items: Vocabulary, encoding: str | None) -> list[str]:
    """A lone text is a path if it is no known item, and names a file or looks as if it did."""
    is_path = isinstance(ids, os.PathLike)
    if isinstance(ids, str) and (os.path.lexists(ids) or _FILE_NAME.fullmatch(ids)):
        is_path = items.rows([ids])[0] < 0
    return read_ids(ids, encoding) if is_path or hasattr(ids, "columns") else texts_of(ids)


def _as_key(where: dict[str, list[str]]) -> Where:
    return tuple((name, tuple(values)) for name, values in where.items())
