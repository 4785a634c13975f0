"""Tracks by a station's artists: as many of each as they may get places, their better-loved ones first."""

import numpy as np

from ...catalogue.postings import member, member_count
from ...kernels import Number, Record, inlined, leaf, uniform
from ...listeners.history import OURS, History, artist_cell, own_cell, rejected
from ..environment import Environment
from ..exclusion import exclusion_of
from ..fatigue import fatigue
from ..filters import passes
from ..pool import STRIDE, add
from ..request import Request
from ..station import MOST_PLACES, quotient, widen_station

AMOUNT = 0.02
STEPS = 5  # each with twice the places; from the third on, the station is widened too
# The share of an artist from outside the station; and if it has found under so many tracks beside its leading artist's.
OUTSIDE, OUTSIDE_NEEDED, FEW = 1e-5, 0.02, 12
TIRED = 0.3  # a track that is more so is offered, but takes no place
OWN_PLAYS = 24  # the listener's latest of an artist, that are looked through
MISSES = 12  # of an artist's tracks in a row that fail the filters, after which the others are not tried


@leaf
def from_station(environment: Environment, history: History, request: Request, action: Record, wanted: int) -> int:
    """Returns how many tracks it has found that the listener may have now. It widens the station to find `wanted`."""
    station, found, most = environment.station, 0, 0
    for step in range(STEPS):
        if step > 1:
            widen_station(environment)
        least = _least_quotient(environment, wanted << step)
        for place in station.used[: station.size[0]]:
            cell = station.cells[place]
            places = _places(environment, cell, least)
            if places > cell.offered - 1 and places and not cell.spent:
                found += _from_artist(environment, history, request, action, cell, places + 1)
                most = max(most, cell.offered)
        if found >= wanted:
            break
    station.outside[0] = OUTSIDE_NEEDED if found - most < FEW else OUTSIDE
    return found


@leaf
def _least_quotient(environment: Environment, places: int) -> float:
    """That still gets one of so many places."""
    station, low, high = environment.station, 1e-9, 3.0
    for _ in range(10):
        middle, total = np.sqrt(low * high), 0
        for place in station.used[: station.size[0]]:
            total += _places(environment, station.cells[place], middle)
        low, high = (middle, high) if total >= places else (low, middle)
    return low


@inlined
def _places(environment: Environment, cell: Record, least: float) -> int:
    if cell.spent:
        return cell.offered
    places = (quotient(cell, 0) / least - 1) * (cell.share / quotient(cell, 0)) + 1 if cell.share else 0.0
    return int(min(max(places, 0.0), environment.style.per_artist or MOST_PLACES))


@leaf
def _from_artist(
    environment: Environment, history: History, request: Request, action: Record, cell: Record, places: int
) -> int:
    """A third may be tracks that the listener has put on, and a share must be new to them."""
    artist, before, discoveries = cell.artist, cell.offered, environment.style.discoveries
    own, entries = artist_cell(history, artist), history.entries
    place = own.last if own.id and discoveries < 1 else -1
    for _ in range(OWN_PLAYS):
        if place < 0 or cell.offered >= (places + 1) // 3:
            break
        if entries[place].earlier >= 0 and entries[place].origin != OURS and not rejected(entries[place]):
            _offer(environment, history, request, action, cell, entries[place].track, False)
        place = entries[place].earlier_by_artist
    top, size = environment.statistics.artist_tracks[artist], member_count(environment.by_artist, artist)
    start, misses = int(uniform(action.seed, artist) * size), 0
    for i in range(len(top) + min(size, 8 * MOST_PLACES)):
        if cell.offered >= places:
            return cell.offered - before
        if i >= len(top):
            track = member(environment.by_artist, artist, (start + i * STRIDE) % size)
        elif top[i].weight > 0:
            track = top[i].track
        else:
            continue
        only_new = cell.offered >= int(places * (1 - discoveries))
        misses = 0 if _offer(environment, history, request, action, cell, track, only_new) else misses + 1
        if misses == MISSES:
            break
    cell.spent = True
    return cell.offered - before


@leaf
def _offer(
    environment: Environment,
    history: History,
    request: Request,
    action: Record,
    cell: Record,
    track: Number,
    only_new: bool,
) -> bool:
    """Returns whether the track passes the filters."""
    pool, own = environment.pool, own_cell(history, track)
    # A track whose artist is only guessed has no name to show.
    if pool.place[track] or track >= action.catalogue_size or not environment.table[track].artist_row:
        return True
    if not passes(environment, request.filters, track, action.at):
        return False
    if (only_new and own.id) or exclusion_of(environment, history, request, track, own):
        return True
    tired = fatigue(environment, history, request, track, action.at) > TIRED
    if not tired or pool.size[0] < pool.size[1] // 2:
        add(pool, track, cell.source, AMOUNT)
        environment.station.claims[pool.place[track]] = quotient(cell, cell.offered) * (0.1 if tired else 1.0)
        cell.offered += not tired
    return True
