"""Finds a song among a listener's latest entries, under any of its ids. Their history is indexed by track alone."""

import numpy as np

from ..catalogue.songs import same_song
from ..kernels import Number, inlined, leaf
from ..listeners.history import History, length
from .environment import Environment

FATIGUE_SPANS = 3  # after so many, a hearing counts a twentieth


@leaf
def index_hearings(environment: Environment, history: History, at: int, radio: bool) -> None:
    """Indexes this session's entries and, for a radio, those that still tire a song."""
    (newest, earlier), entries, now = environment.hearings, history.entries, length(history.head) - 1
    most, since = min(now + 1, len(earlier) - 1), at / 1000 - FATIGUE_SPANS * environment.style.fatigue_seconds
    count = min(history.head.position, most)
    while radio and count < most and entries[now - count].seconds > since:
        count += 1
    for bucket in range(len(newest)):
        newest[bucket] = 0
    for age in range(count, 0, -1):
        bucket = environment.table[entries[now + 1 - age].track].song & (len(newest) - 1)
        earlier[age], newest[bucket] = newest[bucket], age


@inlined
def heard_before(environment: Environment, history: History, track: Number, age: Number) -> int:
    """How many entries ago the track's song was heard before the hearing `age`, or 0. An `age` of 0 finds the last."""
    (newest, earlier), table, end = environment.hearings, environment.table, length(history.head)
    age = np.int64(earlier[age] if age else newest[table[track].song & (len(newest) - 1)])
    while age and not same_song(table[history.entries[end - age].track], table[track]):
        age = np.int64(earlier[age])
    return age
