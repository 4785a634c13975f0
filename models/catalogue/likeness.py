"""How alike artists are by who listens to them: a vector for each, which the batch step fits and models carry."""

from typing import NamedTuple

import numpy as np

from ...schemas.internal import Arrays
from ..kernels import Number, inlined
from .numbering import Numbering
from .sparse import Places, place_in

RANK = 64
# Among a model's statistics. Workers read the first three, and the batch step carries on from all.
NAMES = (
    "likeness_artists",
    "likeness_vectors",
    "likeness_listeners",
    "likeness_factors",
    "likeness_mass",
    "likeness_seen",
)
FAME = 0.06  # the power of an artist's listeners: the fewer they have, the likelier a high cosine is chance


class Listening(NamedTuple):
    """By place; an artist whom nobody has played has place 0, and zeros."""

    places: np.ndarray  # int32 [artist's row]
    artists: np.ndarray  # int32: the rows
    vectors: np.ndarray  # float32 [place, RANK], of length 1
    trust: np.ndarray  # float32: near 0 for one listener, and near 1 for many
    fame: np.ndarray  # float32: 1 for the artist with the most listeners


class Likeness:
    def __init__(self) -> None:
        self.fitted: Arrays = {}
        self.version = 0
        self.view = _view(np.zeros(0, np.int32), np.zeros((0, RANK)), np.zeros(0))

    def take(self, arrays: Arrays, artists: Numbering) -> None:
        """Takes the vectors among a model's statistics, if it has any."""
        if NAMES[0] in arrays:
            self.fitted = {name: arrays[name] for name in NAMES}
            keys, vectors, listeners = (arrays[name] for name in NAMES[:3])
            self.view = _view(artists.number_all(keys), vectors, listeners)
            self.version += 1


def _view(rows: np.ndarray, vectors: np.ndarray, listeners: np.ndarray) -> Listening:
    places, listeners = Places(), np.maximum(listeners, 1)
    places.admit(rows)
    trust, fame = (listeners - 0.7) / (listeners + 2), (listeners / listeners.max(initial=1)) ** FAME
    padded = (np.insert(array.astype(np.float32), 0, 0, axis=0) for array in (vectors, trust, fame))
    return Listening(places.of_row, np.append(0, rows).astype(np.int32), *padded)


@inlined
def place_of_artist(listening: Listening, artist: Number) -> int:
    return place_in(listening.places, artist)


@inlined
def by_listening(listening: Listening, seed: Number, other: Number) -> Number:
    """How like the seed another artist is, from 0 to 1, as far as their listeners bear it out. Both are places."""
    trust = min(listening.trust[seed], listening.trust[other])
    return max(dot(listening.vectors[seed], listening.vectors[other]), np.float32(0)) * trust * listening.fame[other]


@inlined
def dot(a: np.ndarray, b: np.ndarray) -> Number:
    total = np.float32(0)
    for i in range(RANK):
        total += a[i] * b[i]
    return total
