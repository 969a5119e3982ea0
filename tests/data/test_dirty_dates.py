"""A few bad dates must cost almost nothing, and the run must name them."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import seasonal_log, write_csv, write_dated
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import graphcf
from graphcf import UserError
from graphcf.data.activity import activity
from graphcf.training import DataModule

ROWS = seasonal_log()
START = date(2024, 1, 1)
SHOP = pd.DataFrame(seasonal_log(500, 160, 260), columns=["user", "item", "day"])
PAST, NEXT_MONTH = SHOP[SHOP.day < 230], SHOP[SHOP.day >= 230]
QUICK = {"trainer.max_epochs": 2, "data.steps_per_epoch": 5, "model.encoder.width": 16}
QUICK |= {"members.most_spans": 2}


def fitted(days):
    """On the shop's past, with these days from 2024-01-01."""
    dates = np.datetime64(START) + np.asarray(days, "m8[D]")
    return graphcf.fit(PAST[["user", "item"]].assign(date=dates.astype(str)), settings=QUICK)


def precision(model):
    lists = model.recommend().to_pandas()
    return len(lists.merge(NEXT_MONTH[["user", "item"]].drop_duplicates())) / len(lists)


@cache
def clean_precision():
    return precision(fitted(PAST.day))


ANY_DAY = st.integers(-400, 700) | st.integers(-700_000, 2_900_000)


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.tuples(st.floats(0, 0.01), st.tuples(ANY_DAY, ANY_DAY))
    | st.tuples(st.floats(0, 0.15), ANY_DAY.map(lambda day: (day, day))),
    st.integers(0, 99),
)
@example((0.01, (230, 260)), 0)
@example((0.15, (229, 229)), 0)
@example((0.15, (255, 255)), 0)
@example((0.1, (-19_723, -19_723)), 0)
def test_spoilt_dates_keep_the_precision_of_the_next_month(spoiling, seed):
    (share, ends), rng = spoiling, np.random.default_rng(seed)
    strays = rng.integers(min(ends), max(ends) + 1, len(PAST))
    days = np.where(rng.random(len(PAST)) < share, strays, PAST.day)
    assert precision(fitted(days)) >= 0.96 * clean_precision()


def spoilt(share, text):
    path = write_dated("log.csv", ROWS)
    with path.open("a") as stream:
        count = max(round(share * len(ROWS)), 1)
        stream.writelines(
            f"{user},{item},{text}\n" for user, item, _ in ROWS[:: len(ROWS) // count]
        )
    return DataModule(path=path).folds


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "2024-08-12"),
        (0.002, "2099-12-31"),
        (0.002, "9999-12-31"),
        (0.06, "1900-01-01"),
        (0.1, "1970-01-01"),
    ],
)
def test_the_log_ends_where_its_activity_does(share, text, caplog):
    folds = spoilt(share, text)
    assert folds.described()["test_from"] == "2024-06-19"
    assert folds.reading().until == (START + timedelta(199) - date(1970, 1, 1)).days
    assert f"activity, 2024-01-01 to 2024-07-18 (such as {text})" in caplog.text


def test_next_weeks_rows_are_scored_after_a_pre_order():
    early = [row for row in ROWS if row[2] < 170] + [("u1", "i1", 195)]
    model = graphcf.fit(write_dated("log.csv", early), "popularity")
    week = write_dated("week.csv", [row for row in ROWS if 170 <= row[2] < 177])
    assert model.evaluate(week)["data"]["earlier_rows"] == 0


def test_an_imports_pile_on_the_last_day_is_named_and_not_tested_on(caplog):
    rows = [(user, item, 199 if day < 80 else day) for user, item, day in ROWS]
    fold = DataModule(path=write_dated("log.csv", rows)).folds.testing
    tested = {
        (fold.user_ids[u], fold.item_ids[i]) for u, i in zip(*fold.test.nonzero(), strict=True)
    }
    assert tested and tested <= {(user, item) for user, item, day in ROWS if day >= 170}
    assert "piled on one moment of 2024-07-18" in caplog.text


