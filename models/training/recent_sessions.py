"""The latest tracks of listeners' sessions, from which attention is learnt."""

from collections import deque

import numpy as np

from ..rows import POSITIVE, conformed, joined, picked

MAX_ROWS = 40_000


class RecentSessions:
    def __init__(self) -> None:
        self._parts: deque[np.ndarray] = deque()
        self._rows = self._new_rows = 0

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            self._parts.append(conformed(rows, POSITIVE))
            self._rows += len(rows)
            self._new_rows += len(rows)
            while self._rows - len(self._parts[0]) >= MAX_ROWS:
                self._rows -= len(self._parts.popleft())

    def forget(self, listener: int) -> None:
        if not self._parts:
            return
        rows = joined(self._parts)
        kept = rows["listener"] != listener
        self._new_rows = int(kept[max(len(rows) - self._new_rows, 0) :].sum())
        self._rows = int(kept.sum())
        self._parts = deque([picked(rows, kept)] if self._rows else [])

    def take(self, keep: bool) -> tuple[np.ndarray, int]:
        """POSITIVE rows in their order of arrival, and how many of the last are new. The paper's network trains
        on the same rows again, and `keep` is for that."""
        new, self._new_rows = min(self._new_rows, self._rows), 0
        rows = joined(self._parts) if new else np.zeros(0, POSITIVE)
        if not keep:
            self._parts, self._rows = deque(), 0
        return rows, new
