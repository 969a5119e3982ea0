"""`split(rows, protocol)`: from a log's rows to the folds for choosing, testing and saving."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphcf.data import meaning, splitting
from graphcf.data.account import Tally, narrowed, silent, tally
from graphcf.data.calendar import Calendar, turnover
from graphcf.data.log import GOAL
from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs, joined
from graphcf.data.past import Past
from graphcf.data.protocol import BY_TIME, Kind, Protocol
from graphcf.data.reading import SettledReading
from graphcf.data.split import Split
from graphcf.errors import UserError

log = logging.getLogger(__name__)

FEWEST_USERS = 30  # in a span, for its scores and the blend's weights to mean something
_USUAL_SPAN = 30  # days
_MOMENT = 1e-3  # days
_FEW_UNDATED = 0.02  # of the rows


def split(source: Pairs, protocol: Protocol, tally: Tally = tally) -> Folds:
    """Filter the rows and settle the kind of split. Each fold is then dealt out on first use."""
    is_open = protocol.split is None and not (source.parts.any() or protocol.has_own_shares)
    rows = source if is_open or protocol.split in BY_TIME else replace(source, times=None)
    calendar, hints = _calendar(rows, protocol.span_days), None
    rows = _dated(rows, calendar)
    if rows.kinds is not None:
        hints = rows[rows.kinds != GOAL].visits()
        rows = replace(rows[rows.kinds == GOAL], kinds=None)
    wanted = meaning.wanted(rows, tally)
    pairs = _distinct(wanted, protocol, tally)
    if protocol.min_user_items * protocol.min_item_users > 1:
        wanted, hints = wanted.among(pairs), hints and hints.among(pairs)
    usual: Kind = "last_span" if calendar else "random"
    usual = "leave_last_out" if is_open and source.reading.ordered else usual
    kind = protocol.split or ("given" if source.parts.any() else usual)
    folds = Folds(protocol, kind, source, rows, pairs, wanted.visits(), hints, calendar, tally)
    if (
        is_open
        and kind == "last_span"
        and calendar
        and (users := folds.returning_users()) < FEWEST_USERS
    ):
        if tally is not silent:
            note = (
                "Only %d earlier users come back within a held-out span (%s), and scores need %d. "
                "Each user's last item is held out instead."
            )
            log.warning(note, users, calendar.span_text(), FEWEST_USERS)
        return replace(folds, kind="leave_last_out")
    if kind == "last_span":  # It needs neither the rows as read nor the pairs' own times.
        return replace(folds, source=rows, pairs=replace(pairs, times=None))
    return folds


@dataclass(frozen=True)
class Folds:
    """One log, dealt out for up to three fits.

    `source` is what was read, and `rows` the same with the calendar's days. `pairs` has each
    wanted pair once, and `visits` once for each day on which it was chosen. Those three hold only
    the events that reached the goal, and `hints` the others.
    """

    protocol: Protocol
    kind: Kind
    source: Pairs
    rows: Pairs
    pairs: Pairs
    visits: Pairs
    hints: Pairs | None
    calendar: Calendar | None
    tally: Tally

    def __post_init__(self) -> None:
        if self.kind == "given" and not self.rows.parts.any():
            raise UserError("data.split=given needs data.test_path or data.valid_path.")
        held = sum(self._shares)
        if self.protocol.train_share is not None and (self.kind != "random" or not held):
            raise UserError("data.train_share needs data.split=random and a part to hold out.")
        if self.kind != "given" and held >= 1:
            raise UserError("data.valid_share and data.test_share leave nothing to train on.")
        if self.kind == "last_span" and self.calendar is None:
            raise UserError("data.split=last_span needs data.span_days, and times that differ.")

    @cached_property
    def choosing(self) -> Split:
        """The fold whose validation part chooses settings, the epoch and the blend's weights."""
        fold = self._by_days(*self._cuts) if self.kind == "last_span" else self._by_shares()
        tested = self.testing if self._is_tested_apart else fold
        sizes = "{users:,} users, {items:,} items: {train:,} train, {valid:,} valid, {test:,} test"
        if self.tally is not silent:
            log.info(sizes.format(**fold.counts | {"test": tested.test.nnz}))
        return fold

    @cached_property
    def testing(self) -> Split:
        """The data as it stood when the test span began. Any other split is tested as it is."""
        return self._by_days(*self._cuts[1:] * 2) if self._is_tested_apart else self.choosing

    def earlier(self, spans: int) -> Split:
        """A fold whose validation part lies so many spans before that of `choosing`."""
        assert self.calendar is not None
        end = self._cuts[0] - spans * self.calendar.span
        return self._by_days(end, end + self.calendar.span, is_told=False)

    def rows_before(self, spans: int) -> int:
        """How many visits `earlier` would train on. 0 unless the split is by spans."""
        if self.calendar is None or self.kind != "last_span":
            return 0
        return int(np.count_nonzero(self.visits.days <= self._cuts[0] - spans * self.calendar.span))  # type: ignore[operator]

    @cached_property
    def saving(self) -> Split:
        """Every pair, for the model that is saved."""
        pairs, visits = (
            replace(x, parts=np.zeros_like(x.parts)) for x in (self.pairs, self.visits)
        )
        end = self.calendar.cut(0) if self.calendar else 0
        return Split.from_pairs(pairs, past=self._past(visits, self.hints, end))

    def forget_held_out(self) -> None:
        """Free the folds for choosing and testing. They are dealt out again if needed."""
        for name in ("choosing", "testing"):
            vars(self).pop(name, None)

    @cached_property
    def served(self) -> Folds:
        """The folds behind the saved model: a dated log's default ones, however it is tested."""
        source = self.source
        is_usual = self.kind == "last_span" or (self.protocol.split is None and self.calendar)
        if is_usual or source.times is None or source.is_preset or source.reading.rules < 3:
            return self
        usual = split(
            replace(source, parts=np.zeros_like(source.parts)), self.protocol.usual(), silent
        )
        return usual if usual.calendar else self

    @cached_property
    def size(self) -> tuple[int, int, int]:
        """The log's users, items and pairs."""
        return (joined(self.pairs, self.hints) if self.hints else self.pairs).counts()

    def reading(self) -> SettledReading:
        """What a saved model needs, to read later rows as its log was read."""
        rows, until = self.source, None
        if rows.are_days and rows.activity and rows.times is not None:
            # The last day of activity may have a few more rows.
            until = float(rows.times[rows.times < np.floor(rows.activity.last) + 1].max())
        more = {"until": until, "rebuys": self.protocol.rebuys}
        return SettledReading.unchecked(vars(self.rows.reading) | more)

    def described(self) -> dict[str, Any]:
        """How the data was split, for `result.json`."""
        facts: dict[str, Any] = {"kind": self.kind, "rebuys": self.protocol.rebuys}
        if not self.rows.is_preset:
            facts["repeats"] = round(1 - len(self.pairs) / len(self.visits), 4)
        if self.calendar:
            facts["span"] = self.calendar.span_text()
            if self.kind == "last_span":
                facts["test_from"] = self.calendar.moment_text(self._cuts[1] + 1)
        return facts

    def returning_users(self) -> int:
        """The fewest users that a held-out span could score."""
        parts = splitting.by_day(self._units, self._cuts)
        held = (part for part, share in zip((VALID, TEST), self._shares, strict=True) if share)
        counts = (splitting.returning_users(self._units, parts, part) for part in held)
        return min(counts, default=FEWEST_USERS)

    @property
    def _units(self) -> Pairs:
        """What a split deals out."""
        return self.visits if self.protocol.rebuys else self.pairs

    @property
    def _shares(self) -> tuple[float, float]:
        return self.protocol.shares(self.kind)

    @property
    def _is_tested_apart(self) -> bool:
        return self.kind == "last_span" and all(self._shares)

    @property
    def _cuts(self) -> tuple[int, int]:
        """The last days of training and of validation."""
        assert self.calendar is not None
        valid, test = (int(share > 0) for share in self._shares)
        return self.calendar.cut(valid + test), self.calendar.cut(test)

    def _by_days(self, *cuts: int, is_told: bool = True) -> Split:
        """Rows are cut before they are cleaned, so that a later return changes no earlier part."""
        rows = _without_many_undated(self.rows)
        rows = meaning.wanted(replace(rows, parts=splitting.by_day(rows, cuts)), silent)
        pairs = _distinct(rows, self.protocol, silent)
        visits, hints = rows.visits(), self.hints and _without_many_undated(self.hints)
        hints = hints and hints[splitting.by_day(hints, cuts) == TRAIN]
        past = self._past(visits[visits.parts == TRAIN], hints, cuts[0])
        past = past and replace(past, later=visits[visits.parts != TRAIN])
        pairs = rows.among(pairs) if self.protocol.rebuys else pairs
        is_tested = is_told and (cuts[0] == cuts[1] or not self.protocol.test_share)
        return self._finished(pairs, past, self.tally if is_tested else silent)

    def _by_shares(self) -> Split:
        pairs = replace(self._units, parts=self._assign(self._generators()[0]))
        rows = pairs[pairs.parts == TRAIN]
        is_apart = self.kind == "leave_last_out"
        end = 0
        hints = self.hints and self.hints[self.hints.parts == TRAIN]
        if self.calendar:
            if not self.protocol.rebuys:
                rows = splitting.before_held_out(self.visits, pairs, is_apart)
            end = self.calendar.cut(0) if is_apart else int(np.max(rows.days))  # type: ignore[arg-type]
        elif self._has_repeats and not self.protocol.rebuys:
            rows = self.visits[self.visits.are_in(rows)]
        if hints and hints.times is not None:
            hints = splitting.before_held_out(hints, pairs, is_apart)
        elif hints and (source := self.source).times is not None and source.kinds is not None:
            hints = source[(source.kinds != GOAL) & (source.parts == TRAIN)].among(hints)
            hints = splitting.before_their_goal(hints, source[source.kinds == GOAL], pairs)
            hints = replace(hints, times=None)
        fold = self._finished(pairs, self._past(rows, hints, end, is_apart), self.tally)
        return replace(fold, tests_after_valid=is_apart and self.rows.reading.rules > 2)

    def _assign(self, rng: np.random.Generator) -> np.ndarray:
        pairs, (valid, test) = self._units, self._shares
        if self.kind == "given":
            return pairs.parts if VALID in self.rows.parts else splitting.carve(pairs, rng, valid)
        if self.kind == "random":
            return splitting.per_user(pairs, rng, valid, test, self.protocol.train_share)
        if self.kind == "time":
            return splitting.by_time(pairs, valid, test)
        return getattr(splitting, self.kind)(pairs, rng, valid, test)

    def _finished(self, pairs: Pairs, past: Past | None, tally: Tally) -> Split:
        protocol, planted = self.protocol, None
        pairs = pairs.merged("parts") if protocol.rebuys else pairs
        if protocol.drop_cold_items:
            warm = np.isin(pairs.items, pairs.items[pairs.parts == TRAIN])
            pairs = narrowed(pairs, pairs[warm], "held out, of items that no one trains on", tally)
        if protocol.noise:
            pairs, planted = splitting.plant_noise(pairs, self._generators()[1], protocol.noise)
            tally(planted.sum(), "random pairs planted in train")
        fold = Split.from_pairs(pairs, planted, past)
        unscored = int(np.count_nonzero(pairs.parts)) - fold.valid.nnz - fold.test.nnz
        tally(unscored, "held out but not scored: their users have no training pair")
        return fold

    def _past(
        self, rows: Pairs, hints: Pairs | None, end: int, is_apart: bool = False
    ) -> Past | None:
        rebuys, guests, calendar = self.protocol.rebuys, self.rows.guests, self.calendar
        if guests and calendar:
            guests = (
                None
                if guests.times is None
                else guests._replace(times=calendar.steps(guests.times))
            )
        elif guests:
            guests = guests._replace(times=None)
        if calendar:
            return Past(rows, rebuys, end, calendar.span, is_apart, hints, guests)
        is_ordered = rows.times is not None and rows.reading.rules > 2
        if rebuys or hints or guests or is_ordered or self._has_repeats:
            return Past(rows, rebuys, hints=hints, guests=guests)
        return None

    @property
    def _has_repeats(self) -> bool:
        rows = self.rows
        return len(self.visits) > len(self.pairs) and rows.reading.rules > 2 and not rows.is_preset

    def _generators(self) -> list[np.random.Generator]:
        """For the split and for noise, so that noise leaves validation and test as they are."""
        return np.random.default_rng(self.protocol.split_seed).spawn(2)


