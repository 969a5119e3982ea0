"""The settings that say which interactions to use and how to split them."""

import logging
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from graphcf.data import splitting
from graphcf.data.pairs import TEST, TRAIN, VALID, Pairs
from graphcf.data.presets import PRESETS
from graphcf.data.read import read_log
from graphcf.data.split import Split
from graphcf.errors import UserError, suggest
from graphcf.settings import Configurable, Count, Share, Weight, Whole

log = logging.getLogger(__name__)

Column = str | int | None
_USUAL_SHARE, _CARVED_SHARE = 0.1, 0.02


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
    propensity: Column = None
    format: str = "auto"
    encoding: str | None = None
    date_order: Literal["dmy", "mdy"] | None = None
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

    def check(self) -> None:
        if self.preset is None:
            if self.path is None:
                raise UserError("Say which file to read: data.path=purchases.csv")
            return
        if self.preset not in PRESETS:
            raise UserError(f"There is no preset '{self.preset}'.{suggest(self.preset, PRESETS)}")
        for name in ("valid_path", "test_path", "user", "item", "rating", "time", "propensity"):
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
            pairs = _account(pairs, pairs[pairs.ratings >= self.min_rating], "rated too low")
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
        names = "user", "item", "rating", "time", "propensity", "format", "encoding", "date_order"
        options = needs | {name: getattr(self, name) for name in names}
        sources = {TRAIN: self.path, VALID: self.valid_path, TEST: self.test_path}
        logs = {part: read_log(s, **options) for part, s in sources.items() if s is not None}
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
                where = f" (first: {dropped.first})" if dropped.first else ""
                log.info("%12s dropped: %s%s", f"{dropped.rows:,}", dropped.reason, where)
        return Pairs.from_logs(logs)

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
