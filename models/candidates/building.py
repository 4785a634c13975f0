"""Lays out a candidate set: the candidates for a listener's next track, with their features."""

from typing import NamedTuple

import numpy as np

from ..catalogue.statistics import TrackStatistics
from ..kernels import Record, Rows, kernel, leaf, quick_log, scramble
from ..kernels.top_k import order_key, place_of
from ..listeners.history import History
from ..listeners.profile import describe_listener
from ..listeners.store import HistoryArrays, HistoryLists
from . import features as f
from .retrieval import GAIN, LAUNCH, POOL, PRERANK_WEIGHTS, SOURCES, TRENDING, Pool, add, clear, gather, own_cell, widen
from .sets import CandidateSets

CANDIDATES = 100  # that the rules allow
EXCLUDED_CANDIDATES = 12  # that they do not: the policy still learns from them, and they fill a list as a last resort


class Environment(NamedTuple):
    """Everything outside the listener that a walk reads."""

    statistics: TrackStatistics
    table: Rows
    launches: np.ndarray
    pool: Pool
    latest: int
    model: int
    period: int
    weighting: int
    variety: int  # new tracks that are sure of a column, so that the rules on artists and discoveries can be met


@kernel
def build_only(
    action: Record,
    slot: int,
    given: np.ndarray,
    arrays: HistoryArrays,
    lists: HistoryLists,
    environment: Environment,
    sets: CandidateSets,
    exclusions: np.ndarray,
    row: int,
) -> None:
    history = History(arrays.heads[slot], lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
    build_candidates(history, environment, action, given, sets, exclusions, row)


@leaf
def open_candidates(history: History, environment: Environment, action: Record, sets: CandidateSets, row: int) -> None:
    head = history.head
    sets.size[row], sets.at[row], sets.steering[row] = 0, action.at, head.steering
    sets.seed[row] = scramble(action.seed ^ np.uint64(head.key))
    f.describe_session(history, environment.statistics, sets.context[row])
    describe_listener(head.key, head.profile, head.skip_rate, head.count, sets.listener[row])


@leaf
def build_candidates(
    history: History,
    environment: Environment,
    action: Record,
    given: np.ndarray,
    sets: CandidateSets,
    exclusions: np.ndarray,
    row: int,
) -> None:
    pool, tracks, features = environment.pool, sets.tracks[row], sets.features[row]
    open_candidates(history, environment, action, sets, row)
    if len(given):
        for track in given:
            add(pool, track, TRENDING, 0.0)
        pool.size[1] = pool.size[0]
        gather(pool, history, environment.statistics)
        size = 0
        for place in range(1, pool.size[0]):
            if environment.table[pool.tracks[place]].offered:
                pool.keys[size] = order_key(0.0, place)
                size += 1
    else:
        gather(pool, history, environment.statistics)
        size = _shortlist(history, environment, action)
    for column in range(size):
        place = place_of(pool.keys[column])
        tracks[column] = pool.tracks[place]
        exclusions[row, column] = f.exclusion_of(history, own_cell(history, tracks[column]))
        for source in range(SOURCES):
            features[source, column] = quick_log(np.float32(GAIN) * pool.evidence[place, source])
    sets.size[row] = size
    f.describe(history, environment.statistics, environment.table, action.at, tracks, 0, size, features)
    clear(pool)


@leaf
def _shortlist(history: History, environment: Environment, action: Record) -> int:
    """Leaves the keys of the most promising tracks at the start of `pool.keys`, and returns their number."""
    pool, keys = environment.pool, environment.pool.keys
    free, excluded, looked = 0, POOL, 1  # allowed tracks are listed from the front, barred ones from the back
    varied, wanted = 0, max(CANDIDATES - pool.size[0], environment.variety)
    for attempt in range(8):
        widen(pool, environment.statistics, environment.table, environment.launches, action, wanted)
        for place in range(looked, pool.size[0]):
            track = pool.tracks[place]
            if not environment.table[track].offered:
                continue
            cell, priority = own_cell(history, track), np.float32(0)
            for source in range(SOURCES):
                priority += PRERANK_WEIGHTS[source] * pool.evidence[place, source]
            trending = pool.evidence[place, TRENDING]
            adds_variety = varied < environment.variety and trending > 0 and cell.id == 0
            varied += adds_variety
            priority += adds_variety or trending >= LAUNCH  # which makes sure of a column
            if f.exclusion_of(history, cell):
                excluded -= 1
                keys[excluded] = order_key(priority, place)
            else:
                keys[free] = order_key(priority * (1 + quick_log(cell.events)), place)
                free += 1
        wanted = max(CANDIDATES - free, environment.variety - varied) << attempt
        if wanted <= 0 or looked == pool.size[0]:
            break
        looked = pool.size[0]
    size = _keep_best(keys[:free], CANDIDATES)
    spare = _keep_best(keys[excluded:], max(EXCLUDED_CANDIDATES, CANDIDATES - size))
    for i in range(spare):
        keys[size + i] = keys[excluded + i]
    return size + spare


@leaf
def _keep_best(keys: np.ndarray, count: int) -> int:
    """Moves the `count` largest of distinct keys to the front, by bisecting on the threshold, which vectorises."""
    if len(keys) <= count:
        return len(keys)
    low, high = 0, 1 << 41
    while True:
        middle, above = (low + high) // 2, 0
        for i in range(len(keys)):
            above += keys[i] >= middle
        if above == count:
            break
        low, high = (middle, high) if above > count else (low, middle)
    kept = 0
    for i in range(len(keys)):
        keys[kept] = keys[i]
        kept += keys[i] >= middle
    return count
