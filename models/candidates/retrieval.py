"""Finds the candidates for a listener's next track, and records the evidence that each source had for them."""

from typing import NamedTuple

import numpy as np

from ..catalogue.statistics import TrackStatistics
from ..kernels import Record, Rows, inlined, leaf, scramble
from ..listeners.history import History, find, length
from ..rows import SKIP

POOL = 1000  # tracks that the sources may name, of which the best become candidates
STRETCH = 48  # entries to either side
GAIN = 64.0  # by which evidence is multiplied before it is squashed into a feature
LAUNCH = 1.0  # the TRENDING evidence of a new release, above that of any other track
_STRIDE = 2**31 - 1  # a prime, so that it visits every row of the catalogue, and not an album at a time

(
    OWN_NEXT,  # the listener has played it right after the last track
    OWN_LAST,  # ... on the most recent occasion
    OWN_MATCH,  # ... after the last two tracks or more
    OWN_AHEAD,  # ... a few places after the last track, or two after the one before
    OWN_BEFORE,  # ... right before the last track
    OWN_NEAR,  # ... near the last track
    OWN_NEAR_EARLIER,  # ... near the tracks before it
    OWN_SESSION,  # ... in the stretches of their past that share most with the last several tracks
    OWN_ARTIST,  # it is among the listener's latest by the session's last artists
    FAVOURITE,
    RECENT,  # it was in their last sessions
    FOLLOWS,  # for everyone, it follows the last track
    FOLLOWS_EARLIER,  # ... or the one before
    TWO_STEPS,  # ... or the last track's followers
    NEIGHBOUR,
    NEIGHBOUR_EARLIER,
    ARTIST_TOP,
    TRENDING,
) = range(18)
SOURCES = 18

# How much each kind of evidence counts in the cut from the pool to the candidates. The policy does the ranking.
PRERANK_WEIGHTS = np.array([4, 4, 4, 1.5, 0.6, 1.5, 1.5, 1.5, 0.8, 0.25, 0.5, 6, 1.5, 1.5, 2, 2, 1, 0.02], np.float32)


class Pool(NamedTuple):
    """Working space for one answer."""

    place: np.ndarray  # int16 [catalogue row]: its place in the pool, or 0. Place 0 takes what does not fit.
    tracks: np.ndarray  # int32 [POOL]
    evidence: np.ndarray  # float32 [POOL, SOURCES]
    size: np.ndarray  # int32 [2]: places in use, and how many may be
    keys: np.ndarray  # int64 [POOL]


def new_pool(catalogue_rows: int) -> Pool:
    return Pool(
        np.zeros(catalogue_rows, np.int16),
        np.zeros(POOL, np.int32),
        np.zeros((POOL, SOURCES), np.float32),
        np.array([1, POOL], np.int32),
        np.zeros(POOL, np.int64),
    )


@inlined
def add(pool: Pool, track: int, source: int, amount: float) -> None:
    place = pool.place[track]
    if place == 0 and pool.size[0] < pool.size[1]:
        place = pool.size[0]
        pool.size[0] += 1
        pool.place[track], pool.tracks[place] = place, track
    pool.evidence[place, source] += np.float32(amount)


@leaf
def clear(pool: Pool) -> None:
    for place in range(pool.size[0]):
        pool.place[pool.tracks[place]] = 0
        for source in range(SOURCES):
            pool.evidence[place, source] = 0
    pool.size[0], pool.size[1] = 1, POOL


@leaf
def gather(pool: Pool, history: History, statistics: TrackStatistics) -> None:
    """Fills the pool from the listener's own history and from everyone's."""
    now = length(history.head) - 1
    if now < 0:
        return
    for back in range(min(4, history.head.position)):
        _from_everyone(pool, statistics, history.entries[now - back].track, back)
        _from_own_past(pool, history.entries, now, back)
    found = 0
    for place in range(now, now - min(12, history.head.position), -1):
        artist = history.entries[place].artist
        if artist and history.cells[find(history.cells, -artist)].last == place and found < 4:
            _from_artist(pool, statistics, history.entries, place, 1 / (1 + 2 * found))
            found += 1
    _add_top(pool, history.favourites, FAVOURITE, 0.02)
    _from_like_sessions(pool, history.entries, now, history.head.position)
    for place in range(now, max(now - 6, -1), -1):
        add(pool, history.entries[place].track, FAVOURITE, 0.02)
    start = now - history.head.position
    for place in range(start, max(start - 32, -1), -1):
        add(pool, history.entries[place].track, RECENT, 0.02)


@leaf
def _from_artist(pool: Pool, statistics: TrackStatistics, entries: Rows, place: int, scale: float) -> None:
    top = statistics.artist_tracks[entries[place].artist, : 32 if scale == 1 else 8]
    _add_top(pool, top, ARTIST_TOP, 0.1 * scale / (1.0 + top[0].weight))
    place, amount = entries[place].earlier_by_artist, 0.04 * scale
    for _ in range(48 if scale == 1 else 16):
        if place < 0:
            break
        add(pool, entries[place].track, OWN_ARTIST, amount)
        place, amount = entries[place].earlier_by_artist, amount * 0.98


