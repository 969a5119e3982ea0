"""Finding the header, and the column that plays each role."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from graphcf.errors import UserError, suggest

Column = str | int | None
Sample = Callable[[int], Iterable[str]]  # the first cells of the column at a position
OTHER = "column "
_TYPE = r":(token|float)(_seq)?\s*$"  # of a RecBole header
_MOST_COLUMNS = 16_384
_DATE = r"((19|20)\d\d[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ]\w{1,9}[-/. ](19|20)?\d\d)($|[ T:,])"


def _id_names(stems: str, also: str) -> tuple[str, ...]:
    return (
        f"({stems})(id|idx|index|code|no|nr|number|key|uuid|sku)|{also}",
        f"({stems})s?",
        f"({stems})(name|title|email)",
    )


# Patterns for each role, best first: `product_id` wins over `product` and `product_name`.
_USUAL_NAMES = {
    "user": (
        *_id_names("user|customer|cust|client|member|buyer|shopper|visitor|reviewer", "uid"),
        "(account|person|reader|listener|player|student)(id)?|email",
        "session(id)?",
    ),
    "item": (
        *_id_names(
            "item|product|prod|article|movie|film|book|song|track|business|game|venue|anime",
            "iid|sku(id|code)?|stockcode|asin|isbn",
        ),
        "(artist|album|video|content|course|recipe|app|news|post|place|poi|location)(id)?",
        "parentasin|ean|upc|gtin|barcode",
    ),
    "rating": ("(user|book|star|review)?ratings?|stars?", "(review)?score|overall"),
    "time": (
        "(event|order|purchase|unix)?(timestamp|datetime)|ts|unix(review)?time",
        "(invoice|order|purchase|transaction|event|review|rating|sales?)?date|tdat",
        "(created|ordered|purchased|rated)(at|on)?|(event|order|purchase|review)?time",
    ),
    "time_of_day": ("(invoice|order|purchase|transaction|event|review|sales?)?time(ofday)?",),
    "quantity": (
        "(order|item|line|product)?(quantity|qty)(ordered|sold)?|units(sold)?",
        "(play|listen|view|click|purchase)(s|count)|count",
    ),
    "event": ("event(type|name|kind)?", "(action|behaviou?r|interaction)(type|name|kind)?"),
    "order": (
        "(order|invoice|transaction|basket|receipt)(id|no|nr|number|code|key)",
        "order|invoice|transaction|basket|receipt",
        "(user)?session(id|key)?|visitid",
    ),
    "name": ("(item|product|movie|book|display)?(name|title)", "(item|product)?description"),
}


_LIST_COLUMNS = {"user", "query", "queryname", "item", "name", "source", "because", "becausename"}


class OurOutput(Exception):
    """A file that graphcf wrote, among the files of a log."""


def _is_our_output(header: Sequence[str]) -> bool:
    rest = set(map(plain_name, header)) - _LIST_COLUMNS
    return rest in ({"rank", "score"}, {"reliability"})


@dataclass(frozen=True)
class Request:
    """What to read. `chosen` has every role, in the order of a file without a header.

    A source must have the `needed` roles. The `optional` ones are read where it has them. A source
    that `is_later` than a model's log may be empty, and may lack the columns chosen for that log.
    """

    chosen: dict[str, Column]
    needed: tuple[str, ...]
    optional: tuple[str, ...] = ()
    format: str = "auto"
    encoding: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    rules: int = 3
    exact_ids: bool = False
    mixed_files: bool = False
    is_later: bool = False
    skips_our_output: bool = False
    with_rest: bool = False  # also read every other column, under `OTHER` and its name

    def wants(self, role: str) -> bool:
        return role in self.needed + self.optional

    @property
    def is_log(self) -> bool:
        return "user" in self.chosen

    def matches(self, role: str, header: Sequence[str]) -> list[int]:
        """Return the positions whose names fit `role` best."""
        found = self._matches(role, self.chosen[role], header)
        return found if found or not self.is_later else self._matches(role, None, header)

    def _matches(self, role: str, chosen: Column, header: Sequence[str]) -> list[int]:
        if isinstance(chosen, int) and chosen >= len(header):
            chosen = str(chosen)  # It cannot be a position, so it is a name such as 2024.
        if isinstance(chosen, str):
            exact = [at for at, name in enumerate(header) if name.strip() == chosen]
            if exact or not plain_name(chosen):
                return exact
            patterns: tuple[str, ...] = (re.escape(plain_name(chosen)),)
        else:
            patterns = _USUAL_NAMES.get(role, ())
            if role == "item" and not self.is_log:
                # At the top of a list of ids, "book" or "game" may well be an id.
                patterns = (patterns[0], "items?|products?|articles?", "id", patterns[2])
        names = [plain_name(name) for name in header]
        for pattern in patterns:
            if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, name)]:
                return found
        return []

    def named_header(self, rows: Sequence[Sequence[str]]) -> int | None:
        """Return the index of the row that names the columns, below any titles."""
        width = usual_width(rows)
        is_first_full_row = True
        partly_named = None
        for index, row in enumerate(rows):
            if len(row) > _MOST_COLUMNS:
                continue
            found = sum(bool(self.matches(role, row)) for role in self.needed[:2])
            if found == 2 or (found and self.with_rest and len(row) == width):
                return index
            if is_first_full_row and len(row) == width and sum(map(bool, row)) >= min(width, 2):
                is_first_full_row = False
                has_number = any(cell.strip().isdecimal() for cell in row)
                if not has_number and any(self.matches(role, row) for role in self.chosen):
                    partly_named = index
        return partly_named

    def layout(
        self, header: Sequence[str] | None, width: int, source: str, sample: Sample
    ) -> tuple[dict[str, int], list[str]]:
        """Each role's position. If no name marks the time, also the columns that hold dates."""
        is_open = self.rules > 2 and self.wants("time") and self.chosen["time"] is None
        if not (header and is_open) or self.matches("time", header):
            return self.positions(header, width, source), []
        untimed = replace(self, needed=tuple(role for role in self.needed if role != "time"))
        found = untimed.positions(header, width, source)
        free = (at for at in range(width) if at not in found.values())
        dated = [at for at in free if _holds_dates(header[at], sample(at))]
        if len(dated) == 1:
            return found | {"time": dated[0]}, [header[dated[0]]]
        return self.positions(header, width, source), [header[at] for at in dated]

    def positions(self, header: Sequence[str] | None, width: int, source: str) -> dict[str, int]:
        """Return the position of each needed role. A column that the user names must exist."""
        if self.skips_our_output and header and _is_our_output(header):
            raise OurOutput
        lacking = [r for r in self.chosen if self.is_later and self._lacks(r, header, width)]
        if lacking:
            usual = replace(self, chosen=self.chosen | dict.fromkeys(lacking))
            return usual.positions(header, width, source)
        found = {
            role: self._position(role, header, width, source)
            for role, chosen in self.chosen.items()
            if role in self.needed or chosen is not None
        }
        for role, position in found.items():
            first = next(other for other in found if found[other] == position)
            if first != role:
                raise UserError(
                    f"Column {position} of {source} cannot be both the {first} and the {role}. "
                    + self._remedy(first if self.chosen[first] is None else role)
                )
        for role in self.optional:
            taken = set(found.values())
            if header is not None:
                is_there = bool(set(self.matches(role, header)) - taken)
            else:
                place = list(self.chosen).index(role)
                is_there = place < min(width, 4) and taken <= {0, 1, 2, 3} - {place}
            if role not in found and is_there:
                found[role] = self._position(role, header, width, source)
        rest = (at for at in range(width * self.with_rest) if at not in found.values())
        names = {re.sub(_TYPE, "", header[at]).strip() if header else str(at): at for at in rest}
        others = {OTHER + name: at for name, at in names.items() if name}
        return {role: at for role, at in found.items() if self.wants(role)} | others

    def _lacks(self, role: str, header: Sequence[str] | None, width: int) -> bool:
        if (chosen := self.chosen[role]) is None or (
            str(chosen).isdecimal() and int(chosen) < width
        ):
            return False
        return not self._matches(role, chosen, header or [])

    def _position(self, role: str, header: Sequence[str] | None, width: int, source: str) -> int:
        chosen = self.chosen[role]
        found = [at for at, name in enumerate(header or []) if name.strip() == str(chosen)]
        if header is not None and not isinstance(chosen, int):
            found = self.matches(role, header)[: 1 if role == "order" else None]  # Any will do.
        if chosen is None and not found and (header is None or not self.is_log):
            is_guessable = header is None or role == "item" or width == 2
            found = [list(self.chosen).index(role)] if is_guessable else []
        elif not found and str(chosen).isdecimal():
            found = [int(str(chosen))]
        if len(found) == 1 and found[0] < width:
            return found[0]

        if len(found) > 1 and header:
            rivals = " and ".join(f"'{header[at]}'" for at in found)
            problem = f"has more than one {role} column: {rivals}."
        elif chosen is None:
            problem = f"has no {role} column that can be recognised."
        else:
            problem = f"has no column '{chosen}'.{suggest(str(chosen), header or [])}"
        columns = (
            f"It has no header and {width} column{'s' * (width != 1)}."
            if header is None
            else f"Its columns are: {', '.join(name[:40] for name in header[:60])}."
        )
        raise UserError(f"Cannot use {source}: it {problem} {columns} {self._remedy(role)}")

    def _remedy(self, role: str) -> str:
        if self.is_log and not self.is_later:
            return f"Set data.{role}= to a column's name, or its position counted from 0."
        return f"Give the file a header that calls one column '{role}'."


