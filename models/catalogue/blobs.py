"""A short byte string for each row, end to end in one buffer."""

from array import array
from collections import defaultdict
from typing import Any

import numpy as np

from ..kernels import inlined

_LENGTH_BITS = 20
_LENGTH = (1 << _LENGTH_BITS) - 1
_GRAIN = 8  # a string's room is a multiple of it, so that a later one of about its length can have that room


class Blobs:
    def __init__(self) -> None:
        self._bytes = bytearray()
        self._spans = array("q")  # start << _LENGTH_BITS | length
        self._free: dict[int, array[int]] = defaultdict(lambda: array("q"))  # by room, the starts of unused rooms

    def __getitem__(self, row: int) -> bytearray:
        """Empty for a row that has none."""
        span = self._spans[row] if 0 <= row < len(self._spans) else 0
        start = span >> _LENGTH_BITS
        return self._bytes[start : start + (span & _LENGTH)]

    def __setitem__(self, row: int, value: bytes) -> None:
        self._reserve(row + 1)
        if old := self._spans[row]:
            self._free[_room(old & _LENGTH)].append(old >> _LENGTH_BITS)
        room = _room(len(value))
        start = free.pop() if (free := self._free.get(room)) else len(self._bytes)
        self._bytes[start : start + room] = value.ljust(room, b"\0")
        self._spans[row] = start << _LENGTH_BITS | len(value)

    def view(self) -> tuple[np.ndarray, np.ndarray]:
        """The spans and the bytes, for one call of a kernel: nothing can be added while they are kept."""
        return np.frombuffer(self._spans, np.int64), np.frombuffer(self._bytes, np.uint8)

    def export(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The lengths of some rows' strings, and their rooms end to end."""
        self._reserve(stop)
        spans = np.array(self._spans[start:stop], np.int64)
        lengths = spans & _LENGTH
        grains = ranges((spans >> _LENGTH_BITS) // _GRAIN, _room(lengths) // _GRAIN)
        return lengths.astype(np.int32), np.frombuffer(self._bytes, np.uint64)[grains]

    def extend(self, lengths: np.ndarray, rooms: np.ndarray) -> None:
        """Appends the rows that `export` gave."""
        sizes = _room(lengths.astype(np.int64))
        starts = len(self._bytes) + np.cumsum(sizes) - sizes
        self._spans.frombytes(np.where(lengths, starts << _LENGTH_BITS | lengths, 0).tobytes())
        self._bytes += rooms.tobytes()

    def _reserve(self, rows: int) -> None:
        if rows > len(self._spans):
            self._spans.frombytes(bytes(8 * (rows - len(self._spans))))


@inlined
def start_of(span: int) -> int:
    return span >> _LENGTH_BITS


def _room(length: Any) -> Any:
    return (length + _GRAIN - 1) & -_GRAIN


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each pair, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
