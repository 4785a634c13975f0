"""What listeners in general play after and around the session's tracks."""

from ...catalogue.sparse import prefetch_row
from ...catalogue.statistics import PAIR_BASE, TrackStatistics
from ...kernels import Rows, inlined, leaf
from ...kernels.top_k import keep_best, order_key, place_of
from ..evidence import (
    FOLLOWS,
    FOLLOWS_EARLIER,
    FOLLOWS_PAIR,
    NEIGHBOUR,
    NEIGHBOUR_EARLIER,
    NEIGHBOUR_SESSION,
    NEIGHBOUR_VOTES,
    TWO_NEIGHBOURS,
    TWO_STEPS,
)
from ..pool import Pool, add, add_top

STEPPING_STONES = 16


@inlined
def prefetch_everyone(statistics: TrackStatistics, track: int) -> None:
    prefetch_row(statistics.totals, track)
    prefetch_row(statistics.neighbours, track)


@leaf
def from_everyone(pool: Pool, statistics: TrackStatistics, track: int, back: int) -> None:
    """`track` is that of `back` entries ago."""
    totals = statistics.totals[track]
    follow, near = 1 / (totals.departures + 1), 1 / (totals.company + 4)
    if back == 0:
        add_top(pool, statistics.followers[track], FOLLOWS, follow)
        _vote(pool, statistics.neighbours[track], NEIGHBOUR, near)
        for i in range(2):
            step = statistics.followers[track, i]
            if step.weight > 0:
                scale = step.weight * follow / (statistics.totals[step.track].departures + 1)
                add_top(pool, statistics.followers[step.track, :4], TWO_STEPS, scale)
    elif back < 4:
        if back == 1:
            add_top(pool, statistics.followers[track, :8], FOLLOWS_EARLIER, follow)
        _vote(pool, statistics.neighbours[track], NEIGHBOUR_EARLIER, near / (1 + back))
    else:
        _vote(pool, statistics.neighbours[track, :40], NEIGHBOUR_SESSION, near / (1 + back))


@leaf
def from_pair(pool: Pool, statistics: TrackStatistics, before: int, last: int) -> None:
    """What comes third, when the last two tracks are played in this order."""
    pairs, total = statistics.pairs[before], 1.0
    for i in range(len(pairs)):
        total += pairs[i].weight * (pairs[i].track // PAIR_BASE == last)
    for i in range(len(pairs)):
        if pairs[i].weight > 0 and pairs[i].track // PAIR_BASE == last:
            add(pool, pairs[i].track % PAIR_BASE, FOLLOWS_PAIR, pairs[i].weight / total)


@leaf
def from_neighbours(pool: Pool, statistics: TrackStatistics) -> None:
    """The neighbours of the session's nearest neighbours. A seldom played track has too few of its own."""
    keys = pool.keys[: pool.size[0] - 1]  # free until the pool is cut
    for place in range(1, pool.size[0]):
        keys[place - 1] = order_key(_nearness(pool, place), place)
    stones = keep_best(keys, STEPPING_STONES)
    for i in range(stones):
        prefetch_everyone(statistics, pool.tracks[place_of(keys[i])])
    for i in range(stones):
        place = place_of(keys[i])
        track, nearness = pool.tracks[place], _nearness(pool, place)
        if nearness > 0:
            scale = 3 * nearness / (statistics.totals[track].company + 4)
            add_top(pool, statistics.neighbours[track, :16], TWO_NEIGHBOURS, scale)


@inlined
def _nearness(pool: Pool, place: int) -> float:
    evidence = pool.evidence[place]
    return evidence[NEIGHBOUR] + evidence[NEIGHBOUR_EARLIER] + evidence[NEIGHBOUR_SESSION]


@inlined
def _vote(pool: Pool, top: Rows, source: int, scale: float) -> None:
    for i in range(len(top)):
        if top[i].weight <= 0:
            break
        add(pool, top[i].track, source, top[i].weight * scale)
        add(pool, top[i].track, NEIGHBOUR_VOTES, 0.02)
