"""The context of the attention-bias paper and its baselines: 30 features of a listener, then 90 of a track.

A policy sees it through an `Encoder`: as it is, or as random Fourier features. Either is a sum of a listener's
part and a track's part, so the track's is worked out once and kept.
"""

import math
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..catalogue.components import Projection, project_tags, project_vector
from ..catalogue.sparse import Sparse
from ..kernels import inlined, kernel, leaf, scramble
from ..rows import LISTENER_FEATURES

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

TRACK_FEATURES = 90
CONTEXT_FEATURES = LISTENER_FEATURES + TRACK_FEATURES
KEPT_TRACKS = 2**15

# Where each group of a track's features starts. EMBEDDING holds the principal components of its vector, as the paper
# has those of audio features, or else its learnt embedding. CATEGORY holds those of its tags, plus its hashed category.
BIAS, SKIP_ODDS, POPULARITY, YEAR, PRIORITY, EMBEDDING, CLASS, CATEGORY, ARTIST, TRACK = (
    0,
    1,
    2,
    3,
    4,
    5,
    21,
    26,
    42,
    66,
)
HASH_LENGTH = 0.5  # of a hashed id's vector

_YEAR_MS = 365.25 * 86_400_000


class Tracks(NamedTuple):
    """What the features are made from, by catalogue row."""

    table: np.ndarray
    counts: Sparse
    embedding: Sparse
    projection: Projection


class Encoder(NamedTuple):
    """φ(x) = cos(2π(xG + ρ))·√(2/d) if `fourier`, and otherwise xG."""

    matrix: np.ndarray  # G: float32 [CONTEXT_FEATURES, d]
    offset: np.ndarray  # ρ
    fourier: bool
    stamps: np.ndarray  # of the tracks whose parts are kept; a track's place is its row modulo KEPT_TRACKS
    parts: np.ndarray
    spare: np.ndarray  # working room for one listener's part and one track's features


# All partitions of a process share one catalogue, and so one encoder of each kind.
_encoders: WeakKeyDictionary["Catalogue", dict[tuple[float, ...], Encoder]] = WeakKeyDictionary()


def tracks_of(catalogue: "Catalogue") -> Tracks:
    statistics, projection = catalogue.statistics, catalogue.components.view(catalogue.tags, catalogue.vectors)
    return Tracks(catalogue.table, statistics.counts, statistics.embedding, projection)


def plain_encoder(catalogue: "Catalogue", first: int = 0) -> Encoder:
    """The context itself, from its feature `first` on."""
    return _shared(catalogue, (first,), np.eye(CONTEXT_FEATURES)[:, first:], np.zeros(CONTEXT_FEATURES - first), False)


def fourier_encoder(catalogue: "Catalogue", seed: int, dimensions: int, spread: float) -> Encoder:
    """Section 4.4, with G ~ N(0, spread²) and ρ uniform. Every worker draws the same ones from the seed."""
    random = np.random.default_rng([seed, dimensions])
    matrix = random.normal(0, spread / math.tau, (CONTEXT_FEATURES, dimensions))
    return _shared(catalogue, (seed, dimensions, spread), matrix, random.uniform(-0.5, 0.5, dimensions), True)


def _shared(
    catalogue: "Catalogue", kind: tuple[float, ...], matrix: np.ndarray, offset: np.ndarray, fourier: bool
) -> Encoder:
    known = _encoders.setdefault(catalogue, {})
    if kind not in known:
        stamps, parts = np.zeros(KEPT_TRACKS, np.uint64), np.zeros((KEPT_TRACKS, len(offset)), np.float32)
        matrix, spare = np.ascontiguousarray(matrix, np.float32), np.zeros(len(offset) + TRACK_FEATURES, np.float32)
        known[kind] = Encoder(matrix, offset.astype(np.float32), fourier, stamps, parts, spare)
    return known[kind]


@leaf
def describe_track(tracks: Tracks, row: int, out: np.ndarray) -> None:
    entry, skips, plays = tracks.table[row], tracks.counts[row, 0], tracks.counts[row, 1]
    out[:] = 0
    out[BIAS] = 1
    # Raw counts: only the reward of `ndb` knows of attention. They start from one skip in eight.
    out[SKIP_ODDS] = math.log((1 + skips) / (1 + plays / 7))
    out[POPULARITY] = math.log1p(plays + skips) / 4 - 0.5
    out[YEAR] = min(max((entry.released / _YEAR_MS - 40) / 40, -1.0), 1.0) if entry.released else 0.0
    out[PRIORITY] = entry.priority
    for i in range(CLASS - EMBEDDING):
        out[EMBEDDING + i] = tracks.embedding[row, i]
    project_vector(tracks.projection, row, out[EMBEDDING:CLASS])
    project_tags(tracks.projection, row, out[CATEGORY:ARTIST])
    if entry.class_:
        out[CLASS + entry.class_ % (CATEGORY - CLASS)] = HASH_LENGTH
    _hash(entry.category, out[CATEGORY:ARTIST])
    _hash(entry.artist, out[ARTIST:TRACK])
    _hash(entry.key, out[TRACK:])


