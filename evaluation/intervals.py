"""95% intervals by resampling listeners, because a few heavy listeners move every total.

`listeners` labels each row with its listener (or seed, or run: whatever is independent). The draws are seeded,
so a figure repeats exactly. With fewer than two listeners the bounds are NaN.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def text(self, digits: int = 3) -> str:
        """As in a table: `0.527 [0.501, 0.553]`."""
        if math.isnan(self.value):
            return "–"
        bounds = "" if math.isnan(self.low) else f" [{self.low:.{digits}f}, {self.high:.{digits}f}]"
        return f"{self.value:.{digits}f}{bounds}"


def mean_interval(values: np.ndarray, listeners: np.ndarray) -> Interval:
    """The mean over rows."""
    return ratio_interval(values, np.ones(len(values)), listeners)


def difference_interval(ours: np.ndarray, theirs: np.ndarray, listeners: np.ndarray) -> Interval:
    """The difference of two means over the same rows. It is paired: both sides get the same draw of listeners."""
    return mean_interval(np.asarray(ours, float) - theirs, listeners)


def ratio_interval(ours: np.ndarray, theirs: np.ndarray, listeners: np.ndarray) -> Interval:
    """The ratio of two means over the same rows, paired."""
    names, owner = np.unique(listeners, return_inverse=True)
    above, below = np.bincount(owner, ours), np.bincount(owner, theirs)

    def ratio(times: np.ndarray) -> float:
        total = times @ below
        return times @ above / total if total else math.nan

    return _resample(ratio, len(names), RESAMPLES)


def statistic_interval(
    statistic: Callable[[np.ndarray], float], listeners: np.ndarray, resamples: int = 200
) -> Interval:
    """Any statistic that takes a weight for each row, such as `Thresholds(labels, scores).roc_auc`."""
    names, owner = np.unique(listeners, return_inverse=True)
    return _resample(lambda times: statistic(times[owner]), len(names), resamples)


def _resample(statistic: Callable[[np.ndarray], float], listeners: int, resamples: int) -> Interval:
    value = float(statistic(np.ones(listeners))) if listeners else math.nan
    if listeners < 2 or math.isnan(value):
        return Interval(value, math.nan, math.nan)
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(listeners, size=listeners), minlength=listeners) for _ in range(resamples))
    low, high = np.nanquantile([statistic(times.astype(float)) for times in draws], [0.025, 0.975])
    return Interval(value, float(low), float(high))
