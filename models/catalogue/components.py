"""The principal components of tracks' tags and of their vectors, as the attention-bias paper's features have them.

Workers meet tracks in different orders, so none of them may fit axes of its own. The batch step fits them once, when
enough tracks have content, and models carry them. Until then all use the same random axes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ...schemas.internal import Arrays
from ..kernels import leaf
from .postings import Postings, term, term_count
from .sparse import Sparse
from .tags import Tags
from .vectors import Vectors, gaussian

COMPONENTS = 16
TAG_BUCKETS = 256  # tags are hashed into so many columns
LEAST_TRACKS, MOST_TRACKS = 256, 4096  # that axes are fitted to
AXES = ("tag_axes", "vector_axes")  # each float32 [input + 1, COMPONENTS]; the last row is added as it is


class Projection(NamedTuple):
    """What kernels need to project a track."""

    version: int  # changes with any track's content, and with the axes
    tags: Postings
    tag_keys: np.ndarray
    tag_axes: np.ndarray
    cells: Postings
    vectors: Sparse
    vector_axes: np.ndarray


class Components:
    def __init__(self) -> None:
        self.fitted: Arrays = {}
        self.version = 0

    def take(self, arrays: Arrays) -> None:
        """Takes the axes among a model's statistics, if it has any."""
        for name in AXES:
            if name in arrays:
                self.fitted[name] = arrays[name]
                self.version += 1

    def fit(self, tags: Tags, all_vectors: Vectors) -> Arrays:
        """The axes that are lacking and can now be had."""
        axes, vectors = {}, all_vectors.used
        if "tag_axes" not in self.fitted and tags.index.tracks >= LEAST_TRACKS:
            rows = _sample(tags.index.view)
            bags = np.zeros((len(rows), TAG_BUCKETS))
            for bag, row in zip(bags, rows, strict=True):
                np.add.at(bag, tags.numbers.keys[tags.index.terms_of(row)] % TAG_BUCKETS, 1)
            axes["tag_axes"] = _principal_axes(bags, np.ones(TAG_BUCKETS))
        if len(self.fitted.get("vector_axes", ())) != vectors.length + 1 and len(vectors) >= LEAST_TRACKS:
            values = vectors.values[_sample(vectors.cells.view)].astype(np.float64)
            axes["vector_axes"] = _principal_axes(values, np.maximum(values.std(axis=0), 1e-12))
        return axes

    def view(self, tags: Tags, all_vectors: Vectors) -> Projection:
        vectors = all_vectors.used
        return Projection(
            self.version,
            tags.index.view,
            tags.numbers.table["key"],
            self._axes("tag_axes", TAG_BUCKETS),
            vectors.cells.view,
            vectors.values,
            self._axes("vector_axes", vectors.length),
        )

    def _axes(self, name: str, inputs: int) -> np.ndarray:
        return self.fitted[name] if len(self.fitted.get(name, ())) == inputs + 1 else _random_axes(inputs)


@leaf
def project_tags(projection: Projection, row: int, out: np.ndarray) -> None:
    """Writes a track's components, scaled to length 1. Without tags it leaves `out` alone."""
    count, axes = term_count(projection.tags, row), projection.tag_axes
    if not count:
        return
    for j in range(COMPONENTS):
        out[j] = axes[-1, j]
        for i in range(count):
            out[j] += axes[projection.tag_keys[term(projection.tags, row, i)] % TAG_BUCKETS, j]
    _normalise(out)


@leaf
def project_vector(projection: Projection, row: int, out: np.ndarray) -> None:
    """Likewise for its vector."""
    if not term_count(projection.cells, row):
        return
    vector, axes = projection.vectors[row], projection.vector_axes
    for j in range(COMPONENTS):
        out[j] = axes[-1, j]
    for i in range(len(vector)):
        for j in range(COMPONENTS):
            out[j] += vector[i] * axes[i, j]
    _normalise(out)


@leaf
def _normalise(out: np.ndarray) -> None:
    squares = 0.0
    for j in range(COMPONENTS):
        squares += np.float64(out[j]) ** 2
    for j in range(COMPONENTS):
        out[j] = out[j] / np.sqrt(squares) if 0 < squares < np.inf else 0.0


def _sample(postings: Postings) -> np.ndarray:
    rows = np.flatnonzero(postings.terms["count"])
    return rows[:: -(-len(rows) // MOST_TRACKS)]


def _principal_axes(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    mean = values.mean(axis=0)
    centred = (values - mean) / scales
    best = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :COMPONENTS] / scales[:, None]
    best[np.ptp(values, axis=0) == 0] = 0
    return np.pad(np.vstack([best, -mean @ best]), [(0, 0), (0, COMPONENTS - best.shape[1])]).astype(np.float32, "C")


@cache
def _random_axes(inputs: int) -> np.ndarray:
    return np.pad(gaussian(inputs, COMPONENTS), [(0, 1), (0, 0)]).astype(np.float32)
