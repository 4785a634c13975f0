"""Results of each arm with 95% intervals.

A listener's events are not independent, so the unit is the listener. To bound the memory, listeners are hashed
into a fixed number of groups; the groups are independent too, and their spread gives the variance.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...schemas.web import Estimate, Results

GROUPS = 32  # of each arm, in each partition
VERDICTS, SKIPS, WEIGHTED = COLUMNS = range(3)  # plays and skips; skips; plays, each by its weight
LEAST_GROUPS = 5


class _Mean(NamedTuple):
    value: float
    variance: float
    groups: int


def results(sums: np.ndarray) -> Results:
    """`sums` is one arm's [group, column]."""
    return Results(*(_estimate(_mean(sums, column)) for column in (SKIPS, WEIGHTED)))


def difference(ours: np.ndarray, theirs: np.ndarray) -> Results:
    """The arms share no listener, so variances add; the smaller arm's degrees of freedom err on the wide side."""
    pairs = ((_mean(ours, column), _mean(theirs, column)) for column in (SKIPS, WEIGHTED))
    return Results(
        *(_estimate(_Mean(a.value - b.value, a.variance + b.variance, min(a.groups, b.groups))) for a, b in pairs)
    )


def _mean(sums: np.ndarray, column: int) -> _Mean:
    """A ratio of sums, with the jackknife's variance: it allows for one heavy listener who sets the mean."""
    heard = sums[sums[:, VERDICTS] > 0]
    above, below, groups = heard[:, column], heard[:, VERDICTS], len(heard)
    value = float(above.sum() / below.sum()) if groups else math.nan
    if groups < LEAST_GROUPS:
        return _Mean(value, math.nan, groups)
    without_each = (above.sum() - above) / (below.sum() - below)
    return _Mean(value, float((groups - 1) * without_each.var()), groups)


def _estimate(mean: _Mean) -> Estimate:
    if mean.groups < LEAST_GROUPS:
        return Estimate(mean.value if mean.groups else None)
    half = float(stdtrit(mean.groups - 1, 0.975)) * math.sqrt(mean.variance)
    return Estimate(mean.value, mean.value - half, mean.value + half)
