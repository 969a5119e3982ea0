"""The settings that say which interactions to use and how to split them."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
from pydantic import StrictBool

from graphcf.data import meaning, splitting
from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs
from graphcf.data.presets import PRESETS
from graphcf.data.read import read_log
from graphcf.data.split import Split
from graphcf.errors import UserError, suggest
from graphcf.settings import Configurable, Count, Share, Weight, Whole

log = logging.getLogger(__name__)

Column = str | int | None
_USUAL_SHARE, _CARVED_SHARE = 0.1, 0.02
_COLUMNS = "user", "item", "rating", "time", "quantity", "propensity"
_READING = *_COLUMNS, "time_of_day", "format", "encoding", "date_order", "exact_ids", "mixed_files"


class Dataset(Configurable):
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
    min_rating: float | None = None
    min_user_items: Count = 1
    min_item_users: Count = 1
    split: Literal["random", "leave_last_out", "time", "inverse_popularity", "given"] | None = None
    valid_share: Share | None = None
    test_share: Share = _USUAL_SHARE
    train_share: Share | None = None
    drop_cold_items: bool = False
    noise: Weight = 0.0
    split_seed: Whole = 0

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

    @cached_property
    def pairs(self) -> Pairs:
        """Every distinct pair that passes the filters."""
        pairs = self._read()
        if self.min_rating is not None:
            if pairs.ratings is None:
                raise UserError(f"data.min_rating needs ratings, and {self.preset} has none.")
            pairs = _account(pairs, pairs.liked(pairs.ratings >= self.min_rating), "rated too low")
        pairs = _account(pairs, pairs.merged(), "merged into an earlier row of the same pair")
        core = pairs.core(self.min_user_items, self.min_item_users)
        return _account(pairs, core, "of users or items with too few pairs")

    @cached_property
    def parts(self) -> Split:
        """The split that models are trained and scored on."""
        # Separate streams, so that noise leaves validation and test as they are.
        split_rng, noise_rng = np.random.default_rng(self.split_seed).spawn(2)
        pairs, planted = replace(self.pairs, parts=self._assign(split_rng)), None
        if self.drop_cold_items:
            warm = np.isin(pairs.items, pairs.items[pairs.parts == TRAIN])
            pairs = _account(pairs, pairs[warm], "held out, of items that no one trains on")
        if self.noise:
            pairs, planted = splitting.plant_noise(pairs, noise_rng, self.noise)
            log.info("%12s random pairs planted in train", f"{planted.sum():,}")
        split = Split.from_pairs(pairs, planted)
        if unscored := len(pairs) - split.train.nnz - split.valid.nnz - split.test.nnz:
            log.info(
                "%12s held out but not scored: their users have no training pair", f"{unscored:,}"
            )
        sizes = "{users:,} users, {items:,} items: {train:,} train, {valid:,} valid, {test:,} test"
        log.info(sizes.format(**split.counts))
        return split

    def with_everything_in_train(self) -> Self:
        """A copy that holds nothing out, without reading again."""
        copy: Self = replace(self)
        copy.pairs = replace(self.pairs, parts=np.full_like(self.pairs.parts, TRAIN))
        copy.lowest_like = self.lowest_like
        copy.parts = Split.from_pairs(copy.pairs)
        return copy

    def _read(self) -> Pairs:
        needs: dict[str, Any] = {
            "need_rating": self.min_rating is not None,
            "need_time": self.split in ("leave_last_out", "time"),
        }
        if self.preset is not None:
            pairs = PRESETS[self.preset].load(self.path and Path(self.path), **needs)
            if needs["need_time"] and pairs.times is None:
                raise UserError(f"data.split={self.split} needs times, and {self.preset} has none.")
            name = "demo, a synthetic shop" if self.preset == "demo" else self.preset
            log.info("%12s rows of %s", f"{len(pairs):,}", name)
            return pairs
        options = needs | {name: getattr(self, name) for name in _READING}
        sources = {TRAIN: self.path, VALID: self.valid_path, TEST: self.test_path}
        logs = {
            part: read_log(source, with_values=not self.keep_all, **options)
            for part, source in sources.items()
            if source is not None
        }
        for each in logs.values():
            if (
                each.propensities is not None
                and not ((each.propensities > 0) & (each.propensities <= 1)).all()
            ):
                raise UserError(f"Propensities ({self.propensity}) must be above 0 and at most 1.")
            for note in each.notes:
                log.info(note)
            rows = len(each.users) + sum(dropped.rows for dropped in each.dropped)
            log.info("%12s rows read", f"{rows:,}")
            for dropped in each.dropped:
                who = ", as for guests" * (dropped.reason == "no user id")
                where = f" (first: {dropped.first})" if dropped.first else ""
                log.info("%12s dropped: %s%s%s", f"{dropped.rows:,}", dropped.reason, who, where)
        pairs = Pairs.from_logs(logs)
        if not self.keep_all and self.min_rating is None and pairs.ratings is not None:
            self.lowest_like = meaning.lowest_like(pairs.ratings, logs[TRAIN].rating_column)
        return self._wanted(pairs)

    def _wanted(self, pairs: Pairs) -> Pairs:
        """Leave out dislikes and returns, and say so if a named column changes nothing."""
        disliked = [] if self.lowest_like is None else meaning.dislikes(pairs, self.lowest_like)
        returned = meaning.returns(pairs)
        effects = {
            "rating": disliked or self.min_rating is not None,
            "quantity": returned,
            "time": pairs.times is not None,
        }
        for name, has_effect in effects.items():
            if getattr(self, name) is not None and not has_effect:
                why = "the split does not go by time" if name == "time" else "it rules out no row"
                log.warning("data.%s=%s has no effect: %s.", name, getattr(self, name), why)
        kept = np.ones(len(pairs), bool)
        for unwanted in returned + disliked:
            if count := np.count_nonzero(kept & unwanted.rows):
                log.info("%12s seen but not trained on: %s", f"{count:,}", unwanted.reason)
            kept &= ~unwanted.rows
        if not kept[pairs.parts == TRAIN].any():
            raise UserError(
                "No training row is left: each is a dislike, a return or a cancelled order. "
                "If every row is a sign of interest, set data.keep_all=true."
            )
        return pairs if kept.all() else pairs.liked(kept)

    def reading(self) -> dict[str, Any]:
        """What a saved model needs, to read later rows and lists as its log was read."""
        names = "user", "item", "rating", "quantity", "encoding", "exact_ids", "keep_all"
        settings = {name: getattr(self, name) for name in (*names, "min_rating", "lowest_like")}
        return {k: v for k, v in settings.items() if v is not None and v is not False}

    def _assign(self, rng: np.random.Generator) -> np.ndarray:
        pairs, test = self.pairs, self.test_share
        is_given = self.test_path is not None or self.valid_path is not None or pairs.parts.any()
        kind = self.split or ("given" if is_given else "random")
        usual = _CARVED_SHARE if kind == "given" else _USUAL_SHARE
        valid = usual if self.valid_share is None else self.valid_share
        if kind == "given" and not is_given:
            raise UserError("data.split=given needs data.test_path or data.valid_path.")
        if self.train_share is not None and (kind != "random" or not valid + test):
            raise UserError("data.train_share needs data.split=random and a part to hold out.")
        if kind == "given":
            return (
                pairs.parts if self.valid_path is not None else splitting.carve(pairs, rng, valid)
            )
        if valid + test >= 1:
            raise UserError("data.valid_share and data.test_share leave nothing to train on.")
        if kind == "random":
            return splitting.per_user(pairs, rng, valid, test, self.train_share)
        if kind == "time":
            return splitting.by_time(pairs, valid, test)
        return getattr(splitting, kind)(pairs, rng, valid, test)


def _account(before: Pairs, after: Pairs, reason: str) -> Pairs:
    if not (after.parts == TRAIN).any():
        raise UserError(f"No training row is left once those {reason} are dropped. Filter less.")
    if len(after) < len(before):
        log.info("%12s %s", f"{len(before) - len(after):,}", reason)
    return after
