"""The latest tracks of listeners' sessions, from which attention is learnt."""

from collections import deque

import numpy as np

from ..rows import POSITIVE, joined, picked

MAX_ROWS = 40_000


class RecentSessions:
    def __init__(self) -> None:
        self.parts: deque[np.ndarray] = deque()
        self._rows = 0
        self.new_rows = 0  # added since the last `take`; some may have been dropped

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            self.parts.append(rows)
            self._rows += len(rows)
            self.new_rows += len(rows)
            while self._rows - len(self.parts[0]) >= MAX_ROWS:
                self._rows -= len(self.parts.popleft())

    def forget(self, listener: int) -> None:
        if not self.parts:
            return
        rows = joined(self.parts)
        kept = rows["listener"] != listener
        self.new_rows = int(kept[max(len(rows) - self.new_rows, 0) :].sum())
        self._rows = int(kept.sum())
        self.parts = deque([picked(rows, kept)] if self._rows else [])

    def take(self, keep: bool) -> tuple[np.ndarray, int]:
        """POSITIVE rows in their order of arrival, and how many of the last are new. The paper's network trains
        on the same rows again, and `keep` is for that."""
        new, self.new_rows = min(self.new_rows, self._rows), 0
        rows = joined(self.parts) if new else np.zeros(0, POSITIVE)
        if not keep:
            self.parts, self._rows = deque(), 0
        return rows, new
