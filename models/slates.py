"""Lays out a slate: the candidates for a listener's next track, with their features."""

from typing import NamedTuple

import numpy as np

from . import features as f
from .compiled import Record, Rows, grown, kernel, leaf, scramble, squash
from .history import Memory
from .memories import Shelves, Stacks
from .policies.base import SEATS, Slates
from .profiles import describe_listener
from .retrieval import (
    GAIN,
    LAUNCH,
    POOL,
    PROMISE,
    SOURCES,
    TRENDING,
    Pool,
    add,
    clear,
    gather,
    own_cell,
    widen,
)
from .rows import LISTENER_FEATURES
from .rules import order_key, place_of
from .statistics import Known

CANDIDATES = 100  # that the rules allow
BARRED_CANDIDATES = 12  # that they do not: the policy still learns from them, and they fill a list as a last resort
MAX_SLATES = 1024  # kept in one partition for the listeners' next events; past that, new sessions go without


class Setting(NamedTuple):
    """Everything outside the listener that a walk reads."""

    known: Known
    table: Rows
    launches: np.ndarray
    pool: Pool
    latest: int
    model: int
    period: int
    weighting: int
    variety: int  # new tracks that are sure of a seat, so that the rules on artists and discoveries can be met


class Bench:
    """The pool of slates. A listener's last slate stays until their next event shows what they made of it."""

    def __init__(self) -> None:
        self.slates = Slates(
            size=np.zeros(0, np.int32),
            tracks=np.zeros((0, SEATS), np.int32),
            features=np.zeros((0, f.FEATURES, SEATS), np.float32),
            context=np.zeros((0, f.CONTEXT), np.float32),
            listener=np.zeros((0, LISTENER_FEATURES), np.float32),
            steering=np.zeros(0, np.float32),
            seed=np.zeros(0, np.uint64),
            at=np.zeros(0, np.int64),
        )
        self.bars = np.zeros((0, SEATS), np.uint8)
        self._free: list[int] = []

    @property
    def full(self) -> bool:
        return len(self.bars) - len(self._free) > MAX_SLATES

    def take(self, count: int) -> np.ndarray:
        if count > len(self._free):
            before = len(self.bars)
            self.bars = grown(self.bars, before + count)
            self.slates = Slates(*(grown(array, len(self.bars)) for array in self.slates))
            self._free[:0] = range(len(self.bars) - 1, before - 1, -1)
        rows = np.array(self._free[-count:], np.int32)
        del self._free[-count:]
        return rows

    def give(self, rows: list[int]) -> None:
        self._free += rows


@kernel
def lay_out_only(
    action: Record,
    slot: int,
    given: np.ndarray,
    shelves: Shelves,
    stacks: Stacks,
    setting: Setting,
    slates: Slates,
    bars: np.ndarray,
    row: int,
) -> None:
    memory = Memory(shelves.heads[slot], stacks.entries[slot], stacks.indexes[slot], shelves.favourites[slot])
    lay_out(memory, setting, action, given, slates, bars, row)


@leaf
def open_slate(memory: Memory, setting: Setting, action: Record, slates: Slates, row: int) -> None:
    head = memory.head
    slates.size[row], slates.at[row], slates.steering[row] = 0, action.at, head.steering
    slates.seed[row] = scramble(action.seed ^ np.uint64(head.key))
    f.describe_session(memory, setting.known, slates.context[row])
    describe_listener(head.key, head.profile, head.skip_rate, head.count, slates.listener[row])


@leaf
def lay_out(
    memory: Memory, setting: Setting, action: Record, given: np.ndarray, slates: Slates, bars: np.ndarray, row: int
) -> None:
    pool, tracks, features = setting.pool, slates.tracks[row], slates.features[row]
    open_slate(memory, setting, action, slates, row)
    if len(given):
        for track in given:
            add(pool, track, TRENDING, 0.0)
        pool.size[1] = pool.size[0]
        gather(pool, memory, setting.known)
        size = 0
        for place in range(1, pool.size[0]):
            if setting.table[pool.tracks[place]].offered:
                pool.keys[size] = order_key(0.0, place)
                size += 1
    else:
        gather(pool, memory, setting.known)
        size = _shortlist(memory, setting, action)
    for seat in range(size):
        place = place_of(pool.keys[seat])
        tracks[seat] = pool.tracks[place]
        bars[row, seat] = f.bar_of(memory, own_cell(memory, tracks[seat]))
        for source in range(SOURCES):
            features[source, seat] = squash(np.float32(GAIN) * pool.evidence[place, source])
    slates.size[row] = size
    f.describe(memory, setting.known, setting.table, action.at, tracks, 0, size, features)
    clear(pool)


@leaf
def _shortlist(memory: Memory, setting: Setting, action: Record) -> int:
    """Leaves the keys of the most promising tracks at the start of `pool.keys`, and returns their number."""
    pool, keys = setting.pool, setting.pool.keys
    free, barred, looked = 0, POOL, 1  # allowed tracks are listed from the front, barred ones from the back
    varied, wanted = 0, max(CANDIDATES - pool.size[0], setting.variety)
    for attempt in range(8):
        widen(pool, setting.known, setting.table, setting.launches, action, wanted)
        for place in range(looked, pool.size[0]):
            track = pool.tracks[place]
            if not setting.table[track].offered:
                continue
            cell, promise = own_cell(memory, track), np.float32(0)
            for source in range(SOURCES):
                promise += PROMISE[source] * pool.evidence[place, source]
            trending = pool.evidence[place, TRENDING]
            adds_variety = varied < setting.variety and trending > 0 and cell.id == 0
            varied += adds_variety
            promise += adds_variety or trending >= LAUNCH  # which makes sure of a seat
            if f.bar_of(memory, cell):
                barred -= 1
                keys[barred] = order_key(promise, place)
            else:
                keys[free] = order_key(promise * (1 + squash(cell.events)), place)
                free += 1
        wanted = max(CANDIDATES - free, setting.variety - varied) << attempt
        if wanted <= 0 or looked == pool.size[0]:
            break
        looked = pool.size[0]
    size = _keep_best(keys[:free], CANDIDATES)
    spare = _keep_best(keys[barred:], max(BARRED_CANDIDATES, CANDIDATES - size))
    for i in range(spare):
        keys[size + i] = keys[barred + i]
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
