"""The counts that no model holds yet, and the event clock that says when a batch run is due."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct

from ...schemas.settings import Batches
from ..clock import Clock, floor_boundary
from ..rows import COUNT, joined, picked

BEFORE_ALL = -(2**62)  # counts from a saved state have negative offsets


class PendingMemory(Struct):
    clocks: list[Clock]
    parts: list[list[np.ndarray]]
    received: dict[int, int]


class PendingCounts:
    def __init__(self, partitions: int) -> None:
        numbers = range(partitions)
        self.take_memory(
            PendingMemory([Clock() for _ in numbers], [[] for _ in numbers], dict.fromkeys(numbers, BEFORE_ALL))
        )

    def memory(self) -> PendingMemory:
        return PendingMemory(self._clocks, self._parts, self.received)

    def take_memory(self, memory: PendingMemory) -> None:
        self._clocks, self._parts = memory.clocks, memory.parts
        self.received = memory.received  # by partition, the newest offset
        self._count()

    def arrays(self) -> list[np.ndarray]:
        return [rows for part in self._parts for rows in part]

    def add(self, partition: int, rows: np.ndarray) -> None:
        """Takes each COUNT row once, by its offset."""
        if len(rows) and min(rows["offset"].tolist()) <= self.received[partition]:
            rows = picked(rows, rows["offset"] > self.received[partition])
        if times := rows["at"].tolist():
            self.received[partition] = int(rows["offset"][-1])
            self._clocks[partition].advance(times)
            self._parts[partition].append(rows)
            self._earliest = min(self._earliest, *times) if self.size else min(times)
            self.size += len(rows)

    def end(self) -> int:
        """A boundary that all counts lie behind."""
        return 1 + max(*(clock.latest for clock in self._clocks), *(int(rows["at"].max()) for rows in self.arrays()))

    def clock(self, idle: Collection[int]) -> int:
        """The earliest time among the partitions that are not `idle`; if all are, the latest of any."""
        busy = [clock.now for number, clock in enumerate(self._clocks) if number not in idle]
        return min(busy) if busy else max(clock.latest for clock in self._clocks)

    def boundary_by(self, clock: int, batches: Batches) -> int | None:
        """The last boundary before `clock`, if enough counts lie behind it."""
        boundary = floor_boundary(clock, batches)
        return boundary if boundary > self._earliest and sum(self._behind(boundary)) >= batches.batch_events else None

    def take(self, boundary: int) -> tuple[np.ndarray, dict[int, int]]:
        """Removes the counts behind a boundary. Returns them in time order, and each partition's last offset."""
        taken, offsets = [], {}
        for partition, count in enumerate(self._behind(boundary)):
            if count:
                [rows] = self._parts[partition]
                taken.append(rows[:count])
                offsets[partition] = int(rows["offset"][count - 1])
                self._parts[partition] = [rows[count:]] if count < len(rows) else []
        self._count()
        counts = joined(taken) if taken else np.zeros(0, COUNT)
        return picked(counts, np.argsort(counts["at"], kind="stable")), offsets

    def _count(self) -> None:
        self.size = sum(map(len, self.arrays()))
        self._earliest = min((int(rows["at"].min()) for rows in self.arrays()), default=0)

    def _behind(self, boundary: int) -> list[int]:
        """For each partition, how many counts lead up to its last one before the boundary.

        A model holds a prefix of each partition, so that one offset says what it has counted.
        """
        for part in self._parts:
            if len(part) > 1:
                part[:] = [joined(part)]
        before = (np.flatnonzero(part[0]["at"] < boundary) if part else np.zeros(0) for part in self._parts)
        return [int(places[-1]) + 1 if len(places) else 0 for places in before]
