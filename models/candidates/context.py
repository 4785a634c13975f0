"""The context: features of the session that a list would continue, and the running averages behind them."""

import numpy as np

from ..catalogue.statistics import EMBEDDING, TrackStatistics
from ..kernels import Record, inlined, leaf, quick_log
from ..listeners.history import SIGNALS, History, length, own_cell, rejected
from ..rows import STOP
from . import features as f
from .declarations import FeatureTable
from .evidence import FOLLOWS, OWN_NEAR, OWN_NEAR_EARLIER, OWN_NEXT
from .features import pickiness

# Signals: facts about each arriving track. Their order is that of the stored history.
_SIGNALS = {
    "same_artist": "were by the artist before",
    "own_next": "came in an order that the listener had played",
    "follower": "came in an order that others play",
    "new": "were new to the listener",
    "repeat": "were repeats in their session",
    "near": "had been played near those before",
    "candidate": "were among our candidates",
    "skipped": "were skipped",
}
WAS_SAME_ARTIST, WAS_OWN_NEXT, WAS_FOLLOWER, WAS_NEW, WAS_REPEAT, WAS_NEAR, WAS_CANDIDATE, WAS_SKIPPED = range(SIGNALS)

CONTEXT_TABLE = FeatureTable()
_declare = CONTEXT_TABLE.declare

BIAS = _declare("bias", "always 1", relevance=float(np.log(1 / f.USUAL_SKIPS - 1)))
PICKINESS = _declare("pickiness", "the listener's share of skips among tracks heard", relevance=-0.7)
MOOD = _declare("mood", "pickiness, lately")
SURE_PICKINESS = _declare("sure_pickiness", "pickiness, among tracks that they surely heard")
SURE_MOOD = _declare("sure_mood", "mood, among tracks that they surely heard")
EXPERIENCE = _declare("experience", "the length of the listener's history")
LAST_EVENTS = _declare("last_events", "the listener's earlier events for the last track")
LAST_DEPARTURES = _declare("last_departures", "how much is known of what follows the last track")
LAST_ARTIST = _declare("last_artist_unknown", "the last track has no known artist")
AVERAGES = len(CONTEXT_TABLE)
for _signal, _fact in _SIGNALS.items():
    for _span in ("last", "fast", "slow"):
        _declare(f"was_{_signal}_{_span}", f"whether tracks {_fact}: the last one, and two running averages")
ABOUT_ATTENTION = AVERAGES + 3 * WAS_SKIPPED  # from here on it tells whether anyone is there, not what they like
POSITION = _declare("position", "tracks so far in the session")
STREAK = _declare("streak", "untouched plays in a row")
CONTEXT = len(CONTEXT_TABLE)


@leaf
def describe_session(history: History, statistics: TrackStatistics, out: np.ndarray) -> None:
    head = history.head
    out[:] = 0
    out[BIAS] = 1
    for span, feature in enumerate((MOOD, PICKINESS, SURE_MOOD, SURE_PICKINESS)):
        out[feature] = 2 * quick_log(30 * pickiness(head, span)) - 1.5
    out[EXPERIENCE] = quick_log(length(head) / 64) - 1
    if length(head):
        last = history.entries[length(head) - 1]
        out[LAST_EVENTS] = quick_log(own_cell(history, last.track).events - 1)
        out[LAST_DEPARTURES] = quick_log(statistics.totals[last.track].departures) - 1
        out[LAST_ARTIST] = last.artist == 0
    for signal in range(SIGNALS):
        for span in range(3):
            out[AVERAGES + 3 * signal + span] = head.signals[span, signal]
    out[POSITION] = quick_log(head.position) - 1
    out[STREAK] = quick_log(head.streak) - 1


@leaf
def observe(
    head: Record, action: Record, target: np.ndarray, candidate: bool, heard: float, sure: bool, vector: np.ndarray
) -> None:
    """Moves the listener's running averages on by one track, whose features are `target`.

    With `sure`, it was known before the track ended that they were listening.
    """
    skipped = rejected(action)
    if not action.opens:
        _average(head, WAS_SAME_ARTIST, target[f.SAME_ARTIST])
        _average(head, WAS_OWN_NEXT, target[OWN_NEXT] > 0)
        _average(head, WAS_FOLLOWER, min(target[FOLLOWS], 1))
        _average(head, WAS_REPEAT, target[f.IN_SESSION])
        _average(head, WAS_NEAR, target[OWN_NEAR] + target[OWN_NEAR_EARLIER] > 0)
        _average(head, WAS_CANDIDATE, candidate)
        head.steering += 0.3 * ((not action.ours) - head.steering)
    else:
        for signal in range(SIGNALS):
            head.signals[0, signal] = head.signals[1, signal] = head.signals[2, signal]
    _average(head, WAS_NEW, target[f.NEW])
    _average(head, WAS_SKIPPED, skipped)
    head.skip_rate += (skipped - head.skip_rate) / min(head.count + 2, 300)
    if action.kind != STOP:
        for span, rate in enumerate((0.2, 0.005, 0.2, 0.005)):
            share = heard if span < 2 else 1.0 * sure
            head.verdicts[span, 0] += share * (skipped - rate * head.verdicts[span, 0])
            head.verdicts[span, 1] += share * (1 - rate * head.verdicts[span, 1])
    surprise = heard * (pickiness(head, 1) - skipped)
    for i in range(EMBEDDING):
        head.tastes[0, i] += (0.05 if skipped else 0.25) * (vector[i] - head.tastes[0, i])
        head.tastes[1, i] += (surprise * vector[i] - heard * head.tastes[1, i]) / min(head.count + 10, 200)


@inlined
def _average(head: Record, signal: int, value: float) -> None:
    head.signals[0, signal] = value
    head.signals[1, signal] += 0.3 * (value - head.signals[1, signal])
    head.signals[2, signal] += 0.03 * (value - head.signals[2, signal])
