"""The rows of tracks and artists, and what kernels read of a track."""

import threading

import msgspec
import numpy as np

from ..rows import key_of
from .numbering import Numbering


class TrackRecord(msgspec.Struct, gc=False):
    """One row of the table, as Python reads it."""

    key: int
    artist: int  # `label_key` of the artist's name; likewise class_ and category
    class_: int
    category: int
    released: int  # milliseconds: the release, or else the first sighting, or else 0
    artist_row: int  # 0 if unknown
    title: int  # the low bits of its `label_key`
    priority: bool
    dated: bool  # `released` is the release
    named: bool  # a listener's stored history gives only keys
    retired: bool
    offered: bool  # it is named, and neither retired nor blocked
    modelled: bool  # a model has carried it, so the batch agent knows it


TRACK = np.dtype(list(zip(TrackRecord.__struct_fields__, 5 * ["i8"] + 2 * ["i4"] + 6 * ["u1"], strict=True)))


def folded(text: str) -> str:
    """An artist's name, a tag or another label, in the form in which two are compared."""
    return text.strip().casefold()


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

    def __len__(self) -> int:
        return len(self.track_rows)

    @property
    def table(self) -> np.ndarray:
        """A TRACK for each row, and spare ones at the end. It is replaced when it grows."""
        return self.track_rows.table

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The rows for keys of any shape, -1 for the key 0. An unknown key gets a row that waits for its name."""
        rows, named = np.full(keys.shape, -1, np.int32), keys != 0
        with self.lock:
            rows[named] = self.track_rows.number_all(keys[named])
        return rows

    def artist_row(self, key: int) -> int:
        """The row for an artist's `label_key`, who gets one if they are new."""
        return self.artist_rows.number(key)

    def find_artist(self, name: str) -> int:
        """An artist's row, or 0 if no track has named them."""
        return max(self.artist_rows.find(label_key(name)), 0)