@pytest.mark.parametrize(
    "pace",
    [
        np.geomspace(1, 300, 400),
        np.geomspace(300, 3, 400),
        np.repeat([30, 200, 20], [300, 60, 15]),
        np.tile([50] * 5 + [0, 0], 50)[:-1],
        np.repeat([50, 0, 50], [300, 12, 5]),
        np.full(8, 100),
    ],
    ids=["growing", "fading", "after a peak", "weekdays", "after a holiday", "a week"],
)
def test_real_activity_of_any_shape_lasts_to_its_end(pace):
    rng = np.random.default_rng(0)
    days = np.arange(len(pace)).repeat(rng.poisson(pace)).astype(float)
    found = activity(days, rng.integers(2000, size=len(days)))
    assert not found.piles and not found.is_outside(days[days > len(pace) / 2]).any()


def test_one_user_cannot_move_the_end():
    rows = ROWS + [("bot", "i1", day) for day in range(200, 3000) for _ in range(5)]
    assert (
        DataModule(path=write_dated("log.csv", rows)).folds.described()["test_from"] == "2024-06-19"
    )


def unix(day):
    return (START + timedelta(day) - date(1970, 1, 1)).days * 86_400


def assert_clean(path, **settings):
    clean = DataModule(path=write_dated("clean.csv", ROWS))
    assert DataModule(path=path, **settings).fold.fingerprints == clean.fold.fingerprints


def test_unix_times_are_read_each_by_its_size():
    rows = [(u, i, unix(day) * 1000 ** (n % 3)) for n, (u, i, day) in enumerate(ROWS)]
    assert_clean(write_csv("log.csv", rows, ("user", "item", "timestamp")))


@pytest.mark.parametrize("name", ["order_purchase_timestamp", "last_watch_dt", "Datum", "day"])
@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "frame"])
def test_the_one_column_that_holds_dates_is_the_time(name, form):
    frame = pd.read_csv(write_dated("log.csv", ROWS, header=("user", "item", name)))
    frame.insert(0, "order", 10**9 + frame.index)
    frame.to_csv("log.csv", index=False)
    frame.to_json("log.jsonl", orient="records", lines=True)
    frame.astype({name: "M8[s]"}).to_parquet("log.parquet")
    assert_clean(frame if form == "frame" else f"log.{form}")


def test_other_dates_are_named_and_not_used(caplog):
    rows = [(u, i, date(1980, 1, 1) + timedelta(99 * int(u[1:]))) for u, i, _ in ROWS]
    born = DataModule(path=write_csv("log.csv", rows, ("user", "item", "born"))).folds
    assert born.kind == "random" and "each user has just one date" in caplog.text
    two = write_csv("log.csv", [(*row, row[2]) for row in rows], ("user", "item", "paid", "sent"))
    assert DataModule(path=two).folds.kind == "random"
    assert "hold some: paid, sent. Name the time of each row with data.time" in caplog.text


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S CET",
        "%m/%d/%Y %H:%M PST",
        "[%d/%b/%Y:%H:%M:%S +0000]",
        "%a %b %d %H:%M:%S %Y",
    ],
)
def test_an_unknown_form_is_refused_with_an_example_and_can_be_given(form):
    path = write_dated("log.csv", ROWS, lambda day: day.strftime(form))
    with pytest.raises(UserError, match=r"such as '.*2024.*'.*data.time_format"):
        _ = DataModule(path=path).folds
    assert_clean(path, time_format=form.replace("CET", "%Z").replace("+0000", "%z"))
    assert DataModule(path=path, time=False).folds.kind == "random"


def test_dates_that_a_spreadsheet_has_half_swapped_are_refused():
    book = openpyxl.Workbook()
    book.active.append(["user", "item", "date"])
    for user, item, number in ROWS[:500]:
        day = START + timedelta(number)
        cell = f"{day:%d/%m/%Y}" if day.day > 12 else datetime(2024, day.day, day.month)
        book.active.append([user, item, cell])
    book.save("log.xlsx")
    with pytest.raises(UserError, match=r"mix text such as '\d\d/\d\d/2024'.*swapped"):
        _ = DataModule(path="log.xlsx").folds


def test_many_undated_rows_are_in_the_saved_model_and_in_no_tested_one():
    rows = [(user, item, -9000 if n % 10 == 0 else day) for n, (user, item, day) in enumerate(ROWS)]
    folds = DataModule(path=write_dated("log.csv", rows)).folds
    earlier = {(user, item) for user, item, day in rows if 0 <= day < 170}
    assert folds.testing.train.nnz == len(earlier)
    assert folds.saving.train.nnz == len({row[:2] for row in rows})
