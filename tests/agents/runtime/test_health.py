"""What a worker says of itself as time passes. The clock is the test's."""

from types import SimpleNamespace

import pytest

from skipwise.agents.runtime import health as module
from skipwise.agents.runtime.health import Health
from skipwise.schemas.cluster import Cluster

START, HANG_SECONDS = 1000.0, 60


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=START, monotonic=lambda: clock.now)
    monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("phase", "saving_since", "soon", "late"),
    [
        (None, None, None, "stopped reading its input"),
        (None, START, "saving", "a checkpoint does not end"),
        ("joining", None, "joining", "cannot get into its group"),
    ],
)
def test_only_a_worker_that_has_hung_for_long_asks_for_a_restart(clock, caplog, phase, saving_since, soon, late):
    health = Health(Cluster(), HANG_SECONDS)
    health.enter(phase)
    clock.now += 10
    health.review(saving_since)
    assert (health.trouble and health.trouble[::2]) == (soon and (soon, False))
    clock.now += HANG_SECONDS
    health.review(saving_since)
    assert health.trouble[::2] == ("stuck", True)
    assert late in health.trouble.message and late in caplog.text


def test_a_long_recovery_is_no_hang(clock):
    health = Health(Cluster(), HANG_SECONDS)
    health.enter("recovering")
    clock.now += 100 * HANG_SECONDS
    health.review(None)
    assert health.trouble[::2] == ("recovering", False)


def test_a_second_setback_with_nothing_saved_between_is_trouble_until_a_checkpoint(clock):
    health = Health(Cluster(), HANG_SECONDS)
    for expected in (None, "saving"):
        health.set_back(TimeoutError("no answer"))
        health.enter(None)
        assert (health.trouble and health.trouble.cause) == expected
    health.saved()
    assert (health.trouble, health.setbacks) == (None, {"TimeoutError": 2})
