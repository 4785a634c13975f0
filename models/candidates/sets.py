"""Sets of candidates with their features, as policies read them, and the buffers that hold them."""

from typing import NamedTuple

import numpy as np

from ..kernels import grown
from ..kernels.held import hold
from ..rows import LISTENER_FEATURES
from .context import CONTEXT
from .features import FEATURES

COLUMNS = 128  # columns of a candidate set: up to COLUMNS - 1 candidates, and room for a played track that was not one
MAX_KEPT_SETS = 1024  # kept in one partition for the listeners' next events; past that, new sessions go without


class CandidateSets(NamedTuple):
    """Candidate sets, one a row. Calls name the rows that they mean."""

    size: np.ndarray  # int32 [row]: candidates in the candidate set
    tracks: np.ndarray  # int32 [row, COLUMNS]: their rows in the catalogue
    features: np.ndarray  # float32 [row, feature, COLUMNS], named in features.py
    context: np.ndarray  # float32 [row, CONTEXT]: how the session has gone so far, named in context.py
    listener: np.ndarray  # float32 [row, LISTENER_FEATURES]
    steering: np.ndarray  # float32 [row]: the share of recent tracks that the listener chose, rather than we
    seed: np.ndarray  # uint64 [row]: for every random draw about this candidate set
    at: np.ndarray  # int64 [row]: event time in milliseconds
    exclusions: np.ndarray  # uint8 [row, COLUMNS]: see exclusion.py
    adjustments: np.ndarray  # float32 [row, COLUMNS]: see radio.py


class Targets(NamedTuple):
    """Tracks that were just played or skipped, each in the candidate set that came before it."""

    rows: np.ndarray  # int32: the candidate set
    columns: np.ndarray  # int32: the track's column, which is `size` if it was not a candidate and joined them
    chosen: np.ndarray  # bool: the listener chose it; false when it was simply our first pick


class BufferPool:
    """Buffers for candidate sets. A listener's last set stays until their next event shows what they made of it."""

    def __init__(self) -> None:
        self.sets = CandidateSets(
            size=np.zeros(0, np.int32),
            tracks=np.zeros((0, COLUMNS), np.int32),
            features=np.zeros((0, FEATURES, COLUMNS), np.float32),
            context=np.zeros((0, CONTEXT), np.float32),
            listener=np.zeros((0, LISTENER_FEATURES), np.float32),
            steering=np.zeros(0, np.float32),
            seed=np.zeros(0, np.uint64),
            at=np.zeros(0, np.int64),
            exclusions=np.zeros((0, COLUMNS), np.uint8),
            adjustments=np.zeros((0, COLUMNS), np.float32),
        )
        self.held = hold(self.sets)
        self._free: list[int] = []

    @property
    def full(self) -> bool:
        return len(self.sets.size) - len(self._free) > MAX_KEPT_SETS

    def take(self, count: int) -> np.ndarray:
        if count > len(self._free):
            before = len(self.sets.size)
            self.sets = CandidateSets(*(grown(array, before + count) for array in self.sets))
            self.held = hold(self.sets)
            self._free[:0] = range(len(self.sets.size) - 1, before - 1, -1)
        rows = np.array(self._free[-count:], np.int32)
        del self._free[-count:]
        return rows

    def give(self, rows: list[int]) -> None:
        self._free += rows
