"""What the two dueling bandits share: a challenger θ + δq is judged by where it would have ranked a played track."""

import math
from typing import Any

import numpy as np

from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..kernels import leaf, scramble
from ..rows import LISTENER_FEATURES
from .encoders import dot

MAX_DIMENSIONS = 512

# The candidate set that a track was played from, with the track in it.
EXAMPLE = np.dtype(
    [
        ("seed", "u8"),
        ("size", "i4"),
        ("column", "i4"),
        ("tracks", "i4", (COLUMNS,)),
        ("listener", "f4", (LISTENER_FEATURES,)),
    ]
)

_WINDOWS = 2**14
_NORMALS = np.random.default_rng(0).standard_normal(_WINDOWS + MAX_DIMENSIONS, np.float32)


def examples_of(sets: CandidateSets, targets: Targets, dtype: np.dtype = EXAMPLE) -> np.ndarray:
    examples = np.zeros(len(targets.rows), dtype)
    for name in ("seed", "tracks", "listener"):
        examples[name] = getattr(sets, name)[targets.rows]
    examples["column"], examples["size"] = targets.columns, np.maximum(sets.size[targets.rows], targets.columns + 1)
    return examples


@leaf
def draw_directions(seed: Any, out: np.ndarray) -> None:
    """Fills each row with a direction q, uniform on the unit sphere.

    Fresh normal numbers would cost more than the duels, so q is the difference of two windows on a table of them.
    """
    for k in range(len(out)):
        bits = np.int64(scramble(scramble(seed) + np.uint64(k)) >> np.uint64(1))
        first = bits % _WINDOWS
        second = (first + 1 + (bits >> 24) % (_WINDOWS - 1)) % _WINDOWS
        direction, plus, minus = out[k], _NORMALS[first:], _NORMALS[second:]
        for j in range(len(direction)):
            direction[j] = plus[j] - minus[j]
        scale = np.float32(1 / math.sqrt(dot(direction, direction)))
        for j in range(len(direction)):
            direction[j] *= scale


@leaf
def score_directions(
    encoded: np.ndarray, theta: np.ndarray, directions: np.ndarray, current: np.ndarray, shifts: np.ndarray
) -> None:
    """Each candidate's θ·φ, and its q·φ for every direction. Duels then need no φ, though θ moves between them."""
    for column in range(len(encoded)):
        current[column] = dot(encoded[column], theta)
        for k in range(len(directions)):
            shifts[k, column] = dot(encoded[column], directions[k])


@leaf
def rank(current: np.ndarray, shift: np.ndarray, distance: float, column: int) -> int:
    """The place of a column, from 1, under θ + distance·q."""
    step = np.float32(distance)
    own, ahead = current[column] + step * shift[column], 0
    for other in range(len(current)):
        ahead += (current[other] + step * shift[other] > own) & (other != column)
    return 1 + ahead


@leaf
def move(theta: np.ndarray, current: np.ndarray, direction: np.ndarray, shift: np.ndarray, distance: float) -> None:
    step = np.float32(distance)
    for j in range(len(theta)):
        theta[j] += step * direction[j]
    for column in range(len(current)):
        current[column] += step * shift[column]
