"""What the baselines that fit a model have in common: when they fit it, and on which events."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from ..history import DAY_MS, History
from .counts import DEPTH

REFIT_DAYS = 30
REFIT_GROWTH = 2  # and sooner whenever the shared part of a young log has grown this many times
BLOCK = 128  # events that are scored at once


class Fitted(ABC):
    """It is asked in time order, and first fits on all that is shared when it is first asked."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._seen = 0

    @abstractmethod
    def fit(self, seen: int) -> None:
        """Learns from the log's first `seen` events, or the latest of them."""

    def blocks(self, events: np.ndarray) -> Iterator[np.ndarray]:
        """Places in `events`, each block with its model fitted. Events before the first model are left out."""
        shared = self._history.shared[events]
        for seen in np.unique(shared[shared > 0]).tolist():
            if self._is_due(seen):
                self.fit(seen)
                self._seen = seen
            rows = np.flatnonzero(shared == seen)
            yield from np.array_split(rows, -(-len(rows) // BLOCK))

    def _is_due(self, seen: int) -> bool:
        at = self._history.at
        stale = at[seen - 1] - at[self._seen - 1] >= REFIT_DAYS * DAY_MS
        return seen > self._seen and (seen >= REFIT_GROWTH * self._seen or stale or seen == self._history.frozen)


class FittedRanker(Fitted):
    @abstractmethod
    def rank(self, events: np.ndarray) -> np.ndarray:
        """For each event, tracks to follow it, best first and padded with -1."""

    def __call__(self, events: np.ndarray) -> np.ndarray:
        ranked = np.full((len(events), DEPTH), -1, np.int32)
        for rows in self.blocks(events):
            found = self.rank(events[rows])[:, :DEPTH]
            ranked[rows, : found.shape[1]] = found
        return ranked
