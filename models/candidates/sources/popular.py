"""What no listening leads to: new releases, trending tracks, and a few from anywhere in the catalogue."""

import numpy as np

from ...catalogue.statistics import artist_of
from ...kernels import Record, inlined, leaf, scramble
from ...listeners.history import History, artist_cell
from ..environment import Environment
from ..filters import Filters, passes
from .anywhere import from_anywhere, offer

LAUNCH = 1.0  # the TRENDING evidence of a new release, above that of any other track
MAX_LAUNCHES = 24  # in one pool


@leaf
def from_releases(environment: Environment, history: History, action: Record) -> None:
    """A few in rotation and, where releases are promoted, those by artists whom the listener has played."""
    table, launches, draw, offered = environment.table, environment.launches, _draw(action), 0
    rotation = 12 if environment.promoting else 4
    for i in range(len(launches) if environment.promoting else min(rotation, len(launches))):
        track = launches[(draw + i) % len(launches)]
        artist = artist_of(table[track], environment.statistics.totals[track])
        if offered < MAX_LAUNCHES and (i < rotation or (artist and artist_cell(history, artist).id)):
            offer(environment.pool, track, 2 * LAUNCH if table[track].priority else LAUNCH)
            offered += 1


@leaf
def widen(environment: Environment, filters: Filters, action: Record, wanted: int) -> None:
    """`wanted` is how many more tracks the pool needs, as for a new listener or before the first model."""
    pool, popular, draw = environment.pool, environment.statistics.popular, _draw(action)
    goal = pool.size[0] + wanted
    for i in range(len(popular)):
        if i >= 6 and pool.size[0] >= goal:
            break
        if passes(environment, filters, popular[i], action.at):
            offer(pool, popular[i], 1 / (2 + i / 8))
    from_anywhere(environment, filters, action, draw, goal)


@inlined
def _draw(action: Record) -> int:
    return int(np.int64(scramble(action.seed) >> np.uint64(2)))
