"""The whole pipeline's totals as the dashboard shows them: curves of the last minutes, and figures of all time."""

from collections import deque

import numpy as np

from ...schemas.web import AllTime, Series
from ..metrics.arms import SKIPS, VERDICTS, WEIGHTED
from ..metrics.latency import quantile

POINTS = 180
RATE_WINDOW = 3  # samples; other workers' totals arrive out of step with them, so a single one would flicker
SHARE_WINDOW = 10


class History:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, np.ndarray, np.ndarray]] = deque(maxlen=POINTS + 1)

    def note(self, now: float, latency: np.ndarray, sums: np.ndarray) -> None:
        """Takes the counts so far: events in each latency bucket, and the columns of all arms together."""
        self._samples.append((now, latency, sums))

    def series(self) -> Series:
        times, latency, sums = (np.array(part) for part in zip(*self._samples, strict=True))
        rates = _rise(latency.sum(axis=1), RATE_WINDOW) / _rise(times, RATE_WINDOW)
        latency, sums = _rise(latency, SHARE_WINDOW), _rise(sums, SHARE_WINDOW)
        verdicts = np.where(sums[:, VERDICTS] > 0, sums[:, VERDICTS], np.nan)
        curves = [rates, quantile(latency, 0.5), quantile(latency, 0.99)]
        curves += [1 - sums[:, SKIPS] / verdicts, sums[:, WEIGHTED] / verdicts]
        return Series(*(curve.round(4).tolist() for curve in curves))  # NaN is written as null


def all_time(latency: np.ndarray, sums: np.ndarray) -> AllTime:
    """Takes the same counts as `History.note`."""
    median, slowest = (round(float(quantile(latency[None], share)[0]), 4) for share in (0.5, 0.99))
    return AllTime(int(sums[VERDICTS] - sums[SKIPS]), int(sums[SKIPS]), float(sums[WEIGHTED]), median, slowest)


def _rise(counts: np.ndarray, window: int) -> np.ndarray:
    return (counts[1:] - counts[(np.arange(1, len(counts)) - window).clip(0)]).clip(0)
