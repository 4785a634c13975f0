"""The buffers that hold candidate sets. A listener's last set stays until their next event shows what they made of it.

A kernel `borrow`s buffers, and `spend`s those that nobody keeps. These can be read until the next call builds in them.
"""

from typing import NamedTuple

import numpy as np

from ..kernels import Number, grown, inlined
from ..kernels.held import hold
from ..rows import LISTENER_FEATURES
from .context import CONTEXT
from .features import FEATURES
from .sets import COLUMNS, CandidateSets, Targets

CHUNK = 64  # actions whose sets are built and scored together, few enough to stay in the processor's cache
MAX_KEPT_SETS = 1024  # in one partition; past that, new sessions go without
_FREE, _SPENT = range(2)


class Built(NamedTuple):
    """What the last chunk of actions was given."""

    rows: np.ndarray  # int32: the candidate set that follows each action
    targets: Targets


class Buffers(NamedTuple):
    sets: CandidateSets
    built: Built
    idle: np.ndarray  # int32: free rows from the front, and spent ones from the back
    counts: np.ndarray  # of those two


@inlined
def borrow(buffers: Buffers) -> Number:
    buffers.counts[_FREE] -= 1
    return buffers.idle[buffers.counts[_FREE]]


@inlined
def spend(buffers: Buffers, row: int) -> None:
    buffers.counts[_SPENT] += 1
    buffers.idle[len(buffers.idle) - buffers.counts[_SPENT]] = row


@inlined
def free_spent(buffers: Buffers) -> None:
    idle, counts = buffers.idle, buffers.counts
    for place in range(len(idle) - counts[_SPENT], len(idle)):
        idle[counts[_FREE]] = idle[place]
        counts[_FREE] += 1
    counts[_SPENT] = 0


@inlined
def is_full(buffers: Buffers) -> bool:
    return len(buffers.idle) - buffers.counts[_FREE] - buffers.counts[_SPENT] > MAX_KEPT_SETS


class BufferPool:
    def __init__(self) -> None:
        self.sets = CandidateSets(
            size=np.zeros(0, np.int32),
            tracks=np.zeros((0, COLUMNS), np.int32),
            features=np.zeros((0, FEATURES, COLUMNS), np.float32),
            context=np.zeros((0, CONTEXT), np.float32),
            listener=np.zeros((0, LISTENER_FEATURES), np.float32),
            steering=np.zeros(0, np.float32),
            attention=np.zeros(0, np.float32),
            seed=np.zeros(0, np.uint64),
            at=np.zeros(0, np.int64),
            exclusions=np.zeros((0, COLUMNS), np.uint8),
            adjustments=np.zeros((0, COLUMNS), np.float32),
            radio=np.zeros(0, bool),
            crowding=np.zeros((0, 2, COLUMNS), np.float32),
        )
        rows, before, columns = np.zeros((3, CHUNK), np.int32)
        chosen = np.zeros(CHUNK, bool)
        # By the size of the chunk.
        self.built = [Built(rows[:n], Targets(before[:n], columns[:n], chosen[:n])) for n in range(CHUNK + 1)]
        self._idle, self._counts = np.zeros(0, np.int32), np.zeros(2, np.int64)
        self._hold()

    def reserve(self, count: int) -> None:
        """Makes sure that so many are free."""
        if count > self._counts.item(_FREE):
            before = len(self._idle)
            self.sets = CandidateSets(*(grown(array, before + count) for array in self.sets))
            self._idle = np.append(np.arange(len(self.sets.size) - 1, before - 1, -1, dtype=np.int32), self._idle)
            self._counts[_FREE] += len(self._idle) - before
            self._hold()

    def take(self, count: int) -> np.ndarray:
        self.reserve(count)
        self._counts[_FREE] -= count
        return self._idle[self._counts[_FREE] :][:count].copy()

    def give(self, rows: list[int]) -> None:
        self._idle[self._counts[_FREE] :][: len(rows)] = rows
        self._counts[_FREE] += len(rows)

    def _hold(self) -> None:
        self.held = hold(Buffers(self.sets, self.built[CHUNK], self._idle, self._counts))
