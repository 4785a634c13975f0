"""Which tracks a list may hold at all. Unlike the rules, filters never give way.

A filter is declared here, with how its integers are found, and is tested in `_allows`.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..catalogue.postings import Postings, term, term_count
from ..catalogue.songs import credited, same_song
from ..kernels import Number, Rows, inlined, kernel, leaf
from .environment import Environment

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue
    from ..listeners.preferences import Blocks, FilterKeys

Filters = np.ndarray  # `packed`: for each filter its sorted integers, none if it is not in use
_ROW = 2**32 - 1  # see `Blocks.songs`


class Stated(NamedTuple):
    """What the filters of one list are made from."""

    catalogue: "Catalogue"
    profile: "FilterKeys"
    query: "FilterKeys"
    blocks: "list[Blocks]"  # of the settings, the listener and the query


_DECLARED: list[Callable[[Stated], Any]] = []


def _declare(integers: Callable[[Stated], Any]) -> int:
    _DECLARED.append(integers)
    return len(_DECLARED) - 1


def _tags(stated: Stated, keys: Sequence[int]) -> list[int]:
    return stated.catalogue.tags.for_filter(keys, len(stated.catalogue)) if keys else []


def _merged(parts: list[np.ndarray]) -> np.ndarray | list[int]:
    parts = [part for part in parts if len(part)]
    return np.sort(np.concatenate(parts), kind="stable") if len(parts) > 1 else parts[0] if parts else []


BLOCKED_SONGS = _declare(lambda it: _merged([blocks.songs(it.catalogue) for blocks in it.blocks]))
BLOCKED_ARTISTS = _declare(lambda it: _merged([blocks.artists for blocks in it.blocks]))
REQUIRED_TAGS = _declare(lambda it: _tags(it, it.profile.required_tags + it.query.required_tags))
EXCLUDED_TAGS = _declare(lambda it: _tags(it, it.profile.excluded_tags + it.query.excluded_tags))
ANY_TAGS = _declare(lambda it: _tags(it, it.profile.any_tags)), _declare(lambda it: _tags(it, it.query.any_tags))
MIN_DURATION = _declare(lambda it: [least for each in (it.profile, it.query) if (least := each.min_duration_ms)])
MAX_DURATION = _declare(
    lambda it: [most for each in (it.profile, it.query) if (most := each.max_duration_ms) is not None]
)

_UNFILTERED = len(_DECLARED) + 1


def packed(parts: Sequence[Any]) -> np.ndarray:
    """Runs of integers as one array `p`, in which run `n` is `p[p[n] : p[n + 1]]`."""
    starts = list(accumulate(map(len, parts), initial=len(parts) + 1))
    return np.concatenate([starts, *filter(len, parts)], dtype=np.int64)


def pack_filters(stated: Stated | None) -> Filters:
    return packed([integers(stated) if stated else () for integers in _DECLARED])


@inlined
def passes(environment: Environment, filters: Filters, row: int, at: int) -> bool:
    track = environment.table[row]
    if not track.offered or (track.dated and track.released > at) or track.oddities & environment.left_out[0]:
        return False
    return len(filters) == _UNFILTERED or _allows(
        environment.table, environment.by_artist, environment.artist_keys, environment.content.tags, filters, row
    )


@leaf
def _allows(
    table: Rows, credits: Postings, artist_keys: np.ndarray, tags: Postings, filters: Filters, row: Number
) -> bool:
    track = table[row]
    for i in range(_place(filters, BLOCKED_SONGS, track.song & ~_ROW), filters[BLOCKED_SONGS + 1]):
        if filters[i] & ~_ROW != track.song & ~_ROW:
            break
        if same_song(table[filters[i] & _ROW], track):
            return False
    if count(filters, BLOCKED_ARTISTS):
        blocked = holds(filters, BLOCKED_ARTISTS, track.artist)  # the credit as it is shown
        for i in range(track.credits):
            blocked |= holds(filters, BLOCKED_ARTISTS, artist_keys[credited(table, credits, row, i)])
        if blocked:
            return False
    for i in range(count(filters, MIN_DURATION)):
        if track.duration_ms < item(filters, MIN_DURATION, i):
            return False
    for i in range(count(filters, MAX_DURATION)):
        if not 0 < track.duration_ms <= item(filters, MAX_DURATION, i):
            return False
    for kind in ANY_TAGS:
        if count(filters, kind) and not _matches(tags, filters, kind, row):
            return False
    required = count(filters, REQUIRED_TAGS)
    return _matches(tags, filters, REQUIRED_TAGS, row) == required and not _matches(tags, filters, EXCLUDED_TAGS, row)


@kernel
def allowed(
    table: Rows, credits: Postings, artist_keys: np.ndarray, tags: Postings, filters: Filters, rows: np.ndarray
) -> np.ndarray:
    """Which of some rows pass the filters."""
    return np.array([_allows(table, credits, artist_keys, tags, filters, np.int64(row)) for row in rows], np.bool_)


@inlined
def count(filters: Filters, kind: int) -> Number:
    return filters[kind + 1] - filters[kind]


@inlined
def item(filters: Filters, kind: int, i: int) -> Number:
    return filters[filters[kind] + i]


@inlined
def holds(filters: Filters, kind: int, key: Number) -> bool:
    place = _place(filters, kind, key)
    return place < filters[kind + 1] and filters[place] == key


@inlined
def _matches(tags: Postings, filters: Filters, kind: int, row: int) -> int:
    """How many of a filter's tags the track has."""
    found = 0
    for i in range(term_count(tags, row) if count(filters, kind) else 0):
        found += holds(filters, kind, term(tags, row, i))
    return found


@inlined
def _place(filters: Filters, kind: int, key: Number) -> int:
    """Of the first of a filter's integers that is not below the key. The loop has no branch to mispredict."""
    place, left = filters[kind], count(filters, kind)
    while left > 1:
        half = left // 2
        place, left = place + half * (filters[place + half - 1] < key), left - half
    return place + (left == 1 and filters[place] < key)
