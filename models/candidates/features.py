"""The features of a candidate. To add one, declare it here and fill it in one of the functions below.

Features are mostly in 0 to 3, and 0 unless filled. The first are the sources' evidence.
"""

import numpy as np

from ..catalogue.similarity import similarity
from ..catalogue.sparse import prefetch_row
from ..catalogue.statistics import EMBEDDING, SLOTS, TrackStatistics, artist_of
from ..kernels import Record, Rows, inlined, leaf, quick_log
from ..kernels.prefetch import prefetch
from ..listeners.history import FULL, History, artist_cell, decayed, length, own_cell, rejected
from ..rows import SKIP
from .declarations import FeatureTable
from .environment import SESSION_BLEND, TASTE_BLEND, Environment
from .evidence import EVIDENCE, SOURCES
from .feedback import artist_at, feedback_on
from .recency import BINS, imputed_share, is_cold, recency_bin

FEATURE_TABLE = FeatureTable(EVIDENCE)
_declare = FEATURE_TABLE.declare

# This listener and the track
NEW = _declare("new", "the listener has never had it")
OWN_EVENTS = _declare("own_events", "the listener's events for it")
OWN_HEARD = _declare("own_heard", "the listener's plays of it, weighted by attention")
OWN_SKIPS = _declare("own_skips", "the listener's log odds of skipping it, less their usual", relevance=-0.7)
OWN_DECAYED = _declare("own_decayed", "the listener's plays of it, the older counting less", choice=0.5)
OWN_DISTANCE = _declare("own_distance", "tracks since the listener last had it")
OWN_SILENCE = _declare("own_silence", "time since the listener last had it")
OWN_SKIPPED_LAST = _declare("own_skipped_last", "the listener skipped it the last time")
OWN_LAST_SHARE = _declare("own_last_share", "how much of it was played, if it was last skipped")
OWN_CYCLE = _declare("own_cycle", "how near it was, the last time, to the last track's previous play")
IN_SESSION = _declare("in_session", "it has been in this session", choice=-2)
IS_LAST = _declare("is_last", "it is the last track")

# This listener and its artist
SAME_ARTIST = _declare("same_artist", "it is by the last track's artist", choice=1.5)
ARTIST_EVENTS = _declare("artist_events", "the listener's events for its artist")
ARTIST_SKIPS = _declare("artist_skips", "the same log odds as own_skips, for its artist", relevance=-0.4)
ARTIST_DECAYED = _declare("artist_decayed", "the listener's plays of its artist, the older counting less")
ARTIST_DISTANCE = _declare("artist_distance", "how lately the listener had its artist")
ARTIST_RATING = _declare("artist_rating", "its artist's likes less dislikes, the older counting less")
ARTIST_SKIPS_NOW = _declare("artist_skips_now", "its artist's skips in a row in this session, the quick counting more")

# Its likeness to other tracks
LIKE_LAST = _declare("cosine_last", "cosine of its embedding with the last track's")
LIKE_RECENT = _declare("cosine_recent", "cosine of its embedding with the last few tracks'")
LIKE_LASTING = _declare("cosine_lasting", "cosine of its embedding with what the listener tends to keep")
CONTENT_SESSION = _declare(
    "content_session", "cosine of its tags and vector with the session's last tracks'", choice=1.5, relevance=0.3
)
CONTENT_TASTE = _declare(
    "content_taste",
    "cosine of its tags and vector with what the listener lately kept and liked",
    choice=1,
    relevance=0.5,
)

