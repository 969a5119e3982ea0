"""The one rule for ids, wherever they come in, and the lookup from ids to rows."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphcf.errors import UserError

EXACT_FLOATS = 2**53
# How databases, spreadsheets and data frames write that there is no value. NA is a real code.
_MISSING = r"NULL|[Nn]ull|\(null\)|\\N|nan|NaN|None|<NA>|undefined|[Nn]/[Aa]|#N/A|#(?:REF|VALUE)!"
_WITH_POINT, _WITH_EXPONENT = r"-?[0-9]+\.0+", r"-?[0-9](?:[.,][0-9]+)?[Ee]\+[0-9]{1,3}"
# The ids that the rule changes or refuses. Arrow's engine reads this pattern too.
IRREGULAR = rf"^(?:({_MISSING})|({_WITH_POINT})|{_WITH_EXPONENT})$"
_IRREGULAR = re.compile(IRREGULAR)


class LostDigits(UserError):
    """An id that went through a float too short for it."""

    def __init__(self, text: object, place: str = "") -> None:
        super().__init__(
            f"The id {text}{place and f' ({place})'} has lost digits as a floating-point number, "
            "so different ids may look the same. Export or read that column as text."
        )


def cell_text(value: object, exact_below: float = EXACT_FLOATS) -> str:
    """A typed value as text: a whole number without a point, or a rounded one with an exponent."""
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    if not value.is_integer():
        return "" if np.isnan(value) else str(value)
    digits, limit = str(int(value)), 2**24 if isinstance(value, np.float32) else exact_below
    return digits if abs(int(value)) < limit else f"{value:.{len(digits.lstrip('-')) - 2}E}"


def canonical(text: str, place: str = "") -> str:
    """The id that a trimmed text stands for: 17850 for 17850.0, and nothing for NULL."""
    if not (match := _IRREGULAR.match(text)):
        return text
    if match[1]:
        return ""
    number = Decimal(text.replace(",", "."))
    if number != int(number):
        return text
    # R writes 100000 as 1e+05. Spreadsheets round from 12 digits on, and write a capital E.
    is_cut = int(number.as_tuple().exponent) > 0 and ("E" in text or abs(number) >= 10**11)
    if is_cut or abs(number) >= EXACT_FLOATS:
        raise LostDigits(text, place)
    return text.partition(".")[0] if match[2] else str(int(number))


def texts_of(ids: Any) -> list[str]:
    """One id, or a list, array, series or one-column frame of them, as trimmed texts."""
    if hasattr(ids, "columns"):
        if ids.shape[1] != 1:
            raise UserError(f"Give one column of ids, not a frame of {ids.shape[1]}.")
        ids = np.asarray(ids)
    if hasattr(ids, "__array__") and not np.isscalar(ids):
        ids = np.asarray(ids).ravel()  # Unlike a list of its values, this keeps a float32 one.
    is_one = isinstance(ids, str) or not isinstance(ids, Iterable)
    return [cell_text(each).strip() for each in ([ids] if is_one else ids)]


class Vocabulary:
    """Finds ids by the rule. The stored ones need not follow it: a model may be older than it."""

    def __init__(self, ids: Sequence[str]) -> None:
        self.ids = ids

    def names(self, texts: Iterable[str]) -> list[str]:
        """Each text's stored spelling, or else its id by the rule."""
        return [text if text in self._rows else self._respelled(text) for text in texts]

    def rows(self, texts: Iterable[str]) -> NDArray[np.int64]:
        """Each text's row, or -1."""
        return np.array([self._rows.get(name, -1) for name in self.names(texts)], np.int64)

    def all_rows(self, rows: NDArray) -> NDArray:
        """These rows, and those of the same ids in other spellings."""
        names = {_lenient(self.ids[row]) for row in rows.tolist()}
        others = [row for name in names & self._spellings.keys() for row in self._spellings[name]]
        plain = [self._rows[name] for name in names & self._rows.keys()]
        return np.array([*rows, *others, *plain], np.int64)

    def _respelled(self, text: str) -> str:
        name = canonical(text) or text
        if name not in self._rows and name in self._spellings:
            return self.ids[self._spellings[name][0]]
        return name

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def _spellings(self) -> dict[str, list[int]]:
        """By id, the rows whose stored text is not that id itself."""
        found: dict[str, list[int]] = {}
        for text in filter(_IRREGULAR.match, self.ids):
            found.setdefault(_lenient(text), []).append(self._rows[text])
        return found


def _lenient(text: str) -> str:
    try:
        return canonical(text) or text
    except LostDigits:
        return text
