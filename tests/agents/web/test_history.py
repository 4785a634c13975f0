import math

import numpy as np
import pytest

from skipwise.agents.metrics.latency import LATENCY_MS
from skipwise.agents.web.history import POINTS, History


def test_a_steady_stream_gives_its_rate_quantiles_and_rewards():
    each_second = np.zeros(len(LATENCY_MS) + 1)
    each_second[[LATENCY_MS.tolist().index(10), LATENCY_MS.tolist().index(100)]] = 80, 20
    history = History()
    for second in range(500):
        history.note(second, second * each_second, second * np.array([100, 25, 60]))
    series = history.series()
    assert series.events_per_second == [100] * POINTS
    assert series.latency_median_ms[-1] == pytest.approx(9 + 50 / 80)
    assert series.latency_99_ms[-1] == pytest.approx(98 + 2 * 19 / 20)
    assert (series.observed_reward[-1], series.weighted_reward[-1]) == (0.75, 0.6)


@pytest.mark.filterwarnings("error")
def test_silence_is_a_gap_and_not_a_zero():
    history = History()
    history.note(0, np.ones(len(LATENCY_MS) + 1), np.ones(3))
    assert history.series().events_per_second == []
    history.note(1, np.ones(len(LATENCY_MS) + 1), np.ones(3))
    series = history.series()
    assert series.events_per_second == [0]
    assert math.isnan(series.latency_median_ms[0]) and math.isnan(series.observed_reward[0])
