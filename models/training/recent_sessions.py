"""The latest finished sessions, from which the attention network is trained."""

from collections import deque

import numpy as np

from ..rows import POSITIVE, conformed, joined, picked

MAX_ROWS = 40_000
ROWS_A_STEP = 2500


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
        rows = picked(rows, rows["listener"] != listener)
        self._parts = deque([rows] if len(rows) else [])
        self._rows, self._new_rows = len(rows), min(self._new_rows, len(rows))

    def take(self, steps_taken: int) -> tuple[np.ndarray, int]:
        """Rows to train on, and how many steps: in proportion to what is new, and more while the network is young."""
        new, self._new_rows = self._new_rows, 0
        if not new:
            return np.zeros(0, POSITIVE), 0
        steps = min(max(round(new / ROWS_A_STEP), 1), 16) + min(max(16 - steps_taken // 24, 0), new // 100)
        return joined(self._parts)[-max(steps, 2) * ROWS_A_STEP :], steps
