"""Numbers and dates from text. A value that cannot be read becomes NaN."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphcf.data.read.arrays import to_numpy
from graphcf.errors import UserError

Floats = NDArray[np.float64]

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MOMENT = (
    r"(?i)^(?P<day>.*?)(?:(?:T|,? +|,? at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?[\s\pZ]*(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?(?: UTC)?)?$"
)
_CLEAR_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_ORDERED_DAYS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}
_WEEKDAY_OR_ORDINAL = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b"


def parse_numbers(texts: pa.ChunkedArray) -> Floats:
    with suppress(pa.ArrowInvalid):
        return to_numpy(texts.cast(pa.float64()))
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    # 1,250 may be a thousand and more, so some other value must show that commas are decimal.
    if pc.any(pc.match_substring_regex(texts, r"^[+-]?(0,\d+|\d+,(\d\d?|\d{4,}))$")).as_py():
        texts = pc.replace_substring(texts, ",", ".")
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, "nan")
    return to_numpy(texts.cast(pa.float64()))


def parse_times(texts: pa.ChunkedArray, order: str | None, place: Callable[[int], str]) -> Floats:
    """Return numbers as they are and dates as seconds since 1970, whichever the column holds."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(pa.timestamp("ns", zone))  # failing on the whole column is slow
            return to_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64())) / 1e9
    numbers = parse_numbers(texts)
    if np.count_nonzero(np.isfinite(numbers)) > len(numbers) / 2:
        return numbers
    dates = _parse_dates(texts, order, place)
    return max(dates, numbers, key=lambda times: np.count_nonzero(np.isfinite(times)))


def _parse_dates(texts: pa.ChunkedArray, order: str | None, place: Callable[[int], str]) -> Floats:
    parts = pc.extract_regex(pc.utf8_trim_whitespace(texts), _MOMENT)

    def part(name: str) -> pa.ChunkedArray:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> Floats:
        digits = pc.utf8_lpad(pc.replace_substring(part(name), ",", "."), 1, "0")
        return to_numpy(digits.cast(pa.float64()))

    half = pc.ascii_lower(part("half"))
    is_am, is_pm = (pc.equal(half, word).to_numpy() for word in ("am", "pm"))
    hour = np.where(is_am | is_pm, number("hour") % 12 + 12 * is_pm, number("hour"))
    zone = 3600 * number("zone_hour") + 60 * number("zone_minute")
    zone = np.where(pc.equal(part("sign"), "-").to_numpy(), -zone, zone)
    days = _parse_days(part("day").combine_chunks().dictionary_encode(), order, place)
    return days + 3600 * hour + 60 * number("minute") + number("second") - zone


def _parse_days(days: pa.DictionaryArray, order: str | None, place: Callable[[int], str]) -> Floats:
    spellings, codes = days.dictionary.to_pylist(), to_numpy(days.indices)
    by_order = {
        name: np.array([_midnight(day, _CLEAR_DAYS + formats) for day in spellings])
        for name, formats in _ORDERED_DAYS.items()
    }
    if order is None:
        day_first, month_first = (np.isfinite(by_order[name]) for name in ("dmy", "mdy"))
        must_be_day_first = (day_first & ~month_first).any()
        must_be_month_first = (month_first & ~day_first).any()
        differ = (day_first | month_first) & (by_order["dmy"] != by_order["mdy"])
        if must_be_day_first == must_be_month_first and differ.any():
            row = int(np.argmax(differ[codes]))
            raise UserError(
                f"Cannot tell the day from the month in dates such as '{spellings[codes[row]]}' "
                f"({place(row)}){', as the file has both orders' if must_be_day_first else ''}. "
                "Set data.date_order=dmy or data.date_order=mdy."
            )
        order = "dmy" if must_be_day_first else "mdy"
    return by_order[order][codes]


def _midnight(day: str, formats: tuple[str, ...]) -> float:
    words = re.findall(r"\d+|[a-zA-Z]+", re.sub(_WEEKDAY_OR_ORDINAL, "", day))
    for spelling in formats if len(words) == 3 else ():
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), spelling).replace(tzinfo=UTC).timestamp()
    return np.nan
