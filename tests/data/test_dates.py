from datetime import date

import numpy as np
import pytest
from helpers import seasonal_log, write_csv, write_dated
from hypothesis import given
from hypothesis import strategies as st

from graphcf import UserError
from graphcf.data.activity import Activity
from graphcf.data.calendar import Calendar
from graphcf.training import DataModule

ROWS = seasonal_log()
HEADER = "user", "item", "date", "quantity"


def cells(split, part):
    users, items = getattr(split, part).nonzero()
    return {(split.user_ids[u], split.item_ids[i]) for u, i in zip(users, items, strict=True)}


def between(first, last):
    return {(user, item) for user, item, day in ROWS if first <= day <= last}


def visits(split):
    """User, item and age in days."""
    users, items = (side[split.visits.edges] for side in split.train.nonzero())
    found = zip(users, items, (30 * split.visits.ages).round(), strict=True)
    return {(split.user_ids[u], split.item_ids[i], age) for u, i, age in found}


def test_a_dated_log_is_cut_at_its_last_two_spans():
    data = DataModule(path=write_dated("log.csv", ROWS))
    assert cells(data.fold, "train") == between(0, 139)
    assert cells(data.fold, "valid") == between(140, 169) - between(0, 139)
    assert visits(data.fold) == {(u, i, 139 - day) for u, i, day in ROWS if day <= 139}
    tested = data.folds.testing
    assert cells(tested, "train") == between(0, 169) and not tested.valid.nnz
    assert cells(tested, "test") == between(170, 199) - between(0, 169)
    assert visits(data.folds.saving) == {(u, i, 199 - d) for u, i, d in ROWS}
    assert data.folds.described()["test_from"] == "2024-06-19"


def unix(day):
    return (day - date(1970, 1, 1)).days * 86_400 + 3600


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: f"{day:%d.%m.%Y} 17:30",
        lambda day: f"{day:%Y%m%d}",
        lambda day: f"{day:%Y%m%d}1730",
        lambda day: f"{day:%Y%m%d}173059",
        lambda day: (day - date(1899, 12, 30)).days + 0.5,
        unix,
        lambda day: 1000 * unix(day),
        lambda day: 10**9 * unix(day),
    ],
)
def test_every_spelling_of_a_date_gives_the_same_spans(spell):
    clean = DataModule(path=write_dated("clean.csv", ROWS))
    other = DataModule(path=write_dated("other.csv", ROWS[::-1], spell))
    assert other.fold.fingerprints == clean.fold.fingerprints
    assert other.folds.described() == clean.folds.described()


def test_a_stray_year_or_a_blank_date_moves_no_cut_and_loses_no_row():
    path = write_dated("log.csv", ROWS)
    with path.open("a") as stream:
        stream.write("u0,future,2204-01-01\nu0,undated,\n")
    data = DataModule(path=path)
    assert data.folds.described()["test_from"] == "2024-06-19"
    assert ("u0", "undated") in cells(data.fold, "train")
    assert ("u0", "future") in cells(data.fold, "train")


@pytest.mark.parametrize(
    ("column", "settings", "kind"),
    [
        ("time", {}, "random"),  # It may be minutes watched.
        ("time", {"time": "time"}, "last_span"),
        ("timestamp", {}, "last_span"),
        ("timestamp", {"span_days": None}, "random"),
        ("timestamp", {"test_share": 0.3}, "random"),
    ],
)
def test_plain_numbers_are_times_only_under_a_clear_name(column, settings, kind):
    assert (
        DataModule(path=write_csv("log.csv", ROWS, ("user", "item", column)), **settings).folds.kind
        == kind
    )


def test_a_later_return_cancels_an_order_only_from_then_on():
    rows = [(*row, 1) for row in ROWS] + [("u0", "lamp", 10, 2), ("u0", "lamp", 190, -2)]
    data = DataModule(path=write_dated("log.csv", rows, header=HEADER))
    assert ("u0", "lamp") in cells(data.folds.testing, "train")
    assert ("u0", "lamp") not in cells(data.folds.saving, "train")


def test_newcomers_are_counted():
    rows = [*ROWS, ("late", "i1", 199), ("later", "i1", 199), ("u0", "novelty", 199)]
    tested = DataModule(path=write_dated("log.csv", rows)).folds.testing
    known = {item for _, item in between(0, 169)}
    assert tested.new_users == 2
    assert tested.new_items == 1 + len({item for _, item in between(170, 199)} - known)


@pytest.mark.parametrize("rebuys", [False, True])
def test_with_few_returning_users_each_is_cut_at_their_own_last_item(caplog, rebuys):
    rows = [(f"u{u}", f"i{(u + n) % 9}", 5 * u + n) for u in range(40) for n in range(4)]
    rows += [("u0", "i0", 150)]
    data = DataModule(path=write_dated("log.csv", rows), rebuys=rebuys)
    split = data.fold
    assert (
        data.folds.kind == "leave_last_out" and "Each user's last item is held out" in caplog.text
    )
    assert ("u0", "i0" if rebuys else "i3") in cells(split, "test")
    # Nothing from after a user's cut is known, a repeat of a training pair included.
    assert {age for user, item, age in visits(split) if (user, item) == ("u0", "i0")} == {198}
    assert 30 * split.moments["test"][split.user_ids.index("u1")] == pytest.approx(198 - 7)


def test_a_repeat_is_in_every_span_that_has_it():
    data = DataModule(path=write_dated("log.csv", ROWS), rebuys=True)
    assert cells(data.fold, "valid") == between(140, 169)
    assert cells(data.folds.testing, "test") == between(170, 199)


def test_without_dates_each_row_is_a_visit():
    rows = [row[:2] for row in ROWS]
    split = DataModule(path=write_csv("log.csv", rows), rebuys=True).fold
    assert len(split.visits.edges) == 150 * 24 and cells(split, "test") & cells(split, "train")
    again = DataModule(path=write_csv("other.csv", rows[::-1]), rebuys=True).fold
    assert again.fingerprints == split.fingerprints


def test_one_moment_has_no_spans():
    path = write_dated("log.csv", [(u, i, 20) for u, i, _ in ROWS])
    assert DataModule(path=path).folds.kind == "random"
    with pytest.raises(UserError, match="times that differ"):
        _ = DataModule(path=path, split="last_span").fold


@given(st.lists(st.floats(0, 1), min_size=2, max_size=50), st.sampled_from([9, 1e3, 1e5, 1e8]))
def test_steps_keep_the_order_and_leave_room_to_train(shares, seconds):
    times = 1.7e9 + np.sort([0, 1, *shares]) * seconds
    calendar = Calendar.of(days := times / 86_400, Activity(days[0], days[-1], 0), True, 30)
    steps = calendar.steps(days)
    assert (np.diff(steps) >= 0).all() and (steps[0], steps[-1]) == (0, calendar.cut(0))
    assert 0 <= calendar.cut(2) < calendar.cut(1) < steps[-1]
