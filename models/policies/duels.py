"""What the two dueling bandits share: a challenger θ + δq is judged by where it would have ranked a played track."""

import math
from typing import Any

import numpy as np

from ..compiled import leaf, scramble
from .base import LISTENER_FEATURES, SEATS, Slates, Subjects
from .context import dot

MAX_DIMENSIONS = 512

# The slate that a track was played from, with the track in it.
LESSON = np.dtype(
    [
        ("seed", "u8"),
        ("size", "i4"),
        ("seat", "i4"),
        ("tracks", "i4", (SEATS,)),
        ("listener", "f4", (LISTENER_FEATURES,)),
    ]
)

_WINDOWS = 2**14
_NORMALS = np.random.default_rng(0).standard_normal(_WINDOWS + MAX_DIMENSIONS, np.float32)


def lessons_of(slates: Slates, subjects: Subjects) -> np.ndarray:
    lessons = np.zeros(len(subjects.rows), LESSON)
    for name in ("seed", "tracks", "listener"):
        lessons[name] = getattr(slates, name)[subjects.rows]
    lessons["seat"], lessons["size"] = subjects.seats, np.maximum(slates.size[subjects.rows], subjects.seats + 1)
    return lessons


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
    for seat in range(len(encoded)):
        current[seat] = dot(encoded[seat], theta)
        for k in range(len(directions)):
            shifts[k, seat] = dot(encoded[seat], directions[k])


@leaf
def rank(current: np.ndarray, shift: np.ndarray, distance: float, seat: int) -> int:
    """The place of a seat, from 1, under θ + distance·q."""
    step = np.float32(distance)
    own, ahead = current[seat] + step * shift[seat], 0
    for other in range(len(current)):
        ahead += (current[other] + step * shift[other] > own) & (other != seat)
    return 1 + ahead


@leaf
def move(theta: np.ndarray, current: np.ndarray, direction: np.ndarray, shift: np.ndarray, distance: float) -> None:
    step = np.float32(distance)
    for j in range(len(theta)):
        theta[j] += step * direction[j]
    for seat in range(len(current)):
        current[seat] += step * shift[seat]
