"""Tracks' vectors, with a short sketch of each for comparing them and an index for finding near ones.

The sketch is the vector's direction under a fixed random projection, which keeps cosines exactly up to SKETCH numbers
and roughly beyond. The signs of a sketch are locality-sensitive hashes (Charikar 2002): near vectors share most.
"""

from functools import cache

import numpy as np
import orjson

from ..kernels import grown, inlined, kernel, normal
from .postings import InvertedIndex
from .sparse import Places, Sparse

SKETCH = 64
UNIT = 127  # a sketch's numbers are int8, with its largest as ±UNIT
# A vector lies in one cell of each grid. A grid is (its first sign, how many signs); the finest come first.
GRIDS = np.array([(0, 16), (16, 16), (32, 16), (48, 16), (0, 8), (16, 8), (32, 8), (48, 8), (8, 3), (0, 0)])
_FIRST_CELLS = np.cumsum(1 << GRIDS[:, 1]) - (1 << GRIDS[:, 1])


class Space:
    """The vectors of one length."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.cells = InvertedIndex()
        self._places = Places()
        self._values = np.zeros((1, length), np.float32)
        self.sketches = Sparse(self._places.of_row, np.zeros((1, SKETCH), np.int8))

    def __len__(self) -> int:
        return self.cells.tracks

    @property
    def values(self) -> Sparse:
        return Sparse(self._places.of_row, self._values)

    def put(self, row: int, vector: np.ndarray | None) -> None:
        if vector is not None:
            self.cells.put(row, self.store(np.array([row]), vector[None])[0].tolist())
        elif self.cells.terms_of(row):
            self.cells.put(row, [])
            self.values[row] = self.sketches[row] = 0

    def store(self, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Keeps vectors and their sketches, and returns the cells that they belong in."""
        self._places.admit(rows)
        self._values = grown(self._values, self._places.size)
        self.sketches = Sparse(self._places.of_row, grown(self.sketches.values, self._places.size))
        places = self._places.of_row[rows]
        self._values[places] = vectors
        self.sketches.values[places], cells = _sketch(vectors, _projection(self.length))
        return cells


class Vectors:
    """Every track keeps the vector that it was given. Those of different lengths come from different embedding models
    and cannot be compared, so one length is `used`: the one that most tracks have, or the longer of two.

    That depends on the tracks alone, not on their order, so all workers agree.
    """

    def __init__(self) -> None:
        self.spaces: dict[int, Space] = {}  # by length
        self.used = self._none = Space(0)

    def __len__(self) -> int:
        return sum(map(len, self.spaces.values()))

    def of(self, row: int) -> list[float] | None:
        """In the shortest decimals that give the stored float32, so that 0.1 comes back as 0.1."""
        for space in self.spaces.values():
            if space.cells.terms_of(row):
                return orjson.loads(orjson.dumps(space.values[row], option=orjson.OPT_SERIALIZE_NUMPY))
        return None

    def put(self, row: int, vector: list[float] | None) -> None:
        """Replaces a track's vector."""
        own = self.space(len(vector)) if vector else None
        for space in self.spaces.values():
            space.put(row, np.array(vector, np.float32) if space is own else None)
        self.choose()

    def space(self, length: int) -> Space:
        """Whoever fills it must then call `choose`."""
        if length not in self.spaces:
            self.spaces[length] = Space(length)
        return self.spaces[length]

    def choose(self) -> None:
        self.spaces = {length: space for length, space in self.spaces.items() if len(space)}
        self.used = max(self.spaces.values(), key=lambda space: (len(space), space.length), default=self._none)


@inlined
def cell_of(sketch: np.ndarray, grid: int) -> int:
    signs = 0
    for i in range(GRIDS[grid, 1]):
        signs |= (sketch[GRIDS[grid, 0] + i] > 0) << i
    return _FIRST_CELLS[grid] + signs


@cache
def _projection(length: int) -> np.ndarray:
    """[length, SKETCH], with orthonormal rows or columns. It depends on nothing but the length."""
    left, _, right = np.linalg.svd(gaussian(length, SKETCH), full_matrices=False)
    return (left @ right).astype(np.float32)


@kernel
def gaussian(rows: int, columns: int) -> np.ndarray:
    """The same matrix of standard normal numbers in every process and with every NumPy."""
    out = np.empty((rows, columns))
    for row in range(rows):
        for column in range(columns):
            out[row, column] = normal(row, column)
    return out


@kernel
def _sketch(vectors: np.ndarray, projection: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sketches, cells = np.empty((len(vectors), SKETCH), np.int8), np.empty((len(vectors), len(GRIDS)), np.int32)
    sums = np.empty(SKETCH)
    for row in range(len(vectors)):
        for j in range(SKETCH):
            sums[j] = 0
        for i in range(vectors.shape[1]):
            value = np.float64(vectors[row, i])
            for j in range(SKETCH):
                sums[j] += value * projection[i, j]
        largest = 1e-100
        for j in range(SKETCH):
            largest = max(largest, abs(sums[j]))
        for j in range(SKETCH):
            sketches[row, j] = np.rint(UNIT * sums[j] / largest)
        for grid in range(len(GRIDS)):
            cells[row, grid] = cell_of(sketches[row], grid)
    return sketches, cells
