"""`read(source, reading)`: from a preset, or one's own files or frames, to every row as `Pairs`."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
lazy from pyarrow import default_memory_pool

from graphcf.data import events, meaning
from graphcf.data.account import tally
from graphcf.data.catalogue import Catalogue
from graphcf.data.dating import dated
from graphcf.data.ids import Vocabulary
from graphcf.data.items import Items
from graphcf.data.log import GOAL, Log
from graphcf.data.pairs import TEST, TRAIN, VALID, Guests, Pairs
from graphcf.data.presets import PRESETS
from graphcf.data.read import read_log
from graphcf.data.reading import COLUMNS, Reading, SettledReading
from graphcf.errors import UserError, suggest
from graphcf.settings import Configurable

log = logging.getLogger(__name__)

_BUSY_SHARE, _BUSY_TIMES = 0.1, 5  # of all rows; of the next busiest user's
_MOMENT = 1e-5  # days: less than a second


class Source(Configurable):
    """Where the rows are. A path may also be a frame or a matrix."""

    section = "data."

    preset: str | None = None
    path: Any = None
    valid_path: Any = None
    test_path: Any = None
    items: Any = None
    text_model: str | None = None

    def check(self) -> None:
        if self.preset is None and self.path is None:
            raise UserError("Say which file to read: data.path=purchases.csv")
        if self.text_model and self.items is None:
            raise UserError("data.text_model needs a catalogue: data.items=products.csv")
        if self.preset is not None and self.preset not in PRESETS:
            raise UserError(f"There is no preset '{self.preset}'.{suggest(self.preset, PRESETS)}")


def read(source: Source, reading: Reading, need_times: bool = False) -> Pairs:
    """Every row, repeats included. With `need_times`, a source that has none is refused."""
    rows = _read_rows(source, reading, need_times and not reading.ordered)
    if source.items is None:
        return rows
    catalogue = Catalogue.read(source.items, reading.encoding, reading.exact_ids)
    return replace(rows, described=Items(catalogue, rows.item_ids, source.text_model))


def _read_rows(source: Source, reading: Reading, need_times: bool) -> Pairs:
    needs: dict[str, Any] = {"need_rating": reading.min_rating is not None, "need_time": need_times}
    if source.preset is not None:
        return _read_preset(source, reading, needs)
    paths = {TRAIN: source.path, VALID: source.valid_path, TEST: source.test_path}
    logs = {
        part: read_log(path, **reading.options() | needs)
        for part, path in paths.items()
        if path is not None
    }
    default_memory_pool().release_unused()  # Arrow would keep what the file's text took.
    for each in logs.values():
        _account_for(each, reading)
    first = logs[TRAIN]
    found = {"date_order": first.date_order, "kinds": events.roles(first, reading, tally)}
    settled = SettledReading.unchecked(vars(reading) | found)
    rows = Pairs.from_logs({part: events.with_kinds(each, settled) for part, each in logs.items()})
    if rows.kinds is not None and rows.propensities is not None:
        raise UserError("data.propensity needs rows of one kind. Set data.event=false.")
    if not reading.keep_all and reading.min_rating is None and rows.ratings is not None:
        settled.lowest_like = meaning.lowest_like(rows.ratings, first.rating_column, reading.rules)
    _name_idle_columns(rows, settled)
    _name_busy_user(rows)
    guests = _baskets(events.with_kinds(first.guests, settled), rows) if first.guests else None
    return _in_order(dated(replace(rows, reading=settled, guests=guests), first, need_times))


def _baskets(guests: Log, rows: Pairs) -> Guests | None:
    """Guests' purchases of the items that users have too."""
    items = Vocabulary(rows.item_ids).rows(guests.item_ids)[guests.items]
    is_kept = items >= 0
    is_kept &= True if guests.quantities is None else ~(guests.quantities <= 0)
    is_kept &= True if guests.kinds is None else guests.kinds == GOAL
    if not is_kept.any():
        return None
    tally(int(is_kept.sum()), "of the guests' rows show what is bought together")
    times = guests.times if guests.times is None else guests.times[is_kept]
    return Guests(guests.users[is_kept], items[is_kept], times)


def _in_order(rows: Pairs) -> Pairs:
    """With `data.ordered`, a row's place is its time, or breaks the ties among its dates."""
    if not rows.reading.ordered:
        return rows
    places = np.arange(len(rows), dtype=float)
    return replace(
        rows, times=places if rows.times is None else rows.times + _MOMENT * places / len(rows)
    )


def _read_preset(source: Source, reading: Reading, needs: dict[str, Any]) -> Pairs:
    """A preset keeps its published protocol, so its times count only if a split needs them."""
    name, given = str(source.preset), vars(source) | vars(reading)
    for key in ("valid_path", "test_path", *COLUMNS):
        if given[key] is not None and given[key] is not False:
            raise UserError(f"data.{key} is for your own files: add data=file.")
    floor = PRESETS[name].min_rating
    if floor is not None and reading.min_rating is not None and reading.min_rating < floor:
        raise UserError(f"{name} keeps only ratings of {floor} or more.")
    rows = PRESETS[name].load(source.path and Path(source.path), **needs)
    if needs["need_time"] and rows.times is None:
        raise UserError(f"This data.split needs times, and {name} has none.")
    if needs["need_rating"] and rows.ratings is None:
        raise UserError(f"data.min_rating needs ratings, and {name} has none.")
    tally(len(rows), f"rows of {'demo, a synthetic shop' if name == 'demo' else name}")
    times, settled = rows.times if needs["need_time"] else None, vars(reading)
    rows = replace(rows, times=times, reading=SettledReading.unchecked(settled), is_preset=True)
    return _in_order(dated(rows, None, is_needed=True))


def _account_for(read: Log, reading: Reading) -> None:
    chances = read.propensities
    if chances is not None and not ((chances > 0) & (chances <= 1)).all():
        raise UserError(f"Propensities ({reading.propensity}) must be above 0 and at most 1.")
    for note in read.notes:
        log.info(note)
    tally(len(read.users) + sum(dropped.rows for dropped in read.dropped), "rows read")
    for dropped in read.dropped:
        who = ", as for guests" * (dropped.reason == "no user id")
        where = f" (first: {dropped.first})" if dropped.first else ""
        tally(dropped.rows, f"dropped: {dropped.reason}{who}{where}")


def _name_idle_columns(rows: Pairs, reading: SettledReading) -> None:
    note, lowest = "data.%s=%s has no effect: it rules out no row.", reading.lowest_like
    is_used = reading.rating is None or reading.min_rating is not None
    if not (is_used or (lowest is not None and meaning.dislikes(rows, lowest))):
        log.warning(note, "rating", reading.rating)
    if reading.quantity is not None and not meaning.returns(rows):
        log.warning(note, "quantity", reading.quantity)


def _name_busy_user(rows: Pairs) -> None:
    sizes = np.bincount(rows.users, minlength=2)
    next_most, most = np.partition(sizes, -2)[-2:]
    if most >= max(_BUSY_SHARE * len(rows), _BUSY_TIMES * max(next_most, 10)):
        user = rows.user_ids[sizes.argmax()]
        tally(int(most), f"from the one user '{user}', who counts no more than any other")
