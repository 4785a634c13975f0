"""The ids of a listener's events, by which a repeat is recognised for as long as their history holds the original."""

import struct
from array import array
from bisect import bisect_left
from typing import Any

import numpy as np

from ...schemas.internal import pack
from .cache import Writes, table_key
from .history import CAPACITY, DROPPED
from .pages import PAGE

ID_ROW = np.dtype([("id", "<u8"), ("seconds", "<u4"), ("track", "?")])  # `track`: a play, skip or stop
_pack_row = struct.Struct("<QI?").pack
_PAGE_BYTES = PAGE * ID_ROW.itemsize
NEVER = 2**32 - 1  # the time of an id whose time is unknown, and which is never dropped


class KnownIds:
    """Hashes of ids. Tracks are dropped just as the history drops them; likes and touches by a count of their own."""

    __slots__ = ("_counts", "_pages", "_rows", "_saved", "_sorted")

    def __init__(self, rows: bytes = b"", pages: range = range(0), saved: int = 0) -> None:
        """The table has these `pages`, and in them the first `saved` rows."""
        self._pages, self._saved = pages, saved
        self._hold(rows)

    def __len__(self) -> int:
        return len(self._sorted)

    def __contains__(self, hashed: int) -> bool:
        place = bisect_left(self._sorted, hashed)
        return place < len(self._sorted) and self._sorted[place] == hashed

    def second_of(self, hashed: int) -> int | None:
        """The time of the event with this id, if it is known."""
        rows = np.frombuffer(bytes(self._rows), ID_ROW)
        return next((second for second in rows["seconds"][rows["id"] == hashed].tolist() if second != NEVER), None)

    def with_times(self) -> list[tuple[int, int]]:
        """Each hash whose time is known, with that time in milliseconds."""
        rows = np.frombuffer(bytes(self._rows), ID_ROW)[["id", "seconds"]].tolist()
        return [(hashed, 1000 * second) for hashed, second in rows if second != NEVER]

    def unsaved_copy(self) -> "KnownIds":
        return KnownIds(bytes(self._rows))

    def latest_second(self) -> int:
        seconds = np.frombuffer(bytes(self._rows), ID_ROW)["seconds"]
        return int(seconds[seconds != NEVER].max(initial=0))

    def add(self, hashed: int, at: int, track: bool) -> int:
        """If tracks' ids were dropped to make room, returns the latest of their times. Otherwise 0."""
        dropped = self._drop_oldest(track) if self._counts[track] >= CAPACITY else 0
        self._sorted.insert(bisect_left(self._sorted, hashed), hashed)
        self._rows += _pack_row(hashed, at // 1000, track)
        self._counts[track] += 1
        return dropped

    def keys(self, listener: int) -> list[bytes]:
        """Those that the table has."""
        return [table_key(listener, b"ids", page) for page in self._pages]

    def writes(self, listener: int) -> Writes:
        """What has changed since the last call."""
        if self._saved == len(self):
            return {}
        pages = range(-(-len(self) // PAGE))
        gone = range(max(pages.stop, self._pages.start), self._pages.stop)
        writes: Writes = dict.fromkeys(table_key(listener, b"ids", page) for page in gone)
        for page in pages[self._saved // PAGE :]:
            writes[table_key(listener, b"ids", page)] = pack(self._rows[page * _PAGE_BYTES : (page + 1) * _PAGE_BYTES])
        self._pages, self._saved = pages, len(self)
        return writes

    def _hold(self, data: bytes) -> None:
        rows = np.frombuffer(data, ID_ROW)
        self._rows, self._sorted = bytearray(data), array("Q", np.sort(rows["id"]).tobytes())
        tracks = int(np.count_nonzero(rows["track"]))
        self._counts = [len(rows) - tracks, tracks]

    def _drop_oldest(self, track: bool) -> int:
        rows = np.frombuffer(bytes(self._rows), ID_ROW)
        alike = np.flatnonzero(rows["track"] == track)
        oldest = alike[np.argsort(rows["seconds"][alike], kind="stable")[:DROPPED]]
        self._hold(np.delete(rows, oldest).tobytes())
        self._saved = 0
        return end_of(rows["seconds"][oldest[-1]]) if track else 0


def fingerprint(track: Any, seconds: Any, kind: Any) -> Any:
    """What stands for an event whose id is lost, from its track's key. Takes integers, or arrays of uint64."""
    return (track ^ (4 * seconds + kind) * 0x9E3779B97F4A7C15) & (2**64 - 1)


def dated(hashed: int, at: int) -> int:
    """What stands for an event of a listener who was merged in. The account may have its id for another event."""
    return fingerprint(hashed, at // 1000, 3)


def end_of(second: Any) -> int:
    return 1000 * int(second) + 999
