"""The baselines that only count: most played, sequential rules, and the listener's own successors."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.typed import Dict

from ....models.kernels import kernel, leaf
from ..history import DAY_MS, History

DEPTH = 100  # tracks that a baseline ranks, so that a list is left after the rules


class Counting(NamedTuple):
    """How much an event counts."""

    half_life: float  # in days
    skip: float  # what a skipped track counts for, against 1 for a play
    steps: int = 1  # a track also follows those up to this many events before it, by `fade` less for each step
    fade: float = 0.0


class Counts:
    """For each key, the tracks seen with it, most often first. It is asked in time order and learns as it goes."""

    def __init__(self, history: History, keys: np.ndarray, follows: bool, seen: np.ndarray, how: Counting) -> None:
        """`keys` holds each event's key. With `follows`, a track counts under the keys of the events before it.

        `seen` holds, for each event, how many of the log's events its answer may use.
        """
        self._history, self._keys, self._follows, self._seen, self._how = history, keys, follows, seen, how
        room = np.minimum(np.bincount(keys) * how.steps, DEPTH)
        self._tops = _TopK(
            np.cumsum(room) - room,
            np.zeros(len(room), np.int32),
            np.empty(room.sum(), np.int32),
            np.empty(room.sum(), np.float64),
        )
        self._totals = _no_totals()
        self._learnt = 0

    def __call__(self, events: np.ndarray) -> np.ndarray:
        ranked = np.full((len(events), DEPTH), -1, np.int32)
        h = self._history
        self._learnt = _answer(
            self._tops, self._totals, self._keys, self._follows, self._how, h.track, h.skipped, h.at, h.previous,
            self._learnt, events, self._seen[events], ranked,
        )  # fmt: skip
        return ranked


def most_played_by_all(history: History, how: Counting) -> Counts:
    return Counts(history, np.zeros(len(history.at), np.int32), False, history.shared, how)


def most_played(history: History, how: Counting) -> Counts:
    return Counts(history, history.listener, False, history.own, how)


def sequential_rules(history: History, how: Counting) -> Counts:
    """Ludewig and Jannach, "Evaluation of session-based recommendation algorithms" (2018)."""
    return Counts(history, history.track, True, history.shared, how)


def own_successors(history: History, how: Counting) -> Counts:
    return Counts(history, history.pair, True, history.own, how)


class _TopK(NamedTuple):
    """Each key's leading tracks in order, end to end."""

    start: np.ndarray
    size: np.ndarray
    tracks: np.ndarray
    totals: np.ndarray


@kernel
def _no_totals() -> Any:
    return Dict.empty(numba.int64, numba.float64)


@kernel
def _answer(
    tops: _TopK,
    totals: Any,
    keys: np.ndarray,
    follows: bool,
    how: Counting,
    track: np.ndarray,
    skipped: np.ndarray,
    at: np.ndarray,
    previous: np.ndarray,
    learnt: int,
    events: np.ndarray,
    seen: np.ndarray,
    ranked: np.ndarray,
) -> int:
    for row, asked in enumerate(events):
        for event in range(learnt, seen[row]):
            source = previous[event] if follows else event
            amount = how.skip if skipped[event] else 1.0
            for _ in range(how.steps):
                if source < 0 or amount == 0:
                    break
                # Later events count for more, which ranks as if earlier ones decayed. Logarithms keep that finite.
                gain = math.log(amount) + math.log(2) * (at[event] - at[0]) / DAY_MS / how.half_life
                cell = np.int64(keys[source]) << 32 | track[event]
                totals[cell] = total = np.logaddexp(totals[cell], gain) if cell in totals else gain
                _raise(tops, keys[source], track[event], total)
                source, amount = previous[source], amount * how.fade
        learnt = max(learnt, seen[row])
        for place in range(tops.size[keys[asked]]):
            ranked[row, place] = tops.tracks[tops.start[keys[asked]] + place]
    return learnt


@leaf
def _raise(tops: _TopK, key: int, track: int, total: float) -> None:
    """Totals only grow, so moving one track up keeps the top-k exact."""
    start, size = tops.start[key], tops.size[key]
    if size == DEPTH and total <= tops.totals[start + size - 1]:
        return
    place = start
    while place < start + size and tops.tracks[place] != track:
        place += 1
    if place == start + DEPTH:
        place -= 1
    elif place == start + size:
        tops.size[key] += 1
    while place > start and tops.totals[place - 1] <= total:
        tops.tracks[place], tops.totals[place] = tops.tracks[place - 1], tops.totals[place - 1]
        place -= 1
    tops.tracks[place], tops.totals[place] = track, total
