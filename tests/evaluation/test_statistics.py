import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from graphcf.evaluation.statistics import equal_mass_groups, group_means, holm, paired_test

seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def test_paired_differences_of_one_to_five_hundredths():
    baseline = np.array([0.3, 0.1, 0.5, 0.2, 0.4])
    scores = baseline + 0.01 * np.arange(1, 6)
    test = paired_test(scores, baseline)
    assert (round(test.t, 3), round(test.p, 4), test.pairs) == (4.243, 0.0132, 5)
    assert paired_test(baseline, scores).t == approx(-test.t)


def test_three_pairs_follow_the_closed_form():
    # Differences 1, 2, 6 have mean 3 and variance 7. With two degrees of freedom,
    # p = 1 - |t| / sqrt(2 + t^2).
    t = 3 / math.sqrt(7 / 3)
    test = paired_test([1, 2, 6], [0, 0, 0])
    assert (test.t, test.p) == approx((t, 1 - t / math.sqrt(2 + t * t)))


@pytest.mark.filterwarnings("error")
def test_differences_that_do_not_vary():
    assert paired_test([0.1, 0.2], [0.1, 0.2]).p == 1
    assert paired_test([0.1, 0.2, 0.3], [0.2, 0.3, 0.4]).t == -math.inf
    with pytest.raises(ValueError, match="two pairs"):
        paired_test([1], [0])


@seeded
@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_follows_its_definition(p_values):
    expected = [
        min(1, max(q * sum(r >= q for r in p_values) for q in p_values if q <= p)) for p in p_values
    ]
    assert holm(p_values).tolist() == approx(expected)


def test_three_groups_of_equal_mass():
    scores = np.array([0.0, 0.1, 0.2, 0.5, 0.4, 0.6, 0.9])
    groups = equal_mass_groups([1, 1, 1, 1, 2, 2, 4], 3)
    means = group_means(groups, scores)
    assert np.bincount(groups).tolist() == [4, 2, 1]
    assert means == approx([0.2, 0.5, 0.9])
    assert np.average(means, weights=[4, 2, 1]) == approx(scores.mean())


@seeded
@given(st.lists(st.integers(0, 40), min_size=1, max_size=40), st.integers(1, 6))
def test_groups_are_ordered_filled_and_no_heavier_than_ties_force(degrees, count):
    groups = equal_mass_groups(degrees, count)
    assert set(groups) == set(range(groups.max() + 1)) <= set(range(count))
    assert len(set(zip(degrees, groups, strict=True))) == len(set(degrees))
    assert (np.diff(groups[np.argsort(degrees)]) >= 0).all()
    heaviest_tie = max(degree * degrees.count(degree) for degree in degrees)
    assert np.bincount(groups, degrees).max() <= sum(degrees) / count + heaviest_tie
