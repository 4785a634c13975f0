"""Describes a candidate to a policy, and the session that it would continue.

Features are mostly in 0 to 3. Those below `SOURCES` are the retrieval's evidence, in its order.
"""

import numpy as np

from ..catalogue.statistics import EMBEDDING, SLOTS, TrackStatistics, artist_of
from ..kernels import Record, Rows, inlined, leaf, quick_log
from ..listeners.history import FULL, SIGNALS, History, decayed, find, length
from ..rows import PLAY, SKIP
from .exclusion import exclusion
from .recency import BINS, imputed_share, is_cold, recency_bin
from .retrieval import FOLLOWS, OWN_NEAR, OWN_NEAR_EARLIER, OWN_NEXT, SOURCES, own_cell

(
    NEW,  # to the listener
    OWN_EVENTS,
    OWN_SKIPS,  # log odds of a skip when they were listening, against their usual
    OWN_DECAYED,
    OWN_DISTANCE,  # in tracks
    OWN_SILENCE,  # in time
    OWN_SKIPPED_LAST,
    IN_SESSION,
    IS_LAST,
    SAME_ARTIST,
    ARTIST_EVENTS,
    ARTIST_SKIPS,
    ARTIST_DECAYED,
    ARTIST_DISTANCE,
    FANS,
    TREND,
    SKIPS,
    VERDICTS,  # how much SKIPS rests on
    OPENS,  # it tends to start an artist's run, as the first track of an album does
    LIKE_LAST,  # cosines of embeddings
    LIKE_RECENT,
    LIKE_LASTING,
    OWN_CYCLE,  # how far its last occasion lies from the last track's previous one
    OWN_HEARD,
    PRIORITY,
    SHARES,  # three temporal signals
) = range(SOURCES, SOURCES + 26)
RECENCY = SHARES + SLOTS  # one-hot bins
FEATURES = RECENCY + BINS

# Signals: facts about each arriving track. The context has the last, a fast and a slow average of each.
WAS_SAME_ARTIST, WAS_OWN_NEXT, WAS_FOLLOWER, WAS_NEW, WAS_REPEAT, WAS_NEAR, WAS_CANDIDATE, WAS_SKIPPED = range(SIGNALS)
BIAS, PICKINESS, MOOD, SURE_PICKINESS, SURE_MOOD, EXPERIENCE = range(6)
LAST_EVENTS, LAST_DEPARTURES, LAST_ARTIST, AVERAGES = range(6, 10)
ABOUT_ATTENTION = (
    AVERAGES + 3 * WAS_SKIPPED
)  # from here on the context tells whether anyone is there, not what they like
POSITION, STREAK = ABOUT_ATTENTION + 3, ABOUT_ATTENTION + 4
CONTEXT = STREAK + 1

USUAL_SKIPS = 0.25  # the prior share of skips among tracks that are heard


@inlined
def _odds(skips: float, kept: float, usual: float, strength: float) -> float:
    """The log odds of a skip less those of `usual`, shrunk toward it by `strength` imaginary events."""
    return 2 * (quick_log(skips / (strength * usual)) - quick_log(kept / (strength * (1 - usual))))


@inlined
def _pickiness(head: Record, span: int) -> float:
    return (head.verdicts[span, 0] + USUAL_SKIPS) / (head.verdicts[span, 1] + 1)


@inlined
def exclusion_of(history: History, cell: Record) -> int:
    if cell.id == 0:
        return 0
    entry = history.entries[cell.last]
    return exclusion(entry.session == history.head.session, entry.kind == SKIP, history.head.looping)


