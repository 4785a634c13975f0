"""Arrays by catalogue row that hold values for only some rows. Every other row reads as zeros."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from ..kernels import grown, inlined
from ..kernels.prefetch import prefetch


class Sparse(NamedTuple):
    """Python and kernels index it as they would the full array: `sparse[row]`, `sparse[row, column]`.

    Rows without a value share `values[0]`, so write only to rows that `Places.admit` has been given.
    """

    places: np.ndarray  # int32 [row]: its place in `values`. It may end before the catalogue does.
    values: np.ndarray

    def __getitem__(self, index: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        if isinstance(index, str):
            return Sparse(self.places, self.values[index])
        rows, *rest = index if isinstance(index, tuple) else (index,)
        return self.values[(self._places_of(rows), *rest)]

    def __setitem__(self, rows: Any, value: Any) -> None:
        places = self._places_of(rows)
        if not np.all(places):
            raise IndexError("a row must be admitted before it is written")
        self.values[places] = value

    def _places_of(self, rows: Any) -> Any:
        rows = np.asarray(rows, np.int64)
        return self.places[np.where((rows >= 0) & (rows < len(self.places)), rows, -1)][()]


class Places:
    """Gives rows their places in some `Sparse` arrays, from 1 on."""

    def __init__(self) -> None:
        self.of_row = np.zeros(1, np.int32)  # its last element stays 0
        self._rows = np.zeros(1, np.int32)
        self.size = 1  # that the arrays of values need

    @property
    def rows(self) -> np.ndarray:
        """The rows that have a place, in its order."""
        return self._rows[1 : self.size]

    def admit(self, rows: np.ndarray) -> None:
        """`rows` are distinct."""
        self.of_row = grown(self.of_row, int(rows.max(initial=0)) + 2)
        new = rows[self.of_row[rows] == 0]
        start, self.size = self.size, self.size + len(new)
        self._rows = grown(self._rows, self.size)
        self._rows[start : self.size], self.of_row[new] = new, np.arange(start, self.size)


@inlined
def place_in(places: np.ndarray, row: int) -> int:
    return places[min(np.uint64(row), np.uint64(len(places) - 1))]


@inlined
def prefetch_row(sparse: Sparse, row: int) -> None:
    prefetch(sparse.values, place_in(sparse.places, row))


# Inlined, so that a leaf may take a row of it. `_nrt` only lets it be typed as a function that returns an array.
@overload(operator.getitem, inline="always", jit_options={"_nrt": True})  # pyright: ignore[reportArgumentType]
def _getitem(sparse: Any, index: Any) -> Any:
    if getattr(sparse, "instance_class", None) is not Sparse:
        return None

    def by_row(sparse: Any, index: Any) -> Any:
        return sparse.values[place_in(sparse.places, index)]

    def by_row_and_column(sparse: Any, index: Any) -> Any:
        return sparse.values[place_in(sparse.places, index[0]), index[1]]

    return by_row if isinstance(index, types.Integer) else by_row_and_column
