"""Everything outside the listener that goes into finding and describing candidates."""

from typing import NamedTuple

import numpy as np

from ...schemas.settings import Rules
from ..catalogue.postings import Postings
from ..catalogue.similarity import BLEND, Content
from ..catalogue.songs import MAX_CREDITS
from ..catalogue.statistics import EMBEDDING, TrackStatistics
from ..kernels import Rows
from ..kernels.top_k import TOP_K
from .pool import Pool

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
    direction: np.ndarray  # float32 [EMBEDDING]: toward what was liked, and away from the rest
    marks: np.ndarray  # bool [the low bits of an artist's row]: false if no such artist is among them


class Hearings(NamedTuple):
    """Working space for hearings.py: a hash table with chaining. An entry's age is 1 for the last; 0 ends a chain."""

    newest: np.ndarray  # int16 [the low bits of a song]: an age
    earlier: np.ndarray  # int16 [age]: the next of its chain


def new_intent() -> Intent:
    return Intent(np.zeros(MAX_ANCHORS, ANCHOR), np.zeros(1, np.int32))


def new_feedback() -> Feedback:
    artists, direction = np.zeros(MAX_FEEDBACK, ARTIST_FEEDBACK), np.zeros(EMBEDDING, np.float32)
    return Feedback(artists, np.zeros(1, np.int32), direction, np.zeros(512, bool))


def new_hearings() -> Hearings:
    return Hearings(np.zeros(2048, np.int16), np.zeros(513, np.int16))


def new_blends() -> np.ndarray:
    return np.zeros(PROBE_BLEND + 1, BLEND)


def new_nearest() -> np.ndarray:
    return np.zeros(128, TOP_K)


class RadioWeights(NamedTuple):
    """The terms of radio.py, in logits. Tuned with `skipwise radio`: see docs/radio.md."""

    intent_artist: float = 6.5
    intent_company: float = 3.0
    intent_embedding: float = 1.5
    intent_content: float = 4.0
    flow: float = 1.0
    familiarity: float = 1.0
    artist_run: float = 5.0
    artist_skips: float = 2.5
    fatigue: float = 1.0
    fatigue_seconds: float = 48 * 3600.0
    noise: float = 0.4
    artist_rating: float = 3.5
    feedback_embedding: float = 1.0
    feedback_content: float = 2.0


def radio_weights(rules: Rules) -> RadioWeights:
    usual = RadioWeights()
    return usual._replace(
        intent_artist=rules.focus * usual.intent_artist,
        intent_company=rules.focus * usual.intent_company,
        intent_embedding=rules.focus * usual.intent_embedding,
        intent_content=rules.focus * usual.intent_content,
        fatigue_seconds=max(3600.0 * rules.fatigue_hours, 1e-3),
    )


class Environment(NamedTuple):
    statistics: TrackStatistics
    table: Rows
    by_artist: Postings
    artist_keys: np.ndarray
    album_order: np.ndarray  # see `Albums.following`
    oddity_counts: np.ndarray
    content: Content
    launches: np.ndarray
    pool: Pool
    radio: RadioWeights
    latest: int
    length: int  # of a list
    variety: int  # new tracks that are sure to be candidates, so that the rules on artists and discoveries can be met
    # The rest is never replaced: see workspace.py.
    intent: Intent
    feedback: Feedback
    hearings: Hearings
    left_out: np.ndarray  # int64 [1]: see oddities.py
    blends: Rows
    nearest: Rows  # working space for sources/content.py
    period: int
    weighting: int
    artist_skips: int
    promoting: bool  # releases have a share of the lists
