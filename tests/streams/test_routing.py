import pytest

from skipwise.streams.routing import stamp, supersedes


@pytest.mark.parametrize("timestamp", [-1, 0, 1_700_000_000_000, 1_700_000_000_000_000, 2**63 - 1])
def test_any_timestamp_that_a_producer_can_send_fits_a_stamp(timestamp):
    assert 0 <= stamp(timestamp, 999) < 2**63


def test_order_decides_within_a_partition_and_time_between_two():
    assert supersedes(stamp(5, 1), stamp(9, 1))
    assert supersedes(stamp(9, 0), stamp(5, 1))
    assert not supersedes(stamp(5, 1), stamp(9, 0))
