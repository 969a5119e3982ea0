"""The settings that say how to split a source's interactions."""

import logging
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from graphcf.data import splitting
from graphcf.data.calendar import Calendar, in_days
from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs
from graphcf.data.source import Source, Tally, narrowed, tally
from graphcf.data.split import Past, Split
from graphcf.errors import UserError
from graphcf.settings import Positive, Share, Weight, Whole

log = logging.getLogger(__name__)

Kind = Literal["random", "last_span", "leave_last_out", "time", "inverse_popularity", "given"]
_USUAL_SHARE, _CARVED_SHARE = 0.1, 0.02
FEWEST_USERS = 30  # in a span, for its scores and the blend's weights to mean something


def _silent(rows: int, reason: str) -> None:
    """For a second pass over rows that are accounted for already."""


class Dataset(Source):
    """docs/evaluation.md says how each split works."""

    split: Kind | None = None
    span_days: Positive | None = 30.0
    valid_share: Share | None = None
    test_share: Share = _USUAL_SHARE
    train_share: Share | None = None
    drop_cold_items: bool = False
    noise: Weight = 0.0
    split_seed: Whole = 0

    def use_of_times(self) -> Literal["needed", "optional", "none"]:
        if self.split is not None:
            return "needed" if self.split in ("last_span", "leave_last_out", "time") else "none"
        is_open = self.preset is None and self.valid_path is None and self.test_path is None
        # A share of one's own asks for a split that has shares.
        is_open &= {self.valid_share, self.test_share} <= {None, 0, _USUAL_SHARE}
        return "optional" if is_open and self.span_days and self.train_share is None else "none"

    @cached_property
    def pairs(self) -> Pairs:
        """Every distinct pair that passes the filters."""
        return self.distinct(self._wanted_rows, tally)

    @cached_property
    def kind(self) -> Kind:
        """The split that was asked for, or else the one that suits the data."""
        if self.split is not None:
            return self.split
        if self._is_given:
            return "given"
        if self.calendar is None:
            return "random"
        parts = splitting.by_day(self._units, self._cuts)
        held = [part for part, share in zip((VALID, TEST), self._shares, strict=True) if share]
        counts = [splitting.returning_users(self._units, parts, part) for part in held]
        if min(counts, default=FEWEST_USERS) >= FEWEST_USERS:
            return "last_span"
        log.warning(
            "Only %d earlier users come back within a held-out span (%s), and scores need %d. "
            "Each user's last item is held out instead.",
            *(min(counts), self.calendar.span_text(), FEWEST_USERS),
        )
        return "leave_last_out"

    @cached_property
    def parts(self) -> Split:
        """The split that models are trained on, and that settings and epochs are chosen on."""
        len(self.pairs)  # This prints the account of the whole log, whatever the split.
        self._check_split()
        split = self._by_days(self._cuts) if self.kind == "last_span" else self._by_shares()
        sizes = "{users:,} users, {items:,} items: {train:,} train, {valid:,} valid, {test:,} test"
        log.info(sizes.format(**split.counts | {"test": (self._before_test or split).test.nnz}))
        return split

    def with_validation_in_train(self) -> Self:
        """The data as it stood when the test span began. Any other split is tested as it is."""
        return self if self._before_test is None else self._with_parts(self._before_test)

    def with_everything_in_train(self) -> Self:
        pairs, rows = (replace(x, parts=np.zeros_like(x.parts)) for x in (self.pairs, self._visits))
        end = self.calendar.last if self.calendar else 0
        return self._with_parts(Split.from_pairs(pairs, past=self._past(rows, end)))

    def reading(self) -> dict[str, Any]:
        return super().reading() | self._dates

    @cached_property
    def _dates(self) -> dict[str, Any]:
        """How to read later rows' dates, and the log's last moment in days since 1970."""
        calendar, rows = self._dated
        if not (calendar and calendar.dates and rows.times is not None):
            return {}
        days: Any = in_days(rows.times)
        until = days[days < (calendar.last + 1) * calendar.length].max()
        names = "time", "time_of_day", "date_order"
        return {"until": float(until), "times": {name: getattr(self, name) for name in names}}

    def described(self) -> dict[str, Any]:
        """How the data was split, for `result.json`."""
        facts: dict[str, Any] = {"kind": self.kind, "rebuys": self.rebuys}
        if self.preset is None:
            facts["repeats"] = round(1 - len(self.pairs) / len(self._visits), 4)
        if self.calendar:
            facts["span"] = self.calendar.span_text()
            if self.kind == "last_span":
                facts["test_from"] = self.calendar.moment_text(self._cuts[1] + 1)
        return facts

    @property
    def calendar(self) -> Calendar | None:
        return self._dated[0]

    @cached_property
    def _dated(self) -> tuple[Calendar | None, Pairs]:
        rows = self.rows
        found = (
            self.span_days and rows.times is not None and Calendar.of(rows.times, self.span_days)
        )
        if not found or rows.times is None:
            return None, rows
        times = np.nan_to_num(rows.times, nan=np.nanmin(rows.times))
        return found[0], replace(rows, times=times, days=found[1])

    @cached_property
    def _wanted_rows(self) -> Pairs:
        return self.wanted(self._dated[1], tally)

    @cached_property
    def _visits(self) -> Pairs:
        rows = self._wanted_rows
        is_plain = rows.days is None and not self.rebuys  # Only their number is read then.
        rows = rows.among(self.pairs) if self.min_user_items * self.min_item_users > 1 else rows
        return rows if is_plain else rows.visits()

    @property
    def _units(self) -> Pairs:
        """What a split deals out."""
        return self._visits if self.rebuys else self.pairs

    @property
    def _is_given(self) -> bool:
        return (
            self.test_path is not None or self.valid_path is not None or bool(self.rows.parts.any())
        )

    @property
    def _shares(self) -> tuple[float, float]:
        usual = _CARVED_SHARE if self._is_given and self.split in (None, "given") else _USUAL_SHARE
        return usual if self.valid_share is None else self.valid_share, self.test_share

    @property
    def _cuts(self) -> tuple[int, int]:
        """The last days of training and of validation."""
        assert self.calendar is not None
        valid, test = (int(share > 0) for share in self._shares)
        return self.calendar.cut(valid + test), self.calendar.cut(test)

    @cached_property
    def _before_test(self) -> Split | None:
        if self.kind != "last_span" or not all(self._shares):
            return None
        return self._by_days((self._cuts[1],) * 2)

    def _check_split(self) -> None:
        if self.kind == "given" and not self._is_given:
            raise UserError("data.split=given needs data.test_path or data.valid_path.")
        if self.train_share is not None and (self.kind != "random" or not sum(self._shares)):
            raise UserError("data.train_share needs data.split=random and a part to hold out.")
        if self.kind != "given" and sum(self._shares) >= 1:
            raise UserError("data.valid_share and data.test_share leave nothing to train on.")
        if self.kind == "last_span" and self.calendar is None:
            raise UserError("data.split=last_span needs data.span_days, and times that differ.")

    def _by_days(self, cuts: tuple[int, int]) -> Split:
        """Rows are cut before they are cleaned, so that a later return changes no earlier part."""
        rows = self._dated[1]
        rows = self.wanted(replace(rows, parts=splitting.by_day(rows, cuts)), _silent)
        pairs = self.distinct(rows, _silent)
        past = self._past(rows[rows.parts == TRAIN].visits(), cuts[0])
        pairs = rows.among(pairs) if self.rebuys else pairs
        is_tested = cuts[0] == cuts[1] or not self.test_share
        return self._finished(pairs, past, tally if is_tested else _silent)

    def _by_shares(self) -> Split:
        pairs = replace(self._units, parts=self._assign(self._generators()[0]))
        rows, is_apart, end = pairs[pairs.parts == TRAIN], self.kind == "leave_last_out", 0
        if self.calendar and rows.days is not None:
            rows = rows if self.rebuys else splitting.before_held_out(self._visits, pairs, is_apart)
            end = self.calendar.last if is_apart else int(np.max(rows.days))  # type: ignore[arg-type]
        return self._finished(pairs, self._past(rows, end, is_apart), tally)

    def _assign(self, rng: np.random.Generator) -> np.ndarray:
        pairs, (valid, test) = self._units, self._shares
        if self.kind == "given":
            return splitting.carve(pairs, rng, valid) if self.valid_path is None else pairs.parts
        if self.kind == "random":
            return splitting.per_user(pairs, rng, valid, test, self.train_share)
        if self.kind == "time":
            return splitting.by_time(pairs, valid, test)
        return getattr(splitting, self.kind)(pairs, rng, valid, test)

    def _finished(self, pairs: Pairs, past: Past | None, tally: Tally) -> Split:
        pairs, planted = pairs.merged(pairs.parts) if self.rebuys else pairs, None
        if self.drop_cold_items:
            warm = np.isin(pairs.items, pairs.items[pairs.parts == TRAIN])
            pairs = narrowed(pairs, pairs[warm], "held out, of items that no one trains on", tally)
        if self.noise:
            pairs, planted = splitting.plant_noise(pairs, self._generators()[1], self.noise)
            tally(planted.sum(), "random pairs planted in train")
        split = Split.from_pairs(pairs, planted, past)
        unscored = len(pairs) - split.train.nnz - split.valid.nnz - split.test.nnz
        tally(unscored, "held out but not scored: their users have no training pair")
        return split

    def _past(self, rows: Pairs, end: int, each_user_apart: bool = False) -> Past | None:
        if self.calendar is None:
            return Past(rows, rebuys=True) if self.rebuys else None
        return Past(rows, self.rebuys, end, self.calendar.span, each_user_apart)

    def _generators(self) -> list[np.random.Generator]:
        """For the split and for noise, so that noise leaves validation and test as they are."""
        return np.random.default_rng(self.split_seed).spawn(2)

    def _with_parts(self, parts: Split) -> Self:
        copy: Self = replace(self)
        copy.parts, copy.pairs, copy.lowest_like = parts, self.pairs, self.lowest_like
        copy._dates = self._dates
        return copy