@leaf
def _from_like_sessions(pool: Pool, entries: Rows, now: int, position: int) -> None:
    """A playlist on shuffle never repeats its order, but its tracks keep turning up in the same stretch."""
    places, count = pool.keys, 0  # free until the pool is cut
    for back in range(min(8, position)):
        place = entries[now - back].earlier
        for _ in range(6):
            if place < 0:
                break
            if place <= now - position:
                places[count] = place
                count += 1
            place = entries[place].earlier
    for _ in range(2):
        centre, most = 0, 1
        for i in range(count):
            near = 0
            for j in range(count):
                near += abs(places[j] - places[i]) <= STRETCH
            if near > most and places[i] >= 0:
                centre, most = places[i], near
        if most == 1:
            return
        for place in range(max(centre - STRETCH, 0), min(centre + STRETCH, now - position) + 1):
            add(pool, entries[place].track, OWN_SESSION, 0.004 * most)
        for i in range(count):
            if abs(places[i] - centre) <= STRETCH:
                places[i] = -2 * STRETCH


@inlined
def _add_top(pool: Pool, top: Rows, source: int, scale: float) -> None:
    for i in range(len(top)):
        if top[i].weight <= 0:
            break
        add(pool, top[i].track, source, top[i].weight * scale)


@leaf
def _from_everyone(pool: Pool, statistics: TrackStatistics, track: int, back: int) -> None:
    totals = statistics.totals[track]
    follow, near = 1 / (totals.departures + 1), 1 / (totals.company + 4)
    if back == 0:
        _add_top(pool, statistics.followers[track], FOLLOWS, follow)
        _add_top(pool, statistics.neighbours[track], NEIGHBOUR, near)
        for i in range(2):
            step = statistics.followers[track, i]
            if step.weight > 0:
                scale = step.weight * follow / (statistics.totals[step.track].departures + 1)
                _add_top(pool, statistics.followers[step.track, :4], TWO_STEPS, scale)
    else:
        if back == 1:
            _add_top(pool, statistics.followers[track, :8], FOLLOWS_EARLIER, follow)
        _add_top(pool, statistics.neighbours[track, : 32 // back], NEIGHBOUR_EARLIER, near / (1 + back))


@leaf
def _from_own_past(pool: Pool, entries: Rows, now: int, back: int) -> None:
    """Looks around the earlier occasions on which the listener had the track of `back` entries ago."""
    place, amount = entries[now - back].earlier, 0.25
    for occasion in range(16 if back == 0 else 4):
        if place < 0:
            break
        if back == 0 and _together(entries, place, place + 1, now):
            follower = entries[place + 1]
            kept = 0.5 if follower.kind == SKIP else 1.0
            add(pool, follower.track, OWN_NEXT, amount * kept)
            if occasion == 0:
                add(pool, follower.track, OWN_LAST, 0.25 * kept)
            match = 0
            while match < min(6, place) and entries[place - match - 1].track == entries[now - match - 1].track:
                match += 1
            if match:
                add(pool, follower.track, OWN_MATCH, amount * kept * match / 3)
        if occasion < 6:
            _around(pool, entries, now, back, place, amount)
        place, amount = entries[place].earlier, amount * 0.8


@inlined
def _around(pool: Pool, entries: Rows, now: int, back: int, place: int, amount: float) -> None:
    source = OWN_NEAR if back == 0 else OWN_NEAR_EARLIER
    near = amount / (10 + 10 * back)
    for step in range(1, 11 if back < 2 else 7):
        if _together(entries, place, place + step, now):
            add(pool, entries[place + step].track, source, near)
            if back < 2 and step <= 3 and back + step > 1:
                add(pool, entries[place + step].track, OWN_AHEAD, amount / (1 + abs(step - back - 1)) / (1 + back))
        if _together(entries, place, place - step, now):
            add(pool, entries[place - step].track, source, near)
            if back == 0 and step == 1:
                add(pool, entries[place - 1].track, OWN_BEFORE, amount)


@inlined
def _together(entries: Rows, place: int, other: int, now: int) -> bool:
    return 0 <= other <= now and entries[other].session == entries[place].session


@leaf
def widen(
    pool: Pool, statistics: TrackStatistics, table: Rows, launches: np.ndarray, action: Record, wanted: int
) -> None:
    """Adds what no listening leads to: trending tracks, new releases, and a few from anywhere in the catalogue.

    `wanted` is how many more tracks the pool needs, as for a new listener or before the first model.
    """
    draw = np.int64(scramble(action.seed) >> np.uint64(2))
    goal = pool.size[0] + wanted
    for i in range(min(4, len(launches))):
        track = launches[(draw + i) % len(launches)]
        if table[track].released <= action.at:
            _offer(pool, track, 2 * LAUNCH if table[track].priority else LAUNCH)
    for i in range(len(statistics.popular)):
        if i >= 6 and pool.size[0] >= goal:
            break
        if table[statistics.popular[i]].offered:
            _offer(pool, statistics.popular[i], 1 / (2 + i / 8))
    for i in range(action.catalogue_size):
        if (i >= 2 and pool.size[0] >= goal) or pool.size[0] == pool.size[1]:
            break
        track = (draw + i * _STRIDE) % action.catalogue_size
        if table[track].offered:
            _offer(pool, track, 0.01)


@inlined
def _offer(pool: Pool, track: int, amount: float) -> None:
    """Only a track's first offer counts, since a pool may be widened several times."""
    add(pool, track, TRENDING, 0.0 if pool.evidence[pool.place[track], TRENDING] and pool.place[track] else amount)


@inlined
def own_cell(history: History, track: int) -> Record:
    return history.cells[find(history.cells, track + 1)]
