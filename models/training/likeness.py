"""Fits artists' vectors to the baskets of listeners/baskets.py, one batch of them at a time.

Let G be the sum of `w·wᵀ` over all baskets: how much each two artists share their listeners. It is kept as `F·Fᵀ`, its
best approximation of low rank, and each fit adds the new baskets and cuts the rank again by one step of subspace
iteration. So no basket is kept, and a fit costs the same after a million listeners as after ten. The vectors are F with
popularity taken out, and with only as many directions as there are listeners to support.
"""

import numpy as np
from msgspec import Struct
from scipy.sparse import csc_array

from ...schemas.internal import Arrays
from ..catalogue.likeness import NAMES, RANK
from ..listeners.baskets import BASKET, LISTENER, TAKEN_BACK
from ..rows import joined

MAX_ARTISTS = 65_536  # past these, the least heard have no vector
BROAD = 8  # a listener of fewer artists counts as a part of one: accounts that are made to push an artist have few
FACTORS, SPARE = 96, 24  # the rank of F, and further directions that a fit tries
# Chosen with benchmarks/likeness.py.
LEVELLING = 0.2  # the power of its mass by which an artist's row is divided, or the charts would take every direction
DIRECTIONS, DIRECTIONS_POWER, LEAST_DIRECTIONS = 4.5, 0.3, 12  # so many times that power of the listeners count most
FAINT = 0.3  # and the others less and less, down to this

GROWTH, EVERY, MOST_WAITING, FEW_ARTISTS = 0.1, 8, 2_000_000, 1000


class WaitingBaskets(Struct):
    """A fit rewrites every vector, so it waits for a tenth more rows or for every eighth model, unless it is small."""

    parts: list[np.ndarray] = []

    def add(self, rows: np.ndarray) -> None:
        if len(rows):
            self.parts.append(rows)

    def take(self, fitted: Arrays, number: int) -> np.ndarray:
        """The rows for the model of this number, if any."""
        waiting, (seen, _) = sum(map(len, self.parts)), fitted.get("likeness_seen", (0, 0))
        small = len(fitted.get("likeness_artists", ())) < FEW_ARTISTS
        if not waiting or not (small or number % EVERY == 0 or waiting >= min(GROWTH * seen, MOST_WAITING)):
            return np.zeros(0, BASKET)
        parts, self.parts = self.parts, []
        return joined(parts)


def fit(fitted: Arrays, rows: np.ndarray) -> Arrays:
    """What `Likeness.take` takes, from what it last took and BASKET rows."""
    nothing = np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros((0, 0)), np.zeros(0), np.zeros(2, np.int64)
    known, _, listeners, factors, mass, seen = (fitted.get(*pair) for pair in zip(NAMES, nothing, strict=True))
    keys, places = np.unique(np.append(known, rows["artist"]), return_inverse=True)
    listeners, factors, mass = (_spread(each, places[: len(known)], len(keys)) for each in (listeners, factors, mass))
    places, starts = places[len(known) :], np.flatnonzero(rows["opens"])
    baskets = csc_array((rows["weight"], places, np.append(starts, len(rows))), (len(keys), len(starts)))
    arrivals = (rows["kind"] == LISTENER) * 1 - (rows["kind"] == TAKEN_BACK)
    seen = seen + np.array([len(rows), arrivals[starts].sum()])
    # The basket of an only listener holds every artist, and so sets none apart.
    signs = np.where(arrivals[starts], arrivals[starts] * (seen[1] > 1), 1).astype(np.float32)
    sizes = np.diff(baskets.indptr)
    listeners += np.bincount(places, arrivals * np.repeat(np.minimum(sizes / BROAD, 1), sizes), len(keys))
    mass = np.maximum(mass + baskets @ (signs * baskets.sum(axis=0)), 0)
    kept = np.sort(np.argsort(-mass, kind="stable")[:MAX_ARTISTS])
    scale = ((mass[kept] + 0.3) ** -LEVELLING)[:, None]
    factors = _added(factors[kept] * scale, csc_array(baskets.tocsr()[kept].multiply(scale)), signs) / scale
    vectors = _vectors(factors, mass[kept], scale, seen[1])
    return dict(zip(NAMES, (keys[kept], vectors, listeners[kept], factors, mass[kept], seen), strict=True))


def _spread(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    spread = np.zeros((size, *values.shape[1:]), np.float32)
    spread[places] = values
    return spread


def _added(factors: np.ndarray, baskets: csc_array, signs: np.ndarray) -> np.ndarray:
    """The factors of `F·Fᵀ + B·diag(signs)·Bᵀ`."""

    def product(basis: np.ndarray) -> np.ndarray:
        return factors @ (factors.T @ basis) + baskets @ (signs[:, None] * (baskets.T @ basis))

    size = len(factors)
    basis = np.random.default_rng(0).standard_normal((size, min(FACTORS + SPARE, size)), np.float32)
    basis[:, : factors.shape[1]] = factors
    for _ in range(1 if factors.shape[1] else 4):
        basis = np.linalg.qr(product(basis)).Q
    values, vectors = np.linalg.eigh(basis.T @ product(basis))
    best = np.flatnonzero(values > 1e-6 * max(values[-1], 0))[::-1][:FACTORS]
    return basis @ (vectors[:, best] * np.sqrt(values[best]))


def _vectors(factors: np.ndarray, mass: np.ndarray, scale: np.ndarray, listeners: int) -> np.ndarray:
    centred = factors - np.outer(mass / max(mass.sum(), 1e-9), factors.sum(axis=0)) * (listeners > 1)
    axes = np.linalg.eigh((centred * scale).T @ (centred * scale)).eigenvectors[:, ::-1][:, :RANK]
    directions = max(DIRECTIONS * max(listeners, 1) ** DIRECTIONS_POWER, LEAST_DIRECTIONS)
    taper = np.maximum((1 + (np.arange(axes.shape[1]) / directions) ** 2) ** -0.5, FAINT)
    vectors = np.pad(centred @ axes * taper, [(0, 0), (0, RANK - axes.shape[1])])
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths > 1e-4, lengths, np.inf)).astype(np.float16)
