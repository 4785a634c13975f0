"""The pool: every track that some source has named for one list, with the evidence for it."""

from typing import NamedTuple

import numpy as np

from ..kernels import Rows, inlined, leaf
from .evidence import PRERANK_WEIGHTS, SOURCES

POOL = 1000  # tracks that the sources may name, of which the best become candidates
STRIDE = 2**31 - 1  # for sampling: a prime, so that it visits every place, and not an album at a time


class Pool(NamedTuple):
    """Working space for one answer."""

    place: np.ndarray  # int16 [catalogue row]: its place in the pool, or 0. Place 0 takes what does not fit.
    tracks: np.ndarray  # int32 [POOL]
    evidence: np.ndarray  # float32 [POOL, SOURCES]
    priority: np.ndarray  # float32 [POOL]: the evidence, summed by its weights
    size: np.ndarray  # int32 [2]: places in use, and how many may be
    keys: np.ndarray  # int64 [POOL]


def new_pool(catalogue_rows: int) -> Pool:
    return Pool(
        np.zeros(catalogue_rows, np.int16),
        np.zeros(POOL, np.int32),
        np.zeros((POOL, SOURCES), np.float32),
        np.zeros(POOL, np.float32),
        np.array([1, POOL], np.int32),
        np.zeros(POOL, np.int64),
    )


@inlined
def add(pool: Pool, track: int, source: int, amount: float) -> None:
    place = pool.place[track]
    if place == 0 and pool.size[0] < pool.size[1]:
        place = pool.size[0]
        pool.size[0] += 1
        pool.place[track], pool.tracks[place] = place, track
    pool.evidence[place, source] += np.float32(amount)
    pool.priority[place] += PRERANK_WEIGHTS[source] * np.float32(amount)


@leaf
def clear(pool: Pool) -> None:
    for place in range(pool.size[0]):
        pool.place[pool.tracks[place]] = 0
    evidence, priority = pool.evidence, pool.priority
    for place in range(pool.size[0]):  # Numba is several times as slow to fill a slice
        priority[place] = 0
        for source in range(SOURCES):
            evidence[place, source] = 0
    pool.size[0], pool.size[1] = 1, POOL


@inlined
def add_top(pool: Pool, top: Rows, source: int, scale: float) -> None:
    for i in range(len(top)):
        if top[i].weight <= 0:
            break
        add(pool, top[i].track, source, top[i].weight * scale)
