"""A catalogue's text and categories as unit rows of TF-IDF, optionally beside a text model's."""

import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
lazy from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
lazy from sklearn.preprocessing import normalize

from graphcf.data.catalogue import SEPARATORS, Catalogue, folded
from graphcf.data.read.arrays import to_numpy
from graphcf.data.read.columns import plain_name
from graphcf.errors import UserError, missing_extra

Columns = dict[str, pa.Array]

_HASHES, _LETTERS, _MOST_CHARACTERS = 2**18, (4, 5), 600
_SAMPLE = 100_000  # rows that tell what a column is, and how rare a term
_ITEMS_IN_A_CATEGORY = 5  # on average, at least
_NO_FEATURE = r"(?i)^([-+$€£]?[\d.,: /T-]+|(https?:|www\.|/)\S*|true|false|yes|no)$"
_NUMBERED_CATEGORY = re.compile(
    r"(?i)categ|brand|genre|type|class|group|depart|aisle|author|artist"
)


@dataclass(frozen=True)
class Featuriser:
    """Text counts by its runs of 4 and 5 letters, which suit any language and any misspelling.

    Terms are hashed. `terms` are those that two items have, and `idf` weighs every hash.
    """

    texts: list[str]
    categories: list[str]
    text_model: str | None = None
    terms: Any = None
    idf: Any = None

    @classmethod
    def of(cls, catalogue: Catalogue, text_model: str | None = None) -> Self | None:
        """None if no column describes the items, as prices, dates and links do not."""
        rows = np.arange(0, len(catalogue.ids), 1 + len(catalogue.ids) // _SAMPLE)
        sample = catalogue.take(rows)
        kinds = {
            name: _kind_of(name, column, name == catalogue.name_column)
            for name, column in sample.items()
        }
        texts, categories = (
            [n for n in kinds if kinds[n] == each] for each in ("text", "category")
        )
        self = cls(texts, categories, text_model)
        if not (parts := self._counts(sample)):
            return None
        counts = sum(parts[1:], parts[0])
        terms = np.flatnonzero(np.bincount(counts.indices, minlength=_HASHES) > 1).astype(np.int32)
        idf = TfidfTransformer().fit(counts).idf_.astype(np.float16)
        return replace(self, terms=terms, idf=idf) if len(terms) or text_model else None

    def __call__(self, columns: Columns) -> csr_array:
        """A row for each item. One with nothing in these columns has zeros."""
        by_name = {plain_name(name): column for name, column in columns.items()}
        if lacking := [n for n in self.texts + self.categories if plain_name(n) not in by_name]:
            raise UserError(
                f"The catalogue has no column '{lacking[0]}', by which the model knows its items."
            )
        columns = {name: by_name[plain_name(name)] for name in self.texts + self.categories}
        parts = self._counts(columns)
        for part in parts:
            part.data = (1 + np.log(part.data)) * self.idf[part.indices]
        found = normalize(sum(map(normalize, parts[1:]), normalize(parts[0])))[:, self.terms]
        if self.text_model:
            texts = _joined([*columns.values()]).to_pylist()
            vectors = _encoder(self.text_model).encode(
                texts, normalize_embeddings=True, show_progress_bar=False
            )
            found = hstack(
                [found, csr_array(vectors * np.array(list(map(bool, texts)))[:, None])], "csr"
            )
        return csr_array(found, dtype=np.float32)

    def _counts(self, columns: Columns) -> list[csr_array]:
        """Of the text's terms and of the categories, each as (items, hashes)."""
        parts = []
        options = {
            "n_features": _HASHES,
            "alternate_sign": False,
            "norm": None,
            "dtype": np.float32,
        }
        if self.texts:
            text = folded(_joined([columns[n] for n in self.texts]))
            # These scripts have no spaces, and one of their signs says about as much as a word.
            text = pc.replace_substring_regex(text, r"([\p{Han}\p{Hiragana}\p{Katakana}])", r" \1 ")
            counts, words = _bags(pc.split_pattern_regex(text, r"[^\pL\pN\pM]+"))
            letters = HashingVectorizer(
                analyzer="char_wb", ngram_range=_LETTERS, lowercase=False, **options
            )
            parts.append(csr_array(counts @ letters.transform(words)))
        hasher = (
            HashingVectorizer(analyzer=lambda value: [value], **options)
            if self.categories
            else None
        )
        found = []
        for name in self.categories:
            counts, values = _bags(pc.split_pattern_regex(folded(columns[name]), SEPARATORS))
            found.append(counts @ hasher.transform(f"{plain_name(name)}={each}" for each in values))  # type: ignore[union-attr]
        return [*parts, csr_array(sum(found[1:], found[0]))] if found else parts


def _kind_of(name: str, column: pa.Array, is_name: bool) -> str | None:
    filled = column.filter(pc.not_equal(column, ""))
    is_plain = 2 * pc.match_substring_regex(filled, _NO_FEATURE).true_count >= len(filled)
    if not len(filled) or (is_plain and not _NUMBERED_CATEGORY.search(name)):
        return None
    values = pc.split_pattern_regex(filled, SEPARATORS).flatten()
    if (distinct := len(values.unique())) == 1:
        return None
    is_category = len(values) >= _ITEMS_IN_A_CATEGORY * distinct and not is_name
    return "category" if is_category or is_plain else "text"


def _joined(columns: list[pa.Array]) -> pa.Array:
    cut = (pc.utf8_slice_codeunits(column, 0, _MOST_CHARACTERS) for column in columns)
    return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*cut, " "))


def _bags(lists: pa.Array) -> tuple[csr_array, list[str]]:
    """How often each row has each distinct word, and those words. Each is then hashed only once."""
    coded = lists.flatten().dictionary_encode()
    codes, words = to_numpy(coded.indices), [*coded.dictionary.to_pylist(), ""]
    is_word: NDArray = np.array(list(map(bool, words)), np.float32)
    return csr_array(
        (is_word[codes], codes, to_numpy(lists.offsets)), (len(lists), len(words))
    ), words


@cache
def _encoder(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise missing_extra("text") from error
    try:
        return SentenceTransformer(name)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load data.text_model={name}: {str(error).splitlines()[0]}"
        ) from error
