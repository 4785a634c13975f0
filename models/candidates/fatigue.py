"""How tired a listener is of a song: from its last hearings, and from our having just listed it."""

import math

import numpy as np

from ..kernels import Number, Record, inlined, leaf
from ..listeners.history import History, length, own_cell
from .environment import Environment
from .hearings import heard_before
from .request import Request

HEARINGS = 3  # the latest, that tire a track
LISTED = 3.0  # hearings that a place in the last such list counts as
USUAL_REPEATS, PRIOR_TRACKS = 0.2, 30  # the prior share of a listener's own tracks that repeat the day before


@leaf
def fatigue(environment: Environment, history: History, request: Request, track: Number, at: int) -> float:
    """1 for each hearing just now, in whichever version."""
    entries, cell, span = history.entries, own_cell(history, track), environment.style.fatigue_seconds
    song, listed = environment.table[track].song, request.listed
    place = np.searchsorted(listed, song) if len(listed) else 0
    total = LISTED if place < len(listed) and listed[place] == song else 0.0
    place = cell.last if cell.id else -1
    for _ in range(HEARINGS):
        if place >= 0:
            total += math.exp(-max(at / 1000 - entries[place].seconds, 0) / span)
            place = entries[place].earlier
    age = 0
    for _ in range(HEARINGS):
        age = heard_before(environment, history, track, age)
        if not age:
            break
        entry = entries[length(history.head) - age]
        total += math.exp(-max(at / 1000 - entry.seconds, 0) / span) if entry.track != track else 0.0
    return total


@inlined
def aversion(head: Record) -> float:
    """How much this listener minds repeats, learnt from how seldom the tracks that they put on themselves are such."""
    rate = (head.repeats[0] + USUAL_REPEATS * PRIOR_TRACKS) / (head.repeats[1] + PRIOR_TRACKS)
    return -math.log(min(max(rate, 0.05), 0.35))
