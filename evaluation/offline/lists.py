"""Turns a baseline's rankings into lists, by the pipeline's rules and filters. A test holds the two alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.typed import Dict

from ...models.candidates.exclusion import ARTIST_SKIPPED, FREE, exclusion
from ...models.candidates.feedback import LOOK_BACK
from ...models.catalogue.songs import credited, same_song
from ...models.kernels import Number, inlined, kernel
from ...models.ranking.rules import NO_LIMITS, WORK, Limits, choose, limits_of
from .rulebook import Rulebook, Tracks

# For each event, in time order, tracks to follow it: best first, padded with -1.
Ranker = Callable[[np.ndarray], np.ndarray]


class Lists(NamedTuple):
    """The answers to some events, as rows of track numbers padded with -1."""

    events: np.ndarray
    ruled: np.ndarray
    free: np.ndarray  # without the rules


class _Memory(NamedTuple):
    """What listeners have done so far. A cell is a listener and a track's row, or a listener and an artist."""

    latest: Any  # by track's cell: its latest event
    disliked: Any  # by track's cell: 1 while a dislike holds
    artist_latest: Any  # by artist's cell: their latest event
    artist_skips: Any  # by artist's cell: quick skips in its session since a track of theirs was kept or liked
    opening: np.ndarray  # by event: the first of its session
    looping: np.ndarray  # by event: the listener repeated a track of this session
    read: np.ndarray  # how many events, and how many ratings


class Lister:
    """Fills each list from the first ranker, and from the next ones where it falls short. It is asked in time order."""

    def __init__(self, rulebook: Rulebook, rankers: list[Ranker]) -> None:
        self._rulebook, self._rankers = rulebook, rankers
        count = len(rulebook.events.at)
        arrays = np.empty(count, np.int32), np.zeros(count, bool), np.zeros(2, np.int64)
        self._memory = _Memory(_no_cells(), _no_cells(), _no_cells(), _no_cells(), *arrays)

    def __call__(self, events: np.ndarray) -> Lists:
        book, rules = self._rulebook, self._rulebook.rules
        ranked = book.filtered(events, np.hstack([ranker(events) for ranker in self._rankers]))
        lists = Lists(events, *np.full((2, len(events), rules.tracks), -1, np.int32))
        _choose_all(
            book.events, book.ratings, book.tracks, self._memory, ranked, limits_of(rules), rules.artist_skips, lists
        )
        return lists


@kernel
def _no_cells() -> Any:
    return Dict.empty(numba.int64, numba.int64)


@inlined
def _cell(listener: Number, other: Number) -> Number:
    return np.int64(listener) << 32 | other


@kernel
def _look_up(cells: Any, cell: Number) -> int:
    return cells[cell] if cell in cells else -1  # noqa: SIM401 - numba types `get` as optional


@kernel
def _read_until(asked: int, log: Any, ratings: Any, tracks: Tracks, memory: Any) -> None:
    table, credits = tracks.table, tracks.credits
    for event in range(memory.read[0], asked + 1):
        while memory.read[1] < len(ratings.before) and ratings.before[memory.read[1]] <= event:
            rating = memory.read[1]
            listener, row = ratings.listener[rating], ratings.row[rating]
            memory.disliked[_cell(listener, row)] = not ratings.liked[rating]
            for i in range(table[row].credits if ratings.liked[rating] else 0):
                memory.artist_skips[_cell(listener, credited(table, credits, row, i))] = 0
            memory.read[1] += 1
        opening = memory.opening[event] = event if log.previous[event] < 0 else memory.opening[log.previous[event]]
        listener, row = log.listener[event], tracks.rows[log.track[event]]
        memory.looping[event] = _look_up(memory.latest, _cell(listener, row)) >= opening and not log.ours[event]
        memory.latest[_cell(listener, row)] = event
        for i in range(table[row].credits):
            cell = _cell(listener, credited(table, credits, row, i))
            earlier = memory.artist_skips[cell] if _look_up(memory.artist_latest, cell) >= opening else 0
            memory.artist_skips[cell] = earlier + log.quick[event] if log.rejected[event] else 0
            memory.artist_latest[cell] = event
    memory.read[0] = asked + 1


@kernel
def _of_song(cells: Any, listener: Number, tracks: Tracks, row: Number) -> int:
    """The greatest value in the cells of a track's versions."""
    found, other = _look_up(cells, _cell(listener, row)), tracks.versions[row]
    while other != row:
        if same_song(tracks.table[other], tracks.table[row]):
            found = max(found, _look_up(cells, _cell(listener, other)))
        other = tracks.versions[other]
    return found


@kernel
def _choose_all(
    log: Any, ratings: Any, tracks: Tracks, memory: Any, ranked: np.ndarray, limits: Limits, most_skips: int, out: Lists
) -> None:
    width, length, table, credits = ranked.shape[1], out.ruled.shape[1], tracks.table, tracks.credits
    candidates, rows, picks = np.empty(width, np.int32), np.empty(width, np.int32), np.empty(length, np.int32)
    exclusions, new, work = np.empty(width, np.uint8), np.empty(width, np.bool_), np.empty((WORK, width), np.int64)
    scores = np.zeros(width, np.float32)  # among equals, the earlier wins
    unspaced = np.zeros((0, width), np.float32)
    listed = np.full(len(tracks.rows), -1, np.int32)
    enough = width if limits.per_artist or limits.discoveries else length
    for answer, asked in enumerate(out.events):
        _read_until(asked, log, ratings, tracks, memory)
        listener, opening, size, allowed = log.listener[asked], memory.opening[asked], 0, 0
        for track in ranked[answer]:
            row = tracks.rows[track]
            if track < 0 or listed[track] == answer or not table[row].offered:
                continue
            unreleased = table[row].dated and table[row].released > log.at[asked]
            if unreleased or _of_song(memory.disliked, listener, tracks, row) > 0:
                continue
            listed[track], candidates[size], rows[size] = answer, track, row
            new[size], last = _cell(listener, row) not in memory.latest, _of_song(memory.latest, listener, tracks, row)
            exclusions[size] = exclusion(last >= opening, log.rejected[last], memory.looping[asked])
            for i in range(table[row].credits):
                cell = _cell(listener, credited(table, credits, row, i))
                if 0 < most_skips <= _look_up(memory.artist_skips, cell):
                    last = memory.artist_latest[cell]
                    if last >= opening and log.ordinal[asked] - log.ordinal[last] < LOOK_BACK:
                        exclusions[size] |= ARTIST_SKIPPED
            allowed += exclusions[size] == FREE and tracks.versions[row] == row  # a version may yet be left out
            size += 1
            if allowed == enough:
                break
        for rules, lists in ((limits, out.ruled), (NO_LIMITS, out.free)):
            for rank in range(
                choose(scores[:size], exclusions, new, unspaced, rows, table, credits, rules, work, picks)
            ):
                lists[answer, rank] = candidates[picks[rank]]
