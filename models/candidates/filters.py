"""Which tracks a list may hold at all. Unlike the rules, filters never give way."""

from typing import NamedTuple

import numpy as np

from ..catalogue.postings import Postings, term, term_count
from ..kernels import inlined, leaf
from .environment import Environment


class Filters(NamedTuple):
    """Sorted int64."""

    blocked: np.ndarray  # keys of tracks and, negated, of artists
    required_tags: np.ndarray  # distinct numbers, as `Tags.for_filter` gives them
    excluded_tags: np.ndarray


@inlined
def passes(environment: Environment, filters: Filters, row: int, at: int) -> bool:
    track = environment.table[row]
    if not track.offered or (track.dated and track.released > at):
        return False
    if len(filters.blocked) and (holds(filters.blocked, track.key) or holds(filters.blocked, -track.artist)):
        return False
    return not len(filters.required_tags) + len(filters.excluded_tags) or _tags_pass(
        environment.content.tags, filters, row
    )


@leaf
def _tags_pass(tags: Postings, filters: Filters, row: int) -> bool:
    required = 0
    for i in range(term_count(tags, row)):
        if holds(filters.excluded_tags, term(tags, row, i)):
            return False
        required += holds(filters.required_tags, term(tags, row, i))
    return required == len(filters.required_tags)


@inlined
def holds(keys: np.ndarray, key: int) -> bool:
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low < len(keys) and keys[low] == key
