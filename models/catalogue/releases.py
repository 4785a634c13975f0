"""The newest releases and the priority tracks, kept in order as tracks come and go."""

from bisect import bisect_left, insort

import numpy as np

from .table import TrackRecord

LAUNCHES, PRIORITIES = 64, 256  # tracks that get a place among the candidates before anyone has played them
_SPARE = 16_384  # the table is searched again only when nearly so many of the newest have gone
_ROW_BITS = 32
_NEVER = 2**62


class Releases:
    def __init__(self) -> None:
        self._newest = _Newest("dated", LAUNCHES), _Newest("priority", PRIORITIES)
        self._times, self._launches = range(0), np.zeros(0, np.int32)  # the last answer, and when it holds

    def change(self, row: int, old: TrackRecord, new: TrackRecord) -> None:
        if old.dated or old.priority or new.dated or new.priority:
            self._times = range(0)
            for newest in self._newest:
                newest.change(row, old, new)

    def read(self, table: np.ndarray) -> None:
        self._times = range(0)
        for newest in self._newest:
            newest.read(table, _NEVER)

    def launches(self, table: np.ndarray, at: int | None) -> np.ndarray:
        at = _NEVER if at is None else int(at)
        if at not in self._times:
            starts, stops = zip(*(newest.span(table, at) for newest in self._newest), strict=True)
            rows = dict.fromkeys(row for newest in self._newest for row in newest.rows(at))
            self._times, self._launches = range(max(starts), min(stops)), np.array(list(rows), np.int32)
        return self._launches


class _Newest:
    """The tracks that have a flag and are not retired, from some release on. One without a date counts as of 1970.

    Each is one integer, its date above its row.
    """

    def __init__(self, flag: str, wanted: int) -> None:
        self._flag, self._wanted = flag, wanted
        self._sorted: list[int] = []
        self._floor: int | None = None  # those below it are left out
        self._size = _SPARE

    def change(self, row: int, old: TrackRecord, new: TrackRecord) -> None:
        if (gone := self._release(row, old)) is not None:
            del self._sorted[bisect_left(self._sorted, gone)]
        if (release := self._release(row, new)) is not None:
            insort(self._sorted, release)
            if len(self._sorted) >= 2 * self._size:
                del self._sorted[: -self._size]
                self._floor = self._sorted[0]

    def span(self, table: np.ndarray, at: int) -> tuple[int, int]:
        """The times of the last release up to `at`, and of the next. It makes sure that `rows` has enough."""
        if self._floor is not None and self._stop(at) < self._wanted:
            self.read(table, at)
        stop = self._stop(at)
        last = self._sorted[stop - 1] >> _ROW_BITS if stop else -_NEVER
        return last, self._sorted[stop] >> _ROW_BITS if stop < len(self._sorted) else _NEVER + 1

    def rows(self, at: int) -> list[int]:
        stop = self._stop(at)
        return [release % 2**_ROW_BITS for release in self._sorted[max(stop - self._wanted, 0) : stop]]

    def read(self, table: np.ndarray, at: int) -> None:
        """Starts anew from the table, with all releases after `at` and the last before it."""
        rows = np.flatnonzero(table[self._flag] > table["retired"])
        dates = table["released"][rows] * table["dated"][rows]
        self._size = int(np.count_nonzero(dates > at)) + _SPARE
        least = np.partition(dates, -self._size)[-self._size] if len(dates) > self._size else -_NEVER
        late = np.flatnonzero(dates >= least)
        kept = late[np.argsort(dates[late], kind="stable")[-self._size :]]
        self._sorted = [
            date << _ROW_BITS | row for date, row in zip(dates[kept].tolist(), rows[kept].tolist(), strict=True)
        ]
        self._floor = self._sorted[0] if len(kept) < len(rows) else None

    def _stop(self, at: int) -> int:
        return bisect_left(self._sorted, at + 1 << _ROW_BITS)

    def _release(self, row: int, track: TrackRecord) -> int | None:
        if track.retired or not getattr(track, self._flag):
            return None
        release = track.released * track.dated << _ROW_BITS | row
        return release if self._floor is None or release >= self._floor else None
