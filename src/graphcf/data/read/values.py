"""Numbers and dates from text. A value that cannot be read becomes NaN."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphcf.data.read.arrays import to_numpy
from graphcf.errors import UserError

Floats = NDArray[np.float64]

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_MOMENT = (
    r"(?i)^(?P<day>.*?)(?:(?:^|T|,? +|,? at )(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?[\s\pZ]*(?P<half>[ap]m)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?(?: UTC)?)?$"
)
_ORDERED_DAYS = {"dmy": "%d %m", "mdy": "%m %d"}
# From "Thu, 14th Mar. 2024" or "14MAR2024" to three words.
_TO_WORDS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(\d)(st|nd|rd|th)\b", r"\2"),
    (r"(?i)\b(sep)t\b", r"\1"),
    (r"\W*([a-zA-Z]+|\d+)\W*", r"\1 "),
    (r" $", ""),
)
_DAY, _YEAR_1000 = 86_400, -3e10


class AmbiguousDates(UserError):
    """Nothing says whether the day or the month comes first."""


def parse_numbers(texts: pa.ChunkedArray, is_count: bool = False) -> Floats:
    with suppress(pa.ArrowInvalid):
        return to_numpy(texts.cast(pa.float64()))
    texts = pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC"))
    texts = pc.replace_substring_regex(texts, r"^\((.+)\)$|^(.+)-$|^\x{2212}(.+)$", r"-\1\2\3")
    # 1,250 may be a thousand and more, so some other value must show that commas are decimal.
    if pc.any(pc.match_substring_regex(texts, r"^[+-]?(0,\d+|\d+,(\d\d?|\d{4,}))$")).as_py():
        texts = pc.replace_substring(texts, ",", ".")
    elif is_count:
        texts = pc.replace_substring_regex(texts, r"[, '](\d{3})\b", r"\1")
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, "nan")
    return to_numpy(texts.cast(pa.float64()))


def parse_times(
    texts: pa.ChunkedArray,
    clocks: pa.ChunkedArray | None,
    order: str | None,
    place: Callable[[int], str],
) -> tuple[Floats, str | None]:
    """Return numbers as they are and dates as seconds since 1970, whichever the column holds, and
    the order of day and month if it is known.

    `clocks` are times of day from a column of their own. They count for dates that have none.
    """
    times, order = _parse_moments(texts, order, place)
    if clocks is None:
        return times, order
    # Small numbers count days, as 20240314 and a spreadsheet's serial numbers do.
    day = 1 if np.nanmax(times, initial=0) < 10**8 else _DAY
    return times + _parse_clock(_moment_parts(clocks)) * day / _DAY * (times % day == 0), order


def _parse_moments(
    texts: pa.ChunkedArray, order: str | None, place: Callable[[int], str]
) -> tuple[Floats, str | None]:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(pa.timestamp("ns", zone))  # failing on the whole column is slow
            return to_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64())) / 1e9, order
    numbers = parse_numbers(texts)
    if np.count_nonzero(np.isfinite(numbers)) > len(numbers) / 2:
        return numbers, order
    parts = _moment_parts(texts)
    days = parts("day").combine_chunks().dictionary_encode()
    midnights, order = _parse_days(days, order, place)
    dates = midnights + _parse_clock(parts)
    return max(dates, numbers, key=lambda times: np.count_nonzero(np.isfinite(times))), order


def _moment_parts(texts: pa.ChunkedArray) -> Callable[[str], pa.ChunkedArray]:
    parts = pc.extract_regex(pc.utf8_trim_whitespace(texts), _MOMENT)
    return lambda name: pc.struct_field(parts, name).fill_null("")


def _parse_clock(part: Callable[[str], pa.ChunkedArray]) -> Floats:
    """Seconds since midnight UTC."""

    def number(name: str) -> Floats:
        digits = pc.utf8_lpad(pc.replace_substring(part(name), ",", "."), 1, "0")
        return to_numpy(digits.cast(pa.float64()))

    half = pc.ascii_lower(part("half"))
    is_am, is_pm = (pc.equal(half, word).to_numpy() for word in ("am", "pm"))
    hour = np.where(is_am | is_pm, number("hour") % 12 + 12 * is_pm, number("hour"))
    zone = 3600 * number("zone_hour") + 60 * number("zone_minute")
    zone = np.where(pc.equal(part("sign"), "-").to_numpy(), -zone, zone)
    return 3600 * hour + 60 * number("minute") + number("second") - zone


def _parse_days(
    days: pa.DictionaryArray, order: str | None, place: Callable[[int], str]
) -> tuple[Floats, str | None]:
    spellings, codes = days.dictionary.to_pylist(), to_numpy(days.indices)
    by_order = {name: _midnights(days.dictionary, form) for name, form in _ORDERED_DAYS.items()}
    if order is None:
        day_first, month_first = (np.isfinite(by_order[name]) for name in ("dmy", "mdy"))
        must_be_day_first = (day_first & ~month_first).any()
        must_be_month_first = (month_first & ~day_first).any()
        differ = (day_first | month_first) & (by_order["dmy"] != by_order["mdy"])
        if must_be_day_first == must_be_month_first and differ.any():
            row = int(np.argmax(differ[codes]))
            raise AmbiguousDates(
                f"Cannot tell the day from the month in dates such as '{spellings[codes[row]]}' "
                f"({place(row)}){', as the file has both orders' if must_be_day_first else ''}. "
                "Set data.date_order=dmy or data.date_order=mdy."
            )
        order = "dmy" if must_be_day_first else "mdy" if must_be_month_first else None
    return by_order[order or "mdy"][codes], order


def _midnights(days: pa.Array, ordered: str) -> Floats:
    for pattern, replacement in _TO_WORDS:
        days = pc.replace_substring_regex(days, pattern, replacement)
    forms = [f"{start} {year}" for start in (ordered, "%d %b", "%b %d") for year in ("%y", "%Y")]
    tries = (
        pc.strptime(days, form, "s", error_is_null=True)
        for form in [*forms, "%Y %m %d", "%Y %b %d"]
    )
    seconds = pc.coalesce(*tries).cast(pa.int64()).to_numpy(zero_copy_only=False).astype(float)
    # %Y also takes a year of two digits, which would turn 14/03/24 into a day of the year 14.
    return np.where(seconds > _YEAR_1000, seconds, np.nan)
