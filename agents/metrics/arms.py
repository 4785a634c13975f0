"""Which arm an event counts for, and the results of each arm with 95% intervals.

A listener's events are not independent, so the unit is the listener. To bound the memory, listeners are hashed
into a fixed number of groups; the groups are independent too, and their spread gives the variance.
"""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...models.steps.actions import Actions
from ...schemas.web import Arm, Comparison, Estimate, Results

GROUPS = 32  # of each arm, in each partition
VERDICTS, SKIPS, WEIGHTED = COLUMNS = range(3)  # plays and skips; skips; plays, each by its weight
LEAST_GROUPS = 5
MAX_NAMED = 16  # arms that events name; a new one takes the place of the one that was heard from longest ago
HISTORY = ""  # in place of an arm's name, for an event that counts in none
LIVE_SECONDS = 3600  # after a track's end, within which its event is of the present


class _Mean(NamedTuple):
    value: float
    variance: float
    groups: int


def arms_of(actions: Actions, now: float | None) -> dict[int, str]:
    """By offset, the arm that each event names, or HISTORY. The others count for the policy that serves them.

    `now` is None if the events were only to be learnt from. An old event is history too, unless it followed our list.
    """
    rows, found = actions.rows[: len(actions.events)], {}
    if now is None:
        return dict.fromkeys(rows["offset"].tolist(), HISTORY)
    for event, (offset, at, ours) in zip(actions.events, rows[["offset", "at", "ours"]].tolist(), strict=True):
        if event.arm:
            found[offset] = event.arm
        elif not ours and at + (event.played_ms or 0) < 1000 * (now - LIVE_SECONDS):
            found[offset] = HISTORY
    return found


def compared(named: Mapping[str, np.ndarray], policies: Mapping[str, np.ndarray]) -> tuple[list[Arm], list[Comparison]]:
    """Takes each arm's [group, column]. A lone policy is left out if every event has named an arm.

    Only arms of one kind are compared: listeners who are in no experiment were not drawn as those in one were.
    """
    names = sorted(named, key=lambda name: (name.casefold() != "control", name))
    listed = [(name, named[name], name) for name in names]
    if not named or len(policies) > 1 or any(sums.any() for sums in policies.values()):
        listed += [(name, sums, None) for name, sums in policies.items()]
    arms = [Arm(name, int(sums[:, VERDICTS].sum()), results(sums), arm) for name, sums, arm in listed]
    pairs = [*combinations(range(len(names), len(listed)), 2), *combinations(range(len(names)), 2)]
    return arms, [Comparison(first, second, difference(listed[second][1], listed[first][1])) for first, second in pairs]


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
