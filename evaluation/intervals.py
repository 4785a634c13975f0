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
    owner, count = _owners(listeners)
    above, below = np.bincount(owner, ours), np.bincount(owner, theirs)

    def ratios(times: np.ndarray) -> np.ndarray:
        totals = times @ below
        return times @ above / np.where(totals, totals, math.nan)

    return _resample(ratios, count, RESAMPLES)


def statistic_interval(
    statistic: Callable[[np.ndarray], float], listeners: np.ndarray, resamples: int = 200
) -> Interval:
    """Any statistic that takes a weight for each row, such as `Thresholds(labels, scores).roc_auc`."""
    owner, count = _owners(listeners)
    return _resample(lambda times: np.array([statistic(draw[owner]) for draw in times]), count, resamples)


def _owners(listeners: np.ndarray) -> tuple[np.ndarray, int]:
    names = np.unique(listeners)
    return np.searchsorted(names, listeners), len(names)


def _resample(statistics: Callable[[np.ndarray], np.ndarray], listeners: int, resamples: int) -> Interval:
    """`statistics` gets a row for each draw, with how many times it holds each listener."""
    value = float(statistics(np.ones((1, listeners)))[0]) if listeners else math.nan
    if listeners < 2 or math.isnan(value):
        return Interval(value, math.nan, math.nan)
    random, found = np.random.default_rng(0), []
    for block in np.array_split(np.arange(resamples), min(resamples, 1 + resamples * listeners // 2**22)):
        drawn = random.integers(listeners, size=(len(block), listeners)) + listeners * np.arange(len(block))[:, None]
        found.append(statistics(np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)))
    low, high = np.nanquantile(np.concatenate(found), [0.025, 0.975])
    return Interval(value, float(low), float(high))