def _calendar(rows: Pairs, span_days: float | str | None) -> Calendar | None:
    if rows.times is None or rows.activity is None or not span_days:
        return None
    if isinstance(span_days, str):
        lasting = turnover(rows.times, rows.items) if rows.are_days else np.inf
        # A day for news that lasts a day, and the usual span for goods that last ten.
        span_days = float(np.clip(np.round(lasting**1.5), 1, _USUAL_SPAN))
    return Calendar.of(rows.times, rows.activity, rows.are_days, span_days)


def _dated(rows: Pairs, calendar: Calendar | None) -> Pairs:
    """The rows with the calendar's steps, sorted. A row without a time gets the earliest."""
    if (times := rows.times) is not None:
        if np.isnan(times).any():
            earliest = np.nanmin(times) - _MOMENT * (rows.reading.rules > 2)
            rows = replace(rows, times=np.nan_to_num(times, nan=earliest))
        rows = replace(rows, days=calendar.steps(times) if calendar else None)
    # Every later merge then finds them in order.
    return rows.sorted(*[] if rows.days is None else [rows.days])


def _without_many_undated(rows: Pairs) -> Pairs:
    """They may come from a held-out span, and would then teach the blend and flatter the test."""
    if rows.reading.rules < 3 or rows.times is None or rows.activity is None:
        return rows
    is_dated = rows.times >= rows.activity.first
    return rows if is_dated.sum() > (1 - _FEW_UNDATED) * len(rows) else rows[is_dated]


def _distinct(rows: Pairs, protocol: Protocol, tally: Tally) -> Pairs:
    """Each pair once, if its user and its item have enough."""
    pairs = narrowed(rows, rows.merged(), "merged into an earlier row of the same pair", tally)
    core = pairs.core(protocol.min_user_items, protocol.min_item_users)
    return narrowed(pairs, core, "of users or items with too few pairs", tally)
