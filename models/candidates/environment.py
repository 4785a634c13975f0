"""Everything outside the listener that goes into finding and describing candidates."""

from typing import NamedTuple

import numpy as np

from ...schemas.settings import Rules
from ..catalogue.likeness import RANK, Listening
from ..catalogue.postings import Postings
from ..catalogue.similarity import BLEND, Content
from ..catalogue.songs import MAX_CREDITS
from ..catalogue.statistics import TrackStatistics
from ..kernels import Rows
from ..kernels.top_k import TOP_K
from .pool import POOL, Pool

MAX_ANCHORS = 256
ANCHOR = np.dtype([("track", "i4"), ("artist", "i4"), ("weight", "f4")])  # the track is -1 for an artist alone
ARTIST_FEEDBACK = np.dtype(
    [
        ("artist", "i4"),
        ("rating", "f4"),
        ("skips", "f4"),  # in a row, each by the share that was not played
        ("quick_skips", "i4"),
        ("since", "i8"),  # the place in the history from which skips count
    ]
)
MAX_FEEDBACK = 128 * MAX_CREDITS  # artists: those of 64 ratings and 64 skips
RELATED_ARTIST = np.dtype([("artist", "i4"), ("likeness", "f4"), ("source", "i4")])  # the source is a kind of evidence
RELATED = 100  # artists that are found for one
STATION_ARTIST = np.dtype(
    [
        ("artist", "i4"),
        ("share", "f4"),
        ("places", "f4"),  # that they have had in the session, the earlier counting less
        ("run", "f4"),  # likewise, but fading within a few tracks
        ("best", "f4"),  # see `follow_station`
        ("offered", "i4"),  # tracks
        ("source", "i4"),
        ("widened", "u1"),
        ("spent", "u1"),  # they have no more tracks to offer
    ],
    align=True,
)
# Blends: see blends.py. The last two are feedback.py's and sources/content.py's.
SESSION_BLEND, TASTE_BLEND, INTENT_BLEND, FEEDBACK_BLEND, PROBE_BLEND = range(5)


class Intent(NamedTuple):
    """Working space for intent.py: what a list should sound like. The weights sum to 1."""

    anchors: Rows
    size: np.ndarray  # int32 [1]


class Feedback(NamedTuple):
    """Working space for feedback.py: what the listener has lately liked, disliked and skipped."""

    artists: Rows
    size: np.ndarray  # int32 [1]
    direction: np.ndarray  # float32 [RANK]: toward the artists who were liked, and away from the rest
    marks: np.ndarray  # bool [the low bits of an artist's row]: false if no such artist is among them


class Hearings(NamedTuple):
    """Working space for hearings.py: a hash table with chaining. An entry's age is 1 for the last; 0 ends a chain."""

    newest: np.ndarray  # int16 [the low bits of a song]: an age
    earlier: np.ndarray  # int16 [age]: the next of its chain


class Station(NamedTuple):
    """Working space for station.py: a hash table by artist."""

    cells: Rows  # STATION_ARTIST
    used: np.ndarray  # int32: the cells in use
    size: np.ndarray  # int32 [1]
    outside: np.ndarray  # float32 [1]: the share of an artist whom it does not have
    claims: np.ndarray  # float32 [place in the pool]: the quotient by which the track was offered, or 0


class Related(NamedTuple):
    """Working space for related.py: its results for the latest seeds."""

    seeds: np.ndarray  # int64 [slot, (seed, stamp)]
    artists: Rows  # RELATED_ARTIST [slot, RELATED]
    stamp: np.ndarray  # int64 [1]: it changes with all that they depend on
    shortlist: Rows


def new_station() -> Station:
    cells, used = np.zeros(4096 + 1, STATION_ARTIST), np.zeros(2560, np.int32)
    return Station(cells, used, np.zeros(1, np.int32), np.ones(1, np.float32), np.zeros(POOL, np.float32))


def new_related() -> Related:
    artists, shortlist = np.zeros((4096, RELATED), RELATED_ARTIST), np.zeros(2 * RELATED, RELATED_ARTIST)
    return Related(np.zeros((len(artists), 2), np.int64), artists, np.zeros(1, np.int64), shortlist)


def new_intent() -> Intent:
    return Intent(np.zeros(MAX_ANCHORS, ANCHOR), np.zeros(1, np.int32))


def new_feedback() -> Feedback:
    artists, direction = np.zeros(MAX_FEEDBACK, ARTIST_FEEDBACK), np.zeros(RANK, np.float32)
    return Feedback(artists, np.zeros(1, np.int32), direction, np.zeros(512, bool))


def new_hearings() -> Hearings:
    return Hearings(np.zeros(2048, np.int16), np.zeros(513, np.int16))


def new_blends() -> np.ndarray:
    return np.zeros(PROBE_BLEND + 1, BLEND)


def new_nearest() -> np.ndarray:
    return np.zeros(128, TOP_K)


class Style(NamedTuple):
    """The settings that shape a list's candidates, as a query may have changed them."""

    length: int
    per_artist: int
    discoveries: float
    focus: float
    fatigue_seconds: float
    radio: bool = False  # it is one, whatever the listener has been doing
    noise: bool = True

    @classmethod
    def of(cls, rules: Rules, radio: bool = False, noise: bool = True) -> "Style":
        fatigue = max(3600.0 * rules.fatigue_hours, 1e-3)
        return cls(rules.tracks, rules.per_artist, float(rules.discoveries), float(rules.focus), fatigue, radio, noise)


class Environment(NamedTuple):
    statistics: TrackStatistics
    table: Rows
    by_artist: Postings
    artist_keys: np.ndarray
    album_order: np.ndarray  # see `Albums.following`
    oddity_counts: np.ndarray
    content: Content
    listening: Listening
    launches: np.ndarray
    pool: Pool
    style: Style
    latest: int
    variety: int  # new tracks that are sure to be candidates, so that the rules on artists and discoveries can be met
    # The rest is never replaced: see workspace.py.
    intent: Intent
    station: Station
    related: Related
    feedback: Feedback
    hearings: Hearings
    left_out: np.ndarray  # int64 [1]: see oddities.py
    blends: Rows
    nearest: Rows  # working space for sources/content.py
    period: int
    weighting: int
    artist_skips: int
    promoting: bool  # releases have a share of the lists
