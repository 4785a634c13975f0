"""Tracks near the session's intent, and those that the listener has liked or keeps coming back to."""

import numpy as np

from ...kernels import Record, Rows, inlined, leaf, uniform
from ...listeners.history import OURS, History, artist_cell, length, own_cell, rejected
from ..environment import Environment
from ..evidence import FAVOURITE, INTENT_OWN, INTENT_SIMILAR, LIKED
from ..pool import Pool, add, add_top
from ..request import Request
from .own import together

REACH = 8  # entries to either side of an occasion


@leaf
def from_company(environment: Environment, history: History) -> None:
    """What has been played near each anchor. It is all there is where tracks have no artists, or before a model."""
    pool, statistics, intent = environment.pool, environment.statistics, environment.intent
    for anchor in intent.anchors[: intent.size[0]]:
        count, occasions = 2 + int(30 * anchor.weight), 1 + int(8 * anchor.weight)
        if anchor.track >= 0:
            _from_neighbours(environment, anchor.track, count, anchor.weight)
            _from_company(pool, history, own_cell(history, anchor.track), False, occasions, anchor.weight)
        if anchor.artist and anchor.weight > 0.1:
            for entry in statistics.artist_tracks[anchor.artist, : 1 + int(3 * anchor.weight)]:
                if entry.weight > 0:
                    _from_neighbours(environment, entry.track, count, anchor.weight / 3)
            _from_company(pool, history, artist_cell(history, anchor.artist), True, occasions, anchor.weight / 2)


@inlined
def _from_neighbours(environment: Environment, track: int, count: int, weight: float) -> None:
    statistics = environment.statistics
    scale = 4 * weight / (statistics.totals[track].company + 16)
    add_top(environment.pool, statistics.neighbours[track, :count], INTENT_SIMILAR, scale)


@leaf
def _from_company(pool: Pool, history: History, cell: Record, by_artist: bool, occasions: int, weight: float) -> None:
    """What the listener kept around their last occasions of a track or an artist. Occasions that are close together
    count once, or one album would use them all up."""
    entries: Rows = history.entries
    now = length(history.head) - 1 - history.head.position
    place, used = cell.last if cell.id else -1, now + REACH + 1
    for _ in range(256):
        if place < 0 or occasions == 0:
            break
        if place <= now and place < used - REACH and entries[place].origin != OURS:
            used, occasions = place, occasions - 1
            for other in range(place - REACH, place + REACH + 1):
                if together(entries, place, other, now) and not rejected(entries[other]):
                    add(pool, entries[other].track, INTENT_OWN, 0.2 * weight / (3 + abs(other - place)))
        place = entries[place].earlier_by_artist if by_artist else entries[place].earlier


@leaf
def from_likes(pool: Pool, request: Request) -> None:
    for i in range(len(request.rated)):
        if request.liked[i]:
            add(pool, request.rated[i], LIKED, 0.05)


@leaf
def from_old_favourites(pool: Pool, history: History, action: Record) -> None:
    """A sample of what the listener has put on more than once, since fatigue rules out their latest favourites."""
    for draw in range(48 if length(history.head) else 0):
        entry = history.entries[np.int64(uniform(action.seed, draw) * length(history.head))]
        if entry.earlier >= 0 and entry.origin != OURS and not rejected(entry):
            add(pool, entry.track, FAVOURITE, 0.02)
