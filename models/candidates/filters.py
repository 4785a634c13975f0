"""Which tracks a list may hold at all. Unlike the rules, filters never give way."""

from typing import NamedTuple

import numpy as np

from ..kernels import inlined
from .environment import Environment


class Filters(NamedTuple):
    """Sorted int64 keys."""

    blocked: np.ndarray  # of tracks and, negated, of artists
    required_tags: np.ndarray
    excluded_tags: np.ndarray


@inlined
def passes(environment: Environment, filters: Filters, row: int, at: int) -> bool:
    track = environment.table[row]
    if not track.offered or (track.dated and track.released > at):
        return False
    return not (len(filters.blocked) and (holds(filters.blocked, track.key) or holds(filters.blocked, -track.artist)))


@inlined
def holds(keys: np.ndarray, key: int) -> bool:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low < len(keys) and keys[low] == key
