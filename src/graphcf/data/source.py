"""The settings that say which interactions to use: where they are, and which rows count."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
from pydantic import StrictBool

from graphcf.data import meaning
from graphcf.data.calendar import in_days
from graphcf.data.log import Log
from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs
from graphcf.data.presets import PRESETS
from graphcf.data.read import read_log
from graphcf.data.read.columns import Column
from graphcf.errors import UserError, suggest
from graphcf.settings import Configurable, Count

log = logging.getLogger(__name__)

Tally = Callable[[int, str], None]
_COLUMNS = "user", "item", "rating", "time", "quantity", "propensity"
_READING = *_COLUMNS, "time_of_day", "format", "encoding", "date_order", "exact_ids", "mixed_files"
_SURELY_A_TIME = re.compile("stamp|date", re.IGNORECASE)  # "time" alone may be a duration.


def tally(rows: int, reason: str) -> None:
    """A line of the account that a run prints."""
    if rows:
        log.info("%12s %s", f"{rows:,}", reason)


class Source(Configurable):
    """A preset, or one's own files, frames or matrices. docs/configuration.md has the settings."""

    section = "data."

    preset: str | None = None
    path: Any = None
    valid_path: Any = None
    test_path: Any = None
    user: Column = None
    item: Column = None
    rating: Column = None
    time: Column = None
    time_of_day: StrictBool | Column = None
    quantity: Column = None
    propensity: Column = None
    format: str = "auto"
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    exact_ids: bool = False
    mixed_files: bool = False
    keep_all: bool = False
    rebuys: bool = False
    min_rating: float | None = None
    min_user_items: Count = 1
    min_item_users: Count = 1

    lowest_like = cast(float | None, None)  # no setting: it is found from the ratings

    def check(self) -> None:
        if self.preset is None:
            if self.path is None:
                raise UserError("Say which file to read: data.path=purchases.csv")
            return
        if self.preset not in PRESETS:
            raise UserError(f"There is no preset '{self.preset}'.{suggest(self.preset, PRESETS)}")
        for name in ("valid_path", "test_path", *_COLUMNS):
            if getattr(self, name) is not None:
                raise UserError(f"data.{name} is for your own files: add data=file.")
        floor = PRESETS[self.preset].min_rating
        if floor is not None and self.min_rating is not None and self.min_rating < floor:
            raise UserError(f"{self.preset} keeps only ratings of {floor} or more.")

    def use_of_times(self) -> Literal["needed", "optional", "none"]:
        return "none"

    def reading(self) -> dict[str, Any]:
        """What a saved model needs, to read later rows and lists as its log was read."""
        names = "user", "item", "rating", "quantity", "encoding", "exact_ids", "keep_all", "rebuys"
        settings = {name: getattr(self, name) for name in (*names, "min_rating", "lowest_like")}
        return {k: v for k, v in settings.items() if v is not None and v is not False}

    @cached_property
    def rows(self) -> Pairs:
        """Every row that was read, repeats included."""
        times = self.use_of_times()
        needs: dict[str, Any] = {
            "need_rating": self.min_rating is not None,
            "need_time": times == "needed",
        }
        if self.preset is not None:
            return self._read_preset(self.preset, needs)
        options = needs | {name: getattr(self, name) for name in _READING}
        options |= {"with_values": not self.keep_all, "with_time": times == "optional"}
        sources = {TRAIN: self.path, VALID: self.valid_path, TEST: self.test_path}
        logs = {
            part: read_log(source, **options)
            for part, source in sources.items()
            if source is not None
        }
        for each in logs.values():
            self._account_for(each)
        rows = Pairs.from_logs(logs)
        if times == "optional" and not self._has_usable_times(logs[TRAIN]):
            rows = replace(rows, times=None)
        if not self.keep_all and self.min_rating is None and rows.ratings is not None:
            self.lowest_like = meaning.lowest_like(rows.ratings, logs[TRAIN].rating_column)
        self._name_idle_columns(rows)
        return rows

    def wanted(self, rows: Pairs, tally: Tally) -> Pairs:
        """The rows that are a sign of interest."""
        if self.preset is None:
            is_unwanted, counts = meaning.unwanted(rows, self.lowest_like)
            for reason, count in counts.items():
                tally(count, f"seen but not trained on: {reason}")
            if is_unwanted[rows.parts == TRAIN].all():
                raise UserError(
                    "No training row is left: each is a dislike, a return or a cancelled order. "
                    "If every row is a sign of interest, set data.keep_all=true."
                )
            rows = rows.liked(~is_unwanted) if counts else rows
        if self.min_rating is None:
            return rows
        if rows.ratings is None:
            raise UserError(f"data.min_rating needs ratings, and {self.preset} has none.")
        return narrowed(rows, rows.liked(rows.ratings >= self.min_rating), "rated too low", tally)

    def distinct(self, rows: Pairs, tally: Tally) -> Pairs:
        """Each pair once, if its user and its item have enough."""
        pairs = narrowed(rows, rows.merged(), "merged into an earlier row of the same pair", tally)
        core = pairs.core(self.min_user_items, self.min_item_users)
        return narrowed(pairs, core, "of users or items with too few pairs", tally)

    def _read_preset(self, name: str, needs: dict[str, Any]) -> Pairs:
        rows = PRESETS[name].load(self.path and Path(self.path), **needs)
        if needs["need_time"] and rows.times is None:
            raise UserError(f"This data.split needs times, and {name} has none.")
        tally(len(rows), f"rows of {'demo, a synthetic shop' if name == 'demo' else name}")
        return rows if needs["need_time"] else replace(rows, times=None)

    def _account_for(self, read: Log) -> None:
        chances = read.propensities
        if chances is not None and not ((chances > 0) & (chances <= 1)).all():
            raise UserError(f"Propensities ({self.propensity}) must be above 0 and at most 1.")
        for note in read.notes:
            log.info(note)
        tally(len(read.users) + sum(dropped.rows for dropped in read.dropped), "rows read")
        for dropped in read.dropped:
            who = ", as for guests" * (dropped.reason == "no user id")
            where = f" (first: {dropped.first})" if dropped.first else ""
            tally(dropped.rows, f"dropped: {dropped.reason}{who}{where}")

    def _has_usable_times(self, read: Log) -> bool:
        """Whether a column that no split asked for does hold times."""
        if read.times is None:
            return False
        missing = int(np.count_nonzero(~np.isfinite(read.times)))
        is_named = self.time is not None or _SURELY_A_TIME.search(read.time_column or "")
        if 2 * missing > len(read.times) or not (is_named or in_days(read.times) is not None):
            log.warning("The time column is not used: most of its values are no dates.")
            return False
        tally(missing, "with no readable time, which count as the oldest")
        return True

    def _name_idle_columns(self, rows: Pairs) -> None:
        idle = {
            "rating": lambda: (
                self.min_rating is None
                and (self.lowest_like is None or not meaning.dislikes(rows, self.lowest_like))
            ),
            "quantity": lambda: not meaning.returns(rows),
            "time": lambda: self.use_of_times() == "none",
        }
        for name, is_idle in idle.items():
            if getattr(self, name) is not None and is_idle():
                why = "the split does not go by time" if name == "time" else "it rules out no row"
                log.warning("data.%s=%s has no effect: %s.", name, getattr(self, name), why)


def narrowed(before: Pairs, after: Pairs, reason: str, tally: Tally) -> Pairs:
    if not (after.parts == TRAIN).any():
        raise UserError(f"No training row is left once those {reason} are dropped. Filter less.")
    tally(len(before) - len(after), reason)
    return after
