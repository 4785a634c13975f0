"""A station: the artists that a radio plays, and the share of it that each should have.

Each anchor of the intent keeps a part of its weight for its own artist, and gives the rest to related ones. Places
then go to artists as seats go to parties (Sainte-Laguë's method): the next one to the greatest share divided by the
places had so far. That depends only on the intent and on the session's last tracks, so a radio does not drift, and is
the same whether it is asked for whole or a track at a time.
"""

import math

import numpy as np

from ..catalogue.songs import credited
from ..kernels import Number, Record, Rows, inlined, leaf
from ..listeners.history import History, length, rejected
from .environment import Environment, Station
from .evidence import INTENT_ARTIST
from .related import find_related
from .request import Request

# Chosen with `skipwise radio`, on artists who are not among its seeds.
OWN_SHARE = 0.24  # of a single anchor's artist. It grows with the number of anchors, to over a half.
STEEPNESS, NEAR = 4, 0.5  # the power by which an artist's pull falls, once they are under this much of the nearest's
HALF_RANK = 7.5  # the rank at which it has fallen to a quarter
FIRST_DIVISOR = 0.28  # under the method's 0.5, so that more artists get one place
FADE, RUN_FADE, REMEMBERED = 0.97, 0.5, 96  # of a place, with each later track: for shares, and for "just played"
LEAST_PULL = 6.0  # with less in all, few artists are related, and the anchor's own share grows
MOST_PLACES = 50  # that one artist's tracks may have among the candidates
WIDER, WIDENED = 0.3, 4  # the weight of related artists' related artists, and of how many at a time


@leaf
def tune_in(environment: Environment, history: History, request: Request) -> None:
    """Makes the station of the present intent."""
    station, intent = environment.station, environment.intent
    clear_station(station)
    _count_places(environment, history, request)
    anchors, squares = intent.anchors[: intent.size[0] if environment.style.focus else 0], 0.0
    for anchor in anchors:
        for other in anchors:
            squares += anchor.weight * other.weight * (anchor.artist == other.artist)
    own = 1 - (1 - OWN_SHARE) * (1 + math.sqrt(squares)) / 2
    own = own * environment.style.focus / (own * environment.style.focus + 1 - own)
    for anchor in anchors:
        if anchor.artist:
            _give(station, anchor.artist, anchor.weight * own, INTENT_ARTIST)
    for anchor in anchors:
        _give_related(environment, anchor.artist, anchor.track, anchor.weight * (1 - own))


@leaf
def widen_station(environment: Environment) -> None:
    """Adds those who are related to its heaviest artists that have not yet been widened."""
    station = environment.station
    for _ in range(WIDENED):
        best, most = -1, 0.0
        for cell in station.used[: station.size[0]]:
            found = station.cells[cell]
            if found.share > most and not found.widened and found.source != INTENT_ARTIST:
                best, most = cell, found.share
        if best >= 0:
            station.cells[best].widened = True
            _give_related(environment, station.cells[best].artist, -1, WIDER * most)


@leaf
def _give_related(environment: Environment, artist: Number, track: Number, weight: float) -> None:
    related, total, count = environment.related.artists[find_related(environment, artist, track)], 0.0, 0
    while count < len(related) and related[count].artist:
        total += _pull(related, count)
        count += 1
    for rank in range(min(count, 16 + int(200 * weight))):
        share = weight * _pull(related, rank) / max(total, LEAST_PULL)
        _give(environment.station, related[rank].artist, share, related[rank].source)


@inlined
def _pull(related: Rows, rank: int) -> float:
    nearness = min(related[rank].likeness / (NEAR * related[0].likeness), 1.0)
    return nearness**STEEPNESS / (1 + rank / HALF_RANK) ** 2


@leaf
def _count_places(environment: Environment, history: History, request: Request) -> None:
    """A skipped track has had its place too, unless its artist is now asked for."""
    table, now = environment.table, length(history.head) - 1
    places = run = 1.0
    for back in range(min(history.head.position, now + 1, REMEMBERED)):
        entry = history.entries[now - back]
        for credit in range(max(table[entry.track].credits, 1)):
            artist = credited(table, environment.by_artist, entry.track, credit) if credit else entry.artist
            asked = False
            for seed in request.seed_artists:
                asked |= seed == artist
            if artist and not (asked and rejected(entry)):
                cell = _enter(environment.station, artist)
                cell.places, cell.run = cell.places + places, cell.run + run
        places, run = FADE * places, RUN_FADE * run


@inlined
def quotient(cell: Record, more: Number) -> Number:
    """An artist's claim to a place, once they have had so many more."""
    return cell.share / (cell.places + FIRST_DIVISOR + more)


@inlined
def cell_of(station: Station, artist: Number) -> Record:
    """Blank for an artist whom it does not have."""
    return station.cells[_find(station, artist)]


@leaf
def clear_station(station: Station) -> None:
    for cell in station.used[: station.size[0]]:
        _blank(station.cells[cell])
    station.size[0] = 0


@inlined
def _give(station: Station, artist: Number, share: float, source: Number) -> None:
    cell = _enter(station, artist)
    cell.share, cell.source = cell.share + share, cell.source if cell.share else source


@inlined
def _enter(station: Station, artist: Number) -> Record:
    """When the station is full, further artists get a last cell that nothing reads."""
    place = _find(station, artist)
    if not station.cells[place].artist:
        if station.size[0] == len(station.used):
            return station.cells[len(station.cells) - 1]
        station.cells[place].artist, station.used[station.size[0]] = artist, place
        station.size[0] += 1
    return station.cells[place]


@inlined
def _find(station: Station, artist: Number) -> Number:
    mask = len(station.cells) - 2
    place = np.int64(artist) * 0x9E3779B1 >> 12 & mask
    while station.cells[place].artist and station.cells[place].artist != artist:
        place = (place + 1) & mask
    return place


@inlined
def _blank(cell: Record) -> None:
    cell.artist = cell.offered = cell.source = cell.widened = cell.spent = 0
    cell.share = cell.places = cell.run = cell.best = 0
