import time

import numpy as np
import pytest

from skipwise.agents.metrics.meter import LATENCY_MS, RECENT_LISTENERS, Meter
from skipwise.models.rows import PLAY, REWARD, SKIP, STOP, key_of
from skipwise.models.shared import Shared
from skipwise.schemas.internal import Rewards
from skipwise.schemas.settings import Learning, Settings


def two_arms(**learning):
    shared = Shared(Settings(Learning(challenger="random", **learning)))
    return shared, Meter(shared)


def rewards(listener, *outcomes, partition=0):
    rows = np.zeros(len(outcomes), REWARD)
    rows["listener"] = key_of(listener)
    rows["kind"], rows["weight"] = zip(*outcomes, strict=True)
    return Rewards(partition, rows)


def test_each_listener_counts_in_one_group_of_their_own_arm():
    shared, meter = two_arms()
    first, second = (next(name for name in map(str, range(99)) if shared.arm(key_of(name)) == arm) for arm in (0, 1))
    meter.rewarded(rewards(first, (PLAY, 0.5), (SKIP, 0.9), (STOP, 0.7)))
    meter.rewarded(rewards(first, (PLAY, 0.25)))
    meter.rewarded(rewards(second, (SKIP, 1), partition=3))
    pooled = meter.pooled(meter.fold({}))
    assert [arm[arm[:, 0] > 0].tolist() for arm in pooled] == [[[3, 1, 0.75]], [[1, 1, 0]]]
    assert meter.fold({}) == {}


@pytest.mark.parametrize(("share", "verdicts"), [(0.5, 2), (0.1, 1)])
def test_a_new_owner_adds_to_the_totals_unless_the_split_has_changed(share, verdicts):
    totals = {}
    for _, meter in (two_arms(), two_arms(challenger_share=share)):
        meter.answered(0, [int(time.time() * 1000)], 1, "ana")
        meter.rewarded(rewards("ana", (PLAY, 1)))
        totals = meter.fold(totals)
    assert (totals[0].number, totals[0].latency.sum(), totals[0].arms[..., 0].sum()) == (2, 2, verdicts)


def test_latency_falls_into_its_bucket(monkeypatch):
    _, meter = two_arms()
    monkeypatch.setattr(time, "time", lambda: 10_000.0)
    meter.answered(0, [10_000_000 - 12, 10_000_000 + 500], 2, None)
    meter.answered(0, [0], 1, None)
    meter.fold({})
    assert np.flatnonzero(meter.latency).tolist() == [0, LATENCY_MS.tolist().index(15), len(LATENCY_MS)]
    assert meter.latency_ms == 10_000_012


def test_only_the_latest_listeners_are_kept():
    _, meter = two_arms()
    for number in range(100):
        meter.answered(0, [], 0, str(number))
    assert list(meter.listeners) == [str(number) for number in range(100 - RECENT_LISTENERS, 100)]
