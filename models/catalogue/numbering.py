"""Numbers 64-bit keys in the order in which they are met, at about ten bytes a key."""

import numpy as np

from ..kernels import grown, leaf

KEY = np.dtype([("key", "i8")])


class Numbering:
    """`table` has a record for each key, and spare ones at its end. It and `all_keys` are replaced when it grows."""

    def __init__(self, dtype: np.dtype = KEY) -> None:
        self.table = np.zeros(256, dtype)
        self.all_keys = self.table["key"]
        self._cells = np.zeros(512, np.int32)  # open addressing: a row + 1, or 0
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> np.ndarray:
        return self.all_keys[: self._size]

    def find(self, key: int) -> int:
        """The row of a key, or -1."""
        return _row(self._cells, self.all_keys, key, -1)

    def find_all(self, keys: np.ndarray) -> np.ndarray:
        rows = np.empty(len(keys), np.int32)
        _find_all(self._cells, self.all_keys, keys, rows)
        return rows

    def number(self, key: int) -> int:
        """The row of a key, which gets the next one if it is new."""
        self.reserve(self._size + 1)
        row = _row(self._cells, self.all_keys, key, self._size)
        self._size += row == self._size
        return row

    def number_all(self, keys: np.ndarray) -> np.ndarray:
        keys, rows = np.array(keys, np.int64), np.empty(len(keys), np.int32)
        if unknown := _find_all(self._cells, self.all_keys, keys, rows):
            self.reserve(self._size + unknown)
            self._size = _rows(self._cells, self.all_keys, keys, self._size, rows)
        return rows

    def reserve(self, size: int) -> None:
        """Makes room for so many keys in all."""
        if size > len(self.table):
            self.table = grown(self.table, size)
            self.all_keys = self.table["key"]
        if 3 * size > 2 * len(self._cells):
            cells = np.zeros(1 << (3 * size // 2).bit_length(), np.int32)
            _rows(cells, self.all_keys, self.keys.copy(), 0, np.empty(self._size, np.int32))
            self._cells = cells  # only now, since another thread may be in `find`


@leaf
def _row(cells: np.ndarray, keys: np.ndarray, key: int, new: int) -> int:
    """A key that has no row is entered as the row `new`, unless that is -1."""
    cell = key & (len(cells) - 1)
    while cells[cell]:
        if keys[cells[cell] - 1] == key:
            return cells[cell] - 1
        cell = (cell + 1) & (len(cells) - 1)
    if new >= 0:
        cells[cell], keys[new] = new + 1, key
    return new


@leaf
def _find_all(cells: np.ndarray, keys: np.ndarray, wanted: np.ndarray, out: np.ndarray) -> int:
    """Returns how many were not found."""
    unknown = 0
    for i in range(len(wanted)):
        out[i] = _row(cells, keys, wanted[i], -1)
        unknown += out[i] < 0
    return unknown


@leaf
def _rows(cells: np.ndarray, keys: np.ndarray, wanted: np.ndarray, size: int, out: np.ndarray) -> int:
    for i in range(len(wanted)):
        out[i] = _row(cells, keys, wanted[i], size)
        size += out[i] == size
    return size