def _holds_dates(name: str, cells: Iterable[str]) -> bool:
    """Long numbers may be ids, so they count only under a name that hints at time."""
    is_hinted = re.search(r"(?i)time|date|datum|stamp|day|_(at|dt|ts)$", name)
    pattern = re.compile(_DATE + r"|\d{8,19}(\.\d+)?$" * bool(is_hinted))
    found = [bool(pattern.match(cell.strip())) for cell in cells if cell.strip()]
    return sum(found) > len(found) / 2


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """Return the commonest number of cells in a row; of equals, the one met first."""
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def starts_with_labels(rows: Sequence[Sequence[str]]) -> bool:
    """Tell a header of unknown names: a row without digits above a column with digits."""
    if len(rows) < 2 or len(rows[0]) < 2 or any(map(has_digit, rows[0])):
        return False
    columns = zip(*(row for row in rows[1:] if len(row) == len(rows[0])), strict=True)
    return sum(map(bool, rows[0])) > 1 and any(
        sum(map(has_digit, column)) > 0.8 * len(column) for column in columns
    )


def has_digit(cell: str) -> bool:
    return re.search("[0-9]", cell) is not None


@lru_cache(4096)
def plain_name(name: str) -> str:
    """Reduce "Customer ID" and RecBole's "customer_id:token" to "customerid"."""
    return re.sub(rf"{_TYPE}|[\W_]", "", name.casefold())
