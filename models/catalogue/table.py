"""The rows of tracks and artists, and what kernels read of a track."""

import struct
import threading
from functools import lru_cache

import msgspec
import numpy as np

from ..rows import key_of
from .numbering import Numbering


class TrackRecord(msgspec.Struct, gc=False):
    """One row of the table, as Python reads it."""

    key: int
    song: int  # see songs.py, also for `version` and `oddities`
    released: int  # milliseconds: the release, or else the first sighting, or else 0
    artist_row: int  # of the main artist; 0 if unknown
    credits: int  # how many artists it has
    oddities: int
    offered: bool  # it is named, and neither retired nor blocked
    dated: bool  # `released` is the release
    priority: bool
    version: int
    named: bool  # a listener's stored history gives only keys
    retired: bool
    modelled: bool  # a model has carried it, so the batch agent knows it
    timed_later: bool  # its length came from a later event than its first
    duration_ms: int  # 0 if unknown
    album: int  # see albums.py, also for `position`
    position: int
    artist: int  # `label_key` of the credit as it is shown; likewise class_ and category
    class_: int
    category: int


# What every candidate is asked comes first, so that it seldom spans two cache lines.
_TYPES = 3 * ["i8"] + ["i4"] + 10 * ["u1"] + 3 * ["i4"] + 3 * ["i8"]
TRACK = np.dtype(list(zip(TrackRecord.__struct_fields__, _TYPES, strict=True)))
_ROW = struct.Struct("=" + "".join({"i8": "q", "i4": "i", "u1": "B"}[kind] for kind in _TYPES))


def folded(text: str) -> str:
    """An artist's name, a tag or another label, in the form in which two are compared."""
    return text.strip().casefold()


@lru_cache(4096)
def label_key(text: str | None) -> int:
    """0 for none."""
    return key_of(name) if text and (name := folded(text)) else 0


class TrackTable:
    """Numbers tracks and artists in the order in which this process meets them. Artist 0 is the unknown one."""

    def __init__(self) -> None:
        self.track_rows = Numbering(TRACK)
        self.artist_rows = Numbering()
        self.artist_rows.number(0)
        self.lock = threading.RLock()  # for the few changes that partitions make while they run side by side
        self._viewed, self._bytes = self.table[:0], memoryview(b"")

    def __len__(self) -> int:
        return len(self.track_rows)

    @property
    def table(self) -> np.ndarray:
        """A TRACK for each row, and spare ones at the end. It is replaced when it grows."""
        return self.track_rows.table

    def record(self, row: int) -> TrackRecord:
        return TrackRecord(*_ROW.unpack_from(self._table_bytes(), row * _ROW.size))

    def store(self, row: int, record: TrackRecord) -> None:
        _ROW.pack_into(self._table_bytes(), row * _ROW.size, *msgspec.structs.astuple(record))

    def _table_bytes(self) -> memoryview:
        """NumPy takes several times as long as `struct` over one row."""
        if (table := self.track_rows.table) is not self._viewed:
            self._bytes, self._viewed = table.view(np.uint8).data, table
        return self._bytes

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The rows for keys of any shape, -1 for the key 0. An unknown key gets a row that waits for its name."""
        rows, named = np.full(keys.shape, -1, np.int32), keys != 0
        with self.lock:
            rows[named] = self.track_rows.number_all(keys[named])
        return rows
