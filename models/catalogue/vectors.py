"""Tracks' vectors, with a short sketch of each for comparing them and an index for finding near ones.

The sketch is the vector's direction under a fixed random projection, which keeps cosines exactly up to SKETCH numbers
and roughly beyond. The signs of a sketch are locality-sensitive hashes (Charikar 2002): near vectors share most.
"""

from functools import cache

import numpy as np
import orjson

from ...schemas.errors import BadRecord
from ...schemas.parsing import check_vector
from ..kernels import grown, inlined, kernel, normal
from .postings import InvertedIndex
from .sparse import Places, Sparse

SKETCH = 64
UNIT = 127  # a sketch's numbers are int8, with its largest as ±UNIT
# A vector lies in one cell of each grid. A grid is (its first sign, how many signs); the finest come first.
GRIDS = np.array([(0, 16), (16, 16), (32, 16), (48, 16), (0, 8), (16, 8), (32, 8), (48, 8), (8, 3), (0, 0)])
_FIRST_CELLS = np.cumsum(1 << GRIDS[:, 1]) - (1 << GRIDS[:, 1])


class Vectors:
    def __init__(self) -> None:
        self.cells = InvertedIndex()
        self._clear(0)

    def __len__(self) -> int:
        return self.cells.tracks

    @property
    def length(self) -> int:
        return self._values.shape[1]

    @property
    def values(self) -> Sparse:
        return Sparse(self._places.of_row, self._values)

    def of(self, row: int) -> list[float] | None:
        """In the shortest decimals that give the stored float32, so that 0.1 comes back as 0.1."""
        if not self.cells.terms_of(row):
            return None
        return orjson.loads(orjson.dumps(self.values[row], option=orjson.OPT_SERIALIZE_NUMPY))

    def checked(self, row: int, vector: list[float]) -> np.ndarray:
        """Raises BadRecord if the row, or -1 for a new one, cannot have this vector."""
        if len(vector) != self.length and len(self) > (row >= 0 and bool(self.cells.terms_of(row))):
            raise BadRecord(f"`vector` has {len(vector):,} numbers, and the catalogue's others have {self.length:,}")
        check_vector(vector)
        return np.array(vector, np.float32)

    def put(self, row: int, vector: np.ndarray | None) -> None:
        """Replaces a track's vector with one that is `checked`, or with none."""
        if vector is not None:
            self.cells.put(row, self.store(np.array([row]), vector[None])[0].tolist())
        elif self.cells.terms_of(row):
            self.cells.put(row, [])
            self.values[row] = self.sketches[row] = 0

    def store(self, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Keeps vectors and their sketches, and returns the cells that they belong in."""
        if vectors.shape[1] != self.length:
            self._clear(vectors.shape[1])
        self._places.admit(rows)
        self._values = grown(self._values, self._places.size)
        self.sketches = Sparse(self._places.of_row, grown(self.sketches.values, self._places.size))
        places = self._places.of_row[rows]
        self._values[places] = vectors
        self.sketches.values[places], cells = _sketch(vectors, _projection(self.length))
        return cells

    def _clear(self, length: int) -> None:
        self._places = Places()
        self._values = np.zeros((1, length), np.float32)
        self.sketches = Sparse(self._places.of_row, np.zeros((1, SKETCH), np.int8))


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