# Everyone and the track
FANS = _declare("fans", "its heard plays, a listener's n-th counting 1/n")
ARRIVALS = _declare("arrivals", "fans, counting also skips and unheard plays")
TREND = _declare("trend", "fans, the older counting less")
SKIPS = _declare("skips", "all listeners' log odds of skipping it, less the usual", relevance=-0.7)
VERDICTS = _declare("verdicts", "how many heard plays and skips those odds rest on")
OPENS = _declare("opens", "how often it opens a run by its artist, as an album's first track does")
PRIORITY = _declare("priority", "it has priority, and is in the first recency bin")
SHARES, *_ = (
    _declare(f"share_{slot}", "its share of all streams, in each of the last batch runs") for slot in range(SLOTS)
)
RECENCY, *_ = (_declare(f"recency_{age}", "its age, one-hot: a day, a week, four weeks, more") for age in range(BINS))

FEATURES = len(FEATURE_TABLE)
USUAL_SKIPS = 0.25  # the prior share of skips among tracks that are heard


@inlined
def _odds(skips: float, kept: float, usual: float, strength: float) -> float:
    """The log odds of a skip less those of `usual`, shrunk toward it by `strength` imaginary events."""
    return 2 * (quick_log(skips / (strength * usual)) - quick_log(kept / (strength * (1 - usual))))


@inlined
def pickiness(head: Record, span: int) -> float:
    return (head.verdicts[span, 0] + USUAL_SKIPS) / (head.verdicts[span, 1] + 1)


@inlined
def prefetch_features(statistics: TrackStatistics, history: History, track: int, cell: Record) -> None:
    """What `describe` will read of a track, whose cell in the listener's index this is."""
    prefetch_row(statistics.totals, track)
    prefetch_row(statistics.embedding, track)
    prefetch(history.entries, cell.last)


@leaf
def describe(
    environment: Environment, history: History, at: int, tracks: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Fills the columns `start` to `stop` of a set's features, but for the evidence."""
    statistics, table = environment.statistics, environment.table
    for feature in range(SOURCES, FEATURES):
        for column in range(start, stop):
            out[feature, column] = 0
    _describe_own(history, statistics, table, at, tracks, start, stop, out)
    _describe_shared(statistics, table, at, tracks, start, stop, out)
    if environment.feedback.size[0]:
        _describe_feedback(environment, tracks, start, stop, out)
    if environment.content.present:
        _describe_content(environment, tracks, start, stop, out)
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
    last, usual = entries[max(now, 0)], min(max(pickiness(head, 1), 0.02), 0.9)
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
            out[OWN_SKIPPED_LAST, column] = rejected(entry)
            out[OWN_LAST_SHARE, column] = entry.share / FULL if entry.kind == SKIP else 0
            out[IN_SESSION, column] = entry.session == head.session
            out[IS_LAST, column] = cell.last == now
            if last.earlier >= 0:
                out[OWN_CYCLE, column] = max(2 - quick_log(abs(cell.last - last.earlier - 1)), 0)
        artist = artist_of(table[tracks[column]], statistics.totals[tracks[column]])
        if artist:
            cell = artist_cell(history, artist)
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
        out[ARRIVALS, column] = quick_log(totals.arrivals / 2) - 1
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
def _describe_feedback(environment: Environment, tracks: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    for column in range(start, stop):
        rating = skips = np.float32(0)
        for credit in range(max(environment.table[tracks[column]].credits, 1)):
            place = feedback_on(environment.feedback, artist_at(environment, tracks[column], credit))
            if place >= 0:
                found = environment.feedback.artists[place]
                rating, skips = rating + found.rating, max(skips, found.skips)
        if rating or skips:
            out[ARTIST_RATING, column] = np.sign(rating) * min(4 * quick_log(abs(rating)), 2.5)
            out[ARTIST_SKIPS_NOW, column] = 4 * quick_log(skips)


@leaf
def _describe_content(environment: Environment, tracks: np.ndarray, start: int, stop: int, out: np.ndarray) -> None:
    for feature, blend in ((CONTENT_SESSION, SESSION_BLEND), (CONTENT_TASTE, TASTE_BLEND)):
        for column in range(start, stop):
            out[feature, column] = 2 * similarity(environment.blends[blend], environment.content, tracks[column])
