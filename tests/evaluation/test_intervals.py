import numpy as np
import pytest

from skipwise.evaluation.intervals import difference_interval, mean_interval, ratio_interval, statistic_interval

LISTENERS = np.repeat(np.arange(200), 50)
VALUES = np.random.default_rng(0).normal(5, 1, 200)[LISTENERS]


def test_the_width_follows_the_number_of_listeners_and_not_of_rows():
    found = mean_interval(VALUES, LISTENERS)
    assert found.value == pytest.approx(VALUES.mean())
    assert found.high - found.low == pytest.approx(2 * 1.96 * VALUES.std() / 200**0.5, rel=0.1)


def test_pairing_removes_what_both_sides_share():
    assert difference_interval(VALUES + 0.01, VALUES, LISTENERS) == pytest.approx((0.01, 0.01, 0.01))
    assert ratio_interval(VALUES * 1.1, VALUES, LISTENERS) == pytest.approx((1.1, 1.1, 1.1))


def test_a_weighted_statistic_gets_the_same_draws():
    found = statistic_interval(lambda weights: np.average(VALUES, weights=weights), LISTENERS, 1000)
    assert found == pytest.approx(mean_interval(VALUES, LISTENERS))


def test_one_listener_gives_no_bounds_and_none_gives_no_value():
    assert mean_interval(np.array([1.0, 0.0]), np.array(["ana", "ana"])).text() == "0.500"
    assert mean_interval(np.zeros(0), np.zeros(0, int)).text() == "–"
