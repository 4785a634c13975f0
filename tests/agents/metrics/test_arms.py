import numpy as np
import pytest
from scipy import stats

from skipwise.agents.metrics.arms import difference, results


def listeners(random, count, shift=0.0):
    """One listener a group, with very different amounts of listening and their own rates of skipping."""
    events = 1 + random.lognormal(4, 1, count).astype(int)
    skips = random.binomial(events, random.beta(2, 6, count) * (1 + shift))
    return np.column_stack([events, skips, 0.8 * (events - skips)]).astype(float)


def test_with_equal_listeners_it_is_students_interval():
    skips = np.array([1.0, 4, 2, 7, 3, 0])
    sums = np.column_stack([np.full(6, 10), skips, skips])
    found = results(np.vstack([sums, np.zeros((20, 3))])).skip_rate
    expected = stats.ttest_1samp(skips / 10, 0).confidence_interval()
    assert (found.value, found.low, found.high) == pytest.approx((17 / 60, expected.low, expected.high))


def test_the_interval_covers_the_truth_although_events_are_not_independent():
    random = np.random.default_rng(0)
    found = [results(listeners(random, 100)).skip_rate for _ in range(1000)]
    assert 0.92 <= np.mean([each.low <= 0.25 <= each.high for each in found]) <= 0.97


def test_equal_arms_seldom_differ_and_unequal_ones_do():
    random = np.random.default_rng(0)

    def share_that_differs(shift):
        found = [difference(listeners(random, 200, shift), listeners(random, 200)).skip_rate for _ in range(400)]
        return np.mean([not each.low <= 0 <= each.high for each in found])

    assert share_that_differs(0) < 0.08
    assert share_that_differs(-0.4) > 0.9


def test_a_few_listeners_give_no_interval_however_much_they_play():
    found = results(np.array([[1e6, 2e5, 5e5], [1e6, 2e5, 5e5]]))
    assert (found.skip_rate.value, found.skip_rate.low, found.weighted_reward.value) == (0.2, None, 0.5)
    assert results(np.zeros((32, 3))).skip_rate.value is None
