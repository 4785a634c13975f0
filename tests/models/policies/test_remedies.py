import numpy as np
import pytest

from skipwise.models.candidates import recency
from skipwise.models.candidates.recency import HOUR
from skipwise.models.policies import remedies
from skipwise.models.policies.remedies import NO_COPY

DRAWS = (np.arange(1000) + 0.5) / 1000


@pytest.mark.parametrize(
    ("hours", "expected"), [(-5, 0), (0, 0), (23.9, 0), (24, 1), (167, 1), (168, 2), (671, 2), (672, 3), (1e6, 3)]
)
def test_recency_bins(hours, expected):
    assert recency.recency_bin(10**12 + int(hours * HOUR), 10**12) == expected


@pytest.mark.parametrize(("recency", "target"), [(0, 1), (1, 2), (2, 3), (3, 3)])
def test_fifteen_in_a_hundred_rows_are_copied_to_the_next_bin(recency, target):
    copies = [remedies.moved_bin(recency, draw) for draw in DRAWS]
    assert (copies.count(target), copies.count(NO_COPY)) == (150, 850)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([25, 25, 25, 25], [0, 0, 0, 0]),
        ([0, 0, 0, 70], [10, 10, 10, 0]),
        ([0, 9, 40, 40], [10, 1, 0, 0]),  # the second bin is short only once the first is filled
        ([0, 0, 0, 0], [0, 0, 0, 0]),
    ],
)
def test_sparse_bins_are_filled_to_a_tenth(counts, expected):
    assert remedies.shortfalls(np.array(counts, float), remedies.BETA) == pytest.approx(expected)


def test_a_stream_is_filled_at_the_given_rates():
    copies = [remedies.filled_bin(np.array([0.2, 0.0, 0.05, 0.0]), draw) for draw in DRAWS]
    assert [copies.count(recency) for recency in (0, 1, 2, 3, NO_COPY)] == [200, 0, 50, 0, 750]


def test_a_track_is_cold_only_in_slots_that_ended_before_its_launch():
    assert [recency.is_cold(0.0, 25, end) for end in (30, 20, 10)] == [False, True, True]
    assert not recency.is_cold(0.01, 25, 20)


def test_cold_tracks_take_the_mean_and_boosted_ones_the_maximum():
    cases = [(False, False), (True, False), (False, True), (True, True)]
    assert [recency.imputed_share(0.06, *case, 0.02, 0.3) for case in cases] == [0.06, 0.02, 0.3, 0.3]