@leaf
def _hash(key: int, out: np.ndarray) -> None:
    bits, size = scramble(key), HASH_LENGTH / math.sqrt(len(out)) if key else 0.0
    for i in range(len(out)):
        out[i] += size if bits >> np.uint64(i) & np.uint64(1) else -size


@inlined
def _stamp(tracks: Tracks, row: int) -> np.uint64:
    """Changes whenever the track's features do."""
    entry = tracks.table[row]
    labels = entry.key + 3 * entry.artist + 5 * entry.class_ + 7 * entry.category + 2 * entry.released + entry.priority
    place = np.int64(2.0**30 * tracks.embedding[row, 0]) + (np.int64(2.0**30 * tracks.embedding[row, 1]) << 31)
    counts = tracks.counts[row, 0] << 32 | tracks.counts[row, 1]
    return scramble(scramble(scramble(labels + 11 * tracks.projection.version) ^ np.uint64(place)) ^ np.uint64(counts))


@leaf
def _project(features: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(features)):
        feature = features[i]
        if feature != 0:
            for j in range(len(out)):
                out[j] += feature * matrix[i, j]


@inlined
def cosine(turns: np.float32) -> np.float32:
    """cos(2π·turns) within 2e-6, by a fitted polynomial: unlike the library's, it is vectorised."""
    x = turns - np.rint(turns)
    x *= x
    high = np.float32(-85.271578) + x * (np.float32(58.790267) + x * np.float32(-21.070705))
    return np.float32(0.99999921) + x * (np.float32(-19.73898) + x * (np.float32(64.928654) + x * high))


@leaf
def encode(encoder: Encoder, tracks: Tracks, listener: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Fills `out[i]` with φ of the listener and the track `rows[i]`."""
    size = len(encoder.offset)
    own, features, parts = encoder.spare[:size], encoder.spare[size:], encoder.parts
    for j in range(size):
        own[j] = encoder.offset[j]
    _project(listener, encoder.matrix, own)
    scale = np.float32(math.sqrt(2 / size))
    for i in range(len(rows)):
        place, stamp = rows[i] % KEPT_TRACKS, _stamp(tracks, rows[i])
        if encoder.stamps[place] != stamp:
            describe_track(tracks, rows[i], features)
            parts[place] = 0
            _project(features, encoder.matrix[LISTENER_FEATURES:], parts[place])
            encoder.stamps[place] = stamp
        if encoder.fourier:
            for j in range(size):
                out[i, j] = scale * cosine(own[j] + parts[place, j])
        else:
            for j in range(size):
                out[i, j] = own[j] + parts[place, j]


@inlined
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def values(encoder: Encoder, tracks: Tracks, sets: CandidateSets, rows: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """θ·φ of every candidate. `theta` has one row for each candidate set, or one for all."""
    out, encoded = np.zeros((len(rows), COLUMNS), np.float32), np.empty((COLUMNS, theta.shape[1]), np.float32)
    for i, row in enumerate(rows):
        encode(encoder, tracks, sets.listener[row], sets.tracks[row, : sets.size[row]], encoded)
        for column in range(sets.size[row]):
            out[i, column] = dot(encoded[column], theta[i % len(theta)])
    return out


@kernel
def encode_targets(encoder: Encoder, tracks: Tracks, sets: CandidateSets, targets: Targets) -> np.ndarray:
    out = np.empty((len(targets.rows), len(encoder.offset)), np.float32)
    for i, row in enumerate(targets.rows):
        column = targets.columns[i]
        encode(encoder, tracks, sets.listener[row], sets.tracks[row, column : column + 1], out[i:])
    return out


def as_scores(unbounded: np.ndarray) -> np.ndarray:
    """Into (0, 1) in the same order. A sigmoid would round large values to one and the same float."""
    return 0.5 + 0.5 * unbounded / (1 + np.abs(unbounded))
