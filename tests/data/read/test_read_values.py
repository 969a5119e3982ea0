from datetime import UTC, datetime

import numpy as np
import pytest

from graphcf.data.log import Dropped
from graphcf.data.read import read_log
from graphcf.errors import UserError


def column(name, *values):
    return f"user;item;{name}\n" + "".join(f"u;i;{value}\n" for value in values)


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def test_dirty_values_cost_a_row_only_when_needed(write):
    path = write(column("stars", "4,5", " 3 ", "n/a", "1e0", "inf", ""))
    unneeded = read_log(path)
    assert (len(unneeded.users), unneeded.ratings, unneeded.dropped) == (6, None, [])
    log = read_log(path, need_rating=True)
    assert log.ratings.tolist() == [4.5, 3, 1]
    assert log.dropped == [Dropped("no readable rating", 3, "line 4 of log.csv")]


def test_a_comma_that_may_mark_thousands_is_not_guessed(write):
    log = read_log(write(column("rating", "1,250", "7")), need_rating=True)
    assert log.ratings.tolist() == [7]


def test_propensities_are_read_when_named(write):
    path = write(column("propensity", "0.25"))
    assert read_log(path).propensities is None
    assert read_log(path, propensity="Propensity").propensities.tolist() == [0.25]


@pytest.mark.parametrize("rest", [[], ["never"]])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-14", seconds(2024, 3, 14)),
        ("2024-03-14T15:04:05.5", seconds(2024, 3, 14, 15, 4, 5) + 0.5),
        ("2024-03-14 15:04:05Z", seconds(2024, 3, 14, 15, 4, 5)),
        ("2024-03-14T15:04:05-05:30", seconds(2024, 3, 14, 20, 34, 5)),
        ("2024/3/14 15:04 UTC", seconds(2024, 3, 14, 15, 4)),
        ("14.03.2024", seconds(2024, 3, 14)),
        ("3/14/24 12:04 AM", seconds(2024, 3, 14, 0, 4)),
        ("14-Mar-24", seconds(2024, 3, 14)),
        ("March 14th, 2024 at 3:04pm", seconds(2024, 3, 14, 15, 4)),
        ("Thu, 14 Mar 2024 15:04:05 +0100", seconds(2024, 3, 14, 14, 4, 5)),
        ("881250949", 881250949),
    ],
)
def test_dates(write, text, expected, rest):
    log = read_log(write(column("date", text, *rest)), need_time=True)
    assert log.times[0] == pytest.approx(expected, abs=1e-3) and np.isnan(log.times[1:]).all()


def test_day_and_month(write):
    path = write(column("date", "05/05/2024", "03/04/2024"))
    assert read_log(path).times is None
    with pytest.raises(UserError, match=r"'03/04/2024' \(line 3 of log.csv\).*data.date_order=dmy"):
        read_log(path, need_time=True)
    assert read_log(path, need_time=True, date_order="dmy").times[1] == seconds(2024, 4, 3)
    assert read_log(path, need_time=True, date_order="mdy").times[1] == seconds(2024, 3, 4)
    settled = write(column("date", "03/04/2024", "13/04/2024"))
    assert read_log(settled, need_time=True).times[0] == seconds(2024, 4, 3)
    with pytest.raises(UserError, match="both orders"):
        read_log(write(column("date", "04/13/2024", "13/04/2024")), need_time=True)


def test_numbers_and_impossible_days_among_dates_are_undated(write):
    path = write(column("date", "2024-01-02", "0", "2024-02-30", "2024-01-03"))
    assert np.isnan(read_log(path, need_time=True).times).tolist() == [False, True, True, False]
