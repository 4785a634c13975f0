"""The rows that pass between the four steps.

A row that leaves the process names listeners and tracks by key, a hash of the id, since each process numbers its
own catalogue. `offset` is the event's offset in its partition, by which every step applies a row once.
"""

from collections.abc import Collection

import numpy as np
import xxhash

SKIP, PLAY, STOP, END, FORGET = range(5)  # the last two are no events: a session has expired, a listener is erased
KINDS = {"skip": SKIP, "play": PLAY, "stop": STOP}

LISTENER_FEATURES = 30
TRACK_INPUTS = 10  # what the attention network is told about a track
BEFORE = 4  # earlier tracks of the session that a track is counted as a neighbour of

_EVENT = [
    ("listener", "i8"),
    ("offset", "i8"),
    ("at", "i8"),  # milliseconds
    ("profile", "i8"),  # see listeners/profile.py
    ("streak", "i4"),  # untouched plays just before it
    ("kind", "u1"),
    ("opens", "u1"),  # it is the first of its session
    ("present", "u1"),  # the listener is surely there: they skipped the previous track, or touched this one
    ("ours", "u1"),  # a recommendation led to it
]

# sessions to relevance
ACTION = np.dtype(
    [*_EVENT, ("seed", "u8"), ("track", "i4"), ("catalogue_size", "i4")]
)  # known: the catalogue's size by then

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
        ("serial", "i4"),  # its place in the listener's history
        ("relevance", "f4"),
        ("skip_rate", "f4"),  # the listener's, over hundreds of events
        ("inputs", "f4", (TRACK_INPUTS,)),
    ]
)

# attention to relevance; `weight` is as for a play, whatever the kind
REWARD = np.dtype(
    [("listener", "i8"), ("offset", "i8"), ("serial", "i4"), ("kind", "u1"), ("attention", "f4"), ("weight", "f4")]
)

# attention to batch; `heard` is the chance that somebody was listening, given what happened
COUNT = np.dtype([("offset", "i8"), ("at", "i8"), ("kind", "u1"), *_COUNTED, ("heard", "f4")])


def key_of(name: str) -> int:
    """63 bits that stand for an id."""
    return xxhash.xxh3_64_intdigest(name.encode()) >> 1


# NumPy copies structured rows field by field, and compares dtypes likewise. These two move them as plain bytes.


def joined(parts: Collection[np.ndarray]) -> np.ndarray:
    return np.frombuffer(bytearray().join(part.view(np.uint8).data for part in parts), next(iter(parts)).dtype)


def picked(rows: np.ndarray, which: np.ndarray) -> np.ndarray:
    return rows.view(f"V{rows.itemsize}")[which].view(rows.dtype)
