"""The rows that pass between the four steps.

A row that leaves the process names listeners and tracks by key, a hash of the id, since each process numbers its
own catalogue. `offset` is the event's offset in its partition, by which every step applies a row once.
"""

import struct
from collections.abc import Collection, Iterable
from itertools import starmap

import numpy as np
import xxhash

from ..schemas.internal import open_as

SKIP, PLAY, STOP = range(3)
END, FORGET, ASK = range(3, 6)  # no events: a session has expired, a listener is erased, a list is asked for
KINDS = {"skip": SKIP, "play": PLAY, "stop": STOP}

LISTENER_FEATURES = 30
LONGEST = 65535  # seconds that a row can state
TRACK_INPUTS = 10  # what attention is told about a track
BEFORE = 4  # earlier tracks of the session that a track is counted as a neighbour of

_WIDE = str.maketrans("lL", "qQ")  # NumPy's letters for 64 bits, and those of `struct`
_EVENT = [
    ("listener", "i8"),
    ("offset", "i8"),
    ("at", "i8"),  # milliseconds
    ("profile", "i8"),  # see listeners/profile.py
    ("streak", "i4"),  # untouched plays just before it; relevance finds them in the history
    ("kind", "u1"),
    ("opens", "u1"),  # it is the first of its session
    ("present", "u1"),  # the listener is surely there: they skipped the previous track, or chose or touched this
    ("ours", "u1"),  # a recommendation led to it
]

# sessions to relevance
ACTION = np.dtype(
    [
        *_EVENT,
        ("seed", "u8"),
        ("track", "i4"),
        ("catalogue_size", "i4"),  # by the event's time
        ("chosen", "u1"),  # the listener started it by hand
        ("share", "u1"),  # of the track that was played, out of 255; 0 if unknown
        ("touched", "u1"),  # the listener chose it, or touched the player since the last track
        ("lasts", "u2"),  # seconds, if it is a long track: see clock.py
        ("late", "u1"),  # the listener has a later track already; relevance finds its `opens` and `present`
        ("silence", "u2"),  # seconds since the track before it ended; 0 if unknown
    ]
)

_pack_action = struct.Struct("=" + "".join(ACTION[name].char for name in ACTION.names or ()).translate(_WIDE)).pack

_COUNTED = [
    ("track", "i8"),
    ("before", "i8", (BEFORE,)),  # nearest first, 0 where the session had not begun
    ("familiarity", "u2"),  # the listener's earlier events with this track
    ("habit", "u2"),  # about how many of those followed the same track as now
    ("fresh", "u1"),  # the listener has not had this track in the last T hours
    ("influence", "u1"),  # 0 once the listener has reached the contribution cap for this model
]

# relevance to attention
POSITIVE = np.dtype(
    [
        *_EVENT,
        *_COUNTED,
        ("serial", "i4"),  # how many of the listener's tracks arrived before it
        ("relevance", "f4"),
        ("skip_rate", "f4"),  # the listener's, over hundreds of events
        ("inputs", "f4", (TRACK_INPUTS,)),
        ("finished", "u1"),  # a skip so near the track's end that it is no rejection
        ("late", "u1"),
        ("chosen", "u1"),
        ("silence", "u2"),  # as in ACTION; the longest after a stop
        ("pickiness", "f4"),  # the listener's share of skips among the tracks that they surely heard
    ]
)

# attention to relevance; `weight` is as for a play, whatever the kind
REWARD = np.dtype(
    [
        ("listener", "i8"),
        ("offset", "i8"),
        ("serial", "i4"),
        ("kind", "u1"),
        ("attention", "f4"),
        ("weight", "f4"),
        ("seconds", "u4"),  # the event's time
        ("late", "u1"),
    ]
)

# attention to batch; `heard` is the chance that somebody was listening, given what happened, and `worn` the share of
# the event that other listeners learn nothing from, since it is a repeat
COUNT = np.dtype([("offset", "i8"), ("at", "i8"), ("kind", "u1"), *_COUNTED, ("heard", "f4"), ("worn", "f4")])

open_as(POSITIVE, REWARD, COUNT)  # they are stored, so their new fields go last


def key_of(name: str) -> int:
    """63 bits that stand for an id."""
    return xxhash.xxh3_64_intdigest(name.encode()) >> 1


def actions_of(fields: Iterable[tuple[int, ...]]) -> np.ndarray:
    """ACTION rows, each from its fields in order."""
    return np.frombuffer(bytearray().join(starmap(_pack_action, fields)), ACTION)


# NumPy makes, copies and compares structured rows field by field. These three treat them as plain bytes.


def blank(count: int, dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(bytearray(count * dtype.itemsize), dtype)


def joined(parts: Collection[np.ndarray]) -> np.ndarray:
    """Of one dtype."""
    return np.frombuffer(bytearray().join([part.tobytes() for part in parts]), next(iter(parts)).dtype)


def picked(rows: np.ndarray, which: np.ndarray) -> np.ndarray:
    """`which` is a mask, or places."""
    return rows.compress(which) if which.dtype == bool else rows.take(which)
