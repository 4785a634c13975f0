import time

import numpy as np
import pytest

from skipwise.agents.metrics.latency import LATENCY_MS, quantile
from skipwise.agents.metrics.meter import RECENT_LISTENERS, Meter, all_sums, read_totals
from skipwise.models.rows import PLAY, REWARD, SKIP, STOP, key_of
from skipwise.models.shared import Shared
from skipwise.schemas.internal import Rewards, pack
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
    meter.rewarded(rewards(first, (PLAY, 0.5), (SKIP, 0.9), (STOP, 0.7)), {})
    meter.rewarded(rewards(first, (PLAY, 0.25)), {})
    meter.rewarded(rewards(second, (SKIP, 1), partition=3), {})
    pooled = meter.pooled(meter.fold({}))[1].values()
    assert [arm[arm[:, 0] > 0].tolist() for arm in pooled] == [[[3, 1, 0.75]], [[1, 1, 0]]]
    assert meter.fold({}) == {}


@pytest.mark.parametrize(("share", "verdicts"), [(0.5, 2), (0.1, 1)])
def test_a_new_owner_adds_to_the_totals_unless_the_split_has_changed(share, verdicts):
    totals = {}
    for _, meter in (two_arms(), two_arms(challenger_share=share)):
        meter.answered(0, [int(time.time() * 1000)], 1, "ana")
        meter.rewarded(rewards("ana", (PLAY, 1)), {})
        totals = meter.fold(totals)
    assert (totals[0].number, totals[0].latency.sum(), totals[0].arms[..., 0].sum()) == (2, 2, verdicts)
    assert all_sums(read_totals(pack(totals[0]))).tolist() == [2, 0, 2]


@pytest.mark.parametrize("ms", [40, 1200, 65_000, 301_000, 4_000_000, 86_400_000])
def test_a_latency_reads_right_to_a_tenth(monkeypatch, ms):
    _, meter = two_arms()
    monkeypatch.setattr(time, "time", lambda: 100_000.0)
    meter.answered(0, [100_000_000 - ms] * 100, 100, None)
    meter.answered(1, [100_000_000 + 500], 1, None)  # from a clock that is ahead
    latency = meter.fold({})[0].latency[None]
    assert [quantile(latency, share)[0] for share in (0.5, 0.99)] == pytest.approx([ms, ms], rel=0.1)
    assert meter.latency_ms == 100 * ms


def test_the_totals_of_release_0_2_keep_their_counts():
    latency = np.bincount([4] * 90 + [20] * 10)  # 15 to 20 ms, and over an hour
    stored = pack({"number": 7, "experiment": "", "latency": latency, "arms": np.ones((1, 32, 3))})
    totals = read_totals(b"\x02" + stored[1:])
    assert (totals.events, totals.latency.sum(), len(totals.latency)) == (100, 100, len(LATENCY_MS) + 1)
    assert 15 < quantile(totals.latency[None], 0.5)[0] < 20 and all_sums(totals).tolist() == [32] * 3


def test_only_the_latest_listeners_are_kept():
    _, meter = two_arms()
    for number in range(100):
        meter.answered(0, [], 0, str(number))
    assert list(meter.listeners) == [str(number) for number in range(100 - RECENT_LISTENERS, 100)]