@leaf
def describe(
    history: History,
    statistics: TrackStatistics,
    table: Rows,
    at: int,
    tracks: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    """Fills the columns `start` to `stop` of a set's features, but for the evidence."""
    for feature in range(SOURCES, FEATURES):
        for column in range(start, stop):
            out[feature, column] = 0
    _describe_own(history, statistics, table, at, tracks, start, stop, out)
    _describe_shared(statistics, table, at, tracks, start, stop, out)
    now = length(history.head) - 1
    last, tastes = statistics.embedding[history.entries[max(now, 0)].track], history.head.tastes
    for column in range(start, stop):
        vector = statistics.embedding[tracks[column]]
        a = b = c = np.float32(0)
        for i in range(EMBEDDING):
            a, b, c = a + vector[i] * last[i], b + vector[i] * tastes[0, i], c + vector[i] * tastes[1, i]
        out[LIKE_LAST, column], out[LIKE_RECENT, column], out[LIKE_LASTING, column] = a * (now >= 0), b, 4 * c


@leaf
def _describe_own(
    history: History,
    statistics: TrackStatistics,
    table: Rows,
    at: int,
    tracks: np.ndarray,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    head, entries = history.head, history.entries
    now = length(head) - 1
    last, usual = entries[max(now, 0)], min(max(_pickiness(head, 1), 0.02), 0.9)
    for column in range(start, stop):
        cell = own_cell(history, tracks[column])
        if cell.id == 0:
            out[NEW, column] = 1
        else:
            entry = entries[cell.last]
            out[OWN_EVENTS, column] = quick_log(cell.events)
            out[OWN_HEARD, column] = quick_log(cell.heard / FULL)
            out[OWN_SKIPS, column] = _odds(cell.skips / FULL, cell.heard / FULL, usual, 2.0)
            out[OWN_DECAYED, column] = quick_log(4 * decayed(cell, now))
            out[OWN_DISTANCE, column] = quick_log(now - cell.last) - 2
            out[OWN_SILENCE, column] = quick_log(max(at / 1000 - entry.seconds, 0) / 600) - 2
            out[OWN_SKIPPED_LAST, column] = entry.kind == SKIP
            out[IN_SESSION, column] = entry.session == head.session
            out[IS_LAST, column] = cell.last == now
            if last.earlier >= 0:
                out[OWN_CYCLE, column] = max(2 - quick_log(abs(cell.last - last.earlier - 1)), 0)
        artist = artist_of(table[tracks[column]], statistics.totals[tracks[column]])
        if artist:
            cell = history.cells[find(history.cells, -artist)]
            if cell.id:
                out[SAME_ARTIST, column] = cell.last == now
                out[ARTIST_EVENTS, column] = quick_log(cell.events / 2)
                out[ARTIST_SKIPS, column] = _odds(cell.skips / FULL, cell.heard / FULL, usual, 4.0)
                out[ARTIST_DECAYED, column] = quick_log(decayed(cell, now))
                out[ARTIST_DISTANCE, column] = max(3 - quick_log(now - cell.last), 0) / 2


@leaf
def _describe_shared(
    statistics: TrackStatistics, table: Rows, at: int, tracks: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    for column in range(start, stop):
        totals, track = statistics.totals[tracks[column]], table[tracks[column]]
        out[FANS, column] = quick_log(totals.fans / 2) - 1
        out[TREND, column] = quick_log(4 * totals.trend)
        out[SKIPS, column] = _odds(totals.skipped, totals.heard, USUAL_SKIPS, 4.0)
        out[VERDICTS, column] = quick_log(totals.skipped + totals.heard)
        out[OPENS, column] = 2 * (totals.openings + 0.5) / (totals.arrivals + 2)
        recency = recency_bin(at, track.released) if track.released else 0
        out[RECENCY + recency, column] = 1
        boosted = track.priority and recency == 0
        out[PRIORITY, column] = boosted
        for slot in range(SLOTS):
            mean, maximum = statistics.share_range[slot, 0], statistics.share_range[slot, 1]
            cold = is_cold(totals.shares[slot], track.released, statistics.slot_ends[slot])
            share = imputed_share(totals.shares[slot], cold, boosted, mean, maximum)
            out[SHARES + slot, column] = 2 * quick_log(share / mean) if mean > 0 else 0


@leaf
def describe_session(history: History, statistics: TrackStatistics, out: np.ndarray) -> None:
    head = history.head
    out[:] = 0
    out[BIAS] = 1
    for span, feature in enumerate((MOOD, PICKINESS, SURE_MOOD, SURE_PICKINESS)):
        out[feature] = 2 * quick_log(30 * _pickiness(head, span)) - 1.5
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
    skipped = action.kind == SKIP
    if not action.opens:
        _average(head, WAS_SAME_ARTIST, target[SAME_ARTIST])
        _average(head, WAS_OWN_NEXT, target[OWN_NEXT] > 0)
        _average(head, WAS_FOLLOWER, min(target[FOLLOWS], 1))
        _average(head, WAS_REPEAT, target[IN_SESSION])
        _average(head, WAS_NEAR, target[OWN_NEAR] + target[OWN_NEAR_EARLIER] > 0)
        _average(head, WAS_CANDIDATE, candidate)
        head.steering += 0.3 * ((not action.ours) - head.steering)
    else:
        for signal in range(SIGNALS):
            head.signals[0, signal] = head.signals[1, signal] = head.signals[2, signal]
    _average(head, WAS_NEW, target[NEW])
    _average(head, WAS_SKIPPED, skipped)
    head.skip_rate += (skipped - head.skip_rate) / min(head.count + 2, 300)
    if skipped or action.kind == PLAY:
        for span, rate in enumerate((0.2, 0.005, 0.2, 0.005)):
            share = heard if span < 2 else 1.0 * sure
            head.verdicts[span, 0] += share * (skipped - rate * head.verdicts[span, 0])
            head.verdicts[span, 1] += share * (1 - rate * head.verdicts[span, 1])
    surprise = heard * (_pickiness(head, 1) - skipped)
    for i in range(EMBEDDING):
        head.tastes[0, i] += (0.05 if skipped else 0.25) * (vector[i] - head.tastes[0, i])
        head.tastes[1, i] += (surprise * vector[i] - heard * head.tastes[1, i]) / min(head.count + 10, 200)


@inlined
def _average(head: Record, signal: int, value: float) -> None:
    head.signals[0, signal] = value
    head.signals[1, signal] += 0.3 * (value - head.signals[1, signal])
    head.signals[2, signal] += 0.03 * (value - head.signals[2, signal])
