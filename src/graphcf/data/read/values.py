"""Numbers and dates from text. A value that cannot be read becomes NaN."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphcf.data.read.arrays import to_arrow, to_numpy
from graphcf.data.read.columns import Request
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


class Times(NamedTuple):
    """Plain numbers, or dates that `are_seconds` since 1970. `order` is None if it is unknown."""

    values: Floats
    are_seconds: bool
    order: str | None


def parse_times(
    texts: pa.ChunkedArray,
    clocks: pa.ChunkedArray | None,
    request: Request,
    place: Callable[[int], str],
) -> Times:
    """`clocks` are times of day from a column of their own. They count for dates that have none."""
    times = _parse_moments(texts, request, place)
    unread = texts.filter(to_arrow(np.isnan(times.values).view(np.uint8)).cast(pa.bool_()))
    dates = unread.filter(pc.match_substring_regex(unread, r"(19|20)\d\d"))
    if 2 * len(dates) > len(texts) and request.rules > 2 and not request.is_later:
        raise UserError(
            f"Cannot read dates such as '{dates[0].as_py()[:80]}'. Give their strptime form, "
            "as in data.time_format='%Y-%m-%d %H:%M:%S %Z', or do without: data.time=false."
        )
    if clocks is None:
        return times
    # Small numbers count days, as 20240314 and a spreadsheet's serial numbers do.
    day = 1 if np.nanmax(times.values, initial=0) < 10**8 else _DAY
    clock = _parse_clock(_moment_parts(clocks)) * day / _DAY * (times.values % day == 0)
    return times._replace(values=times.values + clock)


def _parse_moments(texts: pa.ChunkedArray, request: Request, place: Callable[[int], str]) -> Times:
    order = request.date_order
    if request.time_format:
        texts = pc.utf8_trim_whitespace(texts)
        found = pc.strptime(texts, request.time_format, "s", error_is_null=True)
        return Times(found.cast(pa.int64()).to_numpy().astype(float), True, order)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:100].cast(pa.timestamp("ns", zone))  # failing on the whole column is slow
            nanoseconds = to_numpy(texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()))
            return Times(nanoseconds / 1e9, True, order)
    numbers = Times(parse_numbers(texts), False, order)
    if np.count_nonzero(np.isfinite(numbers.values)) > len(texts) / 2:
        return numbers
    parts = _moment_parts(texts)
    midnights, order = _parse_days(
        parts("day").combine_chunks().dictionary_encode(), request, place
    )
    dates = Times(midnights + _parse_clock(parts), True, order)
    return max(dates, numbers, key=lambda times: np.count_nonzero(np.isfinite(times.values)))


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
    days: pa.DictionaryArray, request: Request, place: Callable[[int], str]
) -> tuple[Floats, str | None]:
    spellings = days.dictionary.to_pylist()
    codes = to_numpy(days.indices)
    order = request.date_order
    by_order = {name: _midnights(days.dictionary, form) for name, form in _ORDERED_DAYS.items()}
    if request.rules > 2:
        _require_unswapped(spellings, *by_order.values())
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


def _require_unswapped(spellings: list[str], day_first: Floats, month_first: Floats) -> None:
    """A spreadsheet of the other order swaps the dates that it can, and leaves the rest as text."""
    is_text, is_whole = np.isnan(day_first) != np.isnan(month_first), day_first == month_first
    dates = day_first[is_whole].astype("M8[s]").astype("M8[D]")
    days = (dates - dates.astype("M8[M]")).astype(int)
    months = dates.astype("M8[M]").astype(int) % 12
    could_be_either = (abs(day_first - month_first) > 0).any()
    if is_text.any() and not could_be_either and (days < 12).all() and (days != months).sum() > 2:
        text, date = spellings[is_text.argmax()], dates[(days != months).argmax()]
        raise UserError(
            f"The dates mix text such as '{text}' with converted ones such as {date}, all within "
            "the first 12 days of a month. A spreadsheet has swapped their days and months. Use "
            "the original export, or import its date column as text."
        )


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
