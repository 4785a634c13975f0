"""Turns a baseline's rankings into lists, by the same rules as the pipeline's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.typed import Dict

from ...models.candidates.exclusion import FREE, exclusion
from ...models.catalogue.tracks import Catalogue
from ...models.kernels import kernel
from ...models.ranking.rules import NO_LIMITS, Limits, choose, limits_of
from ...schemas.settings import Rules
from ...schemas.wire import Track
from .history import History

# For each event, in time order, tracks to follow it: best first, padded with -1.
Ranker = Callable[[np.ndarray], np.ndarray]


class Lists(NamedTuple):
    """The answers to some events, as rows of track numbers padded with -1."""

    events: np.ndarray
    ruled: np.ndarray
    free: np.ndarray  # without the rules


class _Tracks(NamedTuple):
    artist: np.ndarray  # 0 if unknown
    offered: np.ndarray


class _Events(NamedTuple):
    listener: np.ndarray
    track: np.ndarray
    skipped: np.ndarray
    previous: np.ndarray
    opening: np.ndarray  # the first event of its session, filled in as it is reached


class Lister:
    """Fills each list from the first ranker, and from the next ones where it falls short. It is asked in time order."""

    def __init__(self, history: History, rules: Rules, rankers: list[Ranker]) -> None:
        self._rules, self._rankers = rules, rankers
        catalogue = Catalogue(rules)
        rows = [catalogue.put(Track(*names)) for names in zip(history.names, history.artists, strict=True)]
        self._tracks = _Tracks(catalogue.table["artist_row"][rows], catalogue.table["offered"][rows])
        h = history
        self._events = _Events(h.listener, h.track, h.skipped, h.previous, np.empty(len(h.at), np.int32))
        self._latest = _nothing_heard()
        self._reached, self._looping = 0, np.zeros(len(h.at), bool)

    def __call__(self, events: np.ndarray) -> Lists:
        ranked = np.hstack([ranker(events) for ranker in self._rankers])
        ruled, free = np.full((2, len(events), self._rules.tracks), -1, np.int32)
        _hear_and_choose(
            self._events, self._tracks, self._latest, self._looping, self._reached,
            events, ranked, limits_of(self._rules), NO_LIMITS, ruled, free,
        )  # fmt: skip
        self._reached = int(events[-1]) + 1
        return Lists(events, ruled, free)


@kernel
def _nothing_heard() -> Any:
    """The latest event of each listener with each track."""
    return Dict.empty(numba.int64, numba.int64)


@kernel
def _hear_and_choose(
    log: Any,
    tracks: _Tracks,
    latest: Any,
    looping: Any,
    reached: int,
    events: np.ndarray,
    ranked: np.ndarray,
    limits: Limits,
    no_limits: Limits,
    ruled: np.ndarray,
    free: np.ndarray,
) -> None:
    width, length = ranked.shape[1], ruled.shape[1]
    candidates, artists, picks = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(length, np.int32)
    exclusions, new, keys = np.empty(width, np.uint8), np.empty(width, np.bool_), np.empty(width, np.int64)
    scores = np.zeros(width, np.float32)  # among equals, the earlier wins
    listed = np.full(len(tracks.artist), -1, np.int32)
    enough = width if limits.per_artist or limits.discoveries else length
    for row, asked in enumerate(events):
        for event in range(reached, asked + 1):
            log.opening[event] = event if log.previous[event] < 0 else log.opening[log.previous[event]]
            cell = np.int64(log.listener[event]) << 32 | log.track[event]
            looping[event] = cell in latest and latest[cell] >= log.opening[event]
            latest[cell] = event
        reached, size, allowed = asked + 1, 0, 0
        for track in ranked[row]:
            if track < 0 or listed[track] == row or not tracks.offered[track]:
                continue
            cell = np.int64(log.listener[asked]) << 32 | track
            last = latest[cell] if cell in latest else -1  # noqa: SIM401 - numba types `get` as optional
            listed[track], candidates[size], artists[size], new[size] = row, track, tracks.artist[track], last < 0
            exclusions[size] = exclusion(last >= log.opening[asked], log.skipped[last], looping[asked])
            allowed += exclusions[size] == FREE
            size += 1
            if allowed == enough:
                break
        for rules, out in ((limits, ruled), (no_limits, free)):
            for rank in range(choose(scores[:size], exclusions, new, artists, rules, keys, picks)):
                out[row, rank] = candidates[picks[rank]]
