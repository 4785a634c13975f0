"""V-SKNN: tracks of the sessions most like this one, with recent tracks counting most.

Ludewig and Jannach, "Evaluation of session-based recommendation algorithms" (2018).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....models.kernels import inlined, leaf
from ..history import History
from .counts import DEPTH


class Neighbourhood(NamedTuple):
    recent: int  # tracks of the current session that are compared
    decay: float  # each counts this much of the one after it
    sample: int  # latest occurrences that are looked up for each of them
    neighbours: int
    piece: int  # long sessions are cut into pieces of this many events, which also bounds the cost of an answer
    power: float  # on the similarity: higher trusts the nearest neighbours more
    idf: float  # power of the inverse frequency by which a track's score is scaled
    heard: float  # what is left of the score of a track that is being compared


class _Index(NamedTuple):
    by_track: np.ndarray  # events, by track and then by time
    track_start: np.ndarray
    by_piece: np.ndarray  # events, by piece and then by time
    piece_start: np.ndarray
    piece_tracks: np.ndarray  # the tracks of `by_piece`
    track_pieces: np.ndarray  # the pieces of `by_track`


class SessionKnn:
    """The index covers the whole log, and each answer reads only the part that has been shared by then."""

    def __init__(self, history: History, how: Neighbourhood) -> None:
        self._history, self._how = history, how
        by_piece = np.argsort(history.listener, kind="stable")
        places = np.arange(len(by_piece))
        opens = (places - np.maximum.accumulate(places * (history.previous[by_piece] < 0))) % how.piece == 0
        piece = np.empty(len(by_piece), np.int32)
        piece[by_piece] = np.cumsum(opens) - 1
        by_track = np.argsort(history.track, kind="stable")
        self._index = _Index(
            by_track,
            np.append(0, np.cumsum(np.bincount(history.track))),
            by_piece,
            np.append(np.flatnonzero(opens), len(by_piece)),
            history.track[by_piece],
            piece[by_track],
        )
        self._pieces = _no_votes(len(self._index.piece_start), how.recent * how.sample, how.neighbours)
        self._tracks = _no_votes(len(history.names), how.neighbours * how.piece, DEPTH)

    def __call__(self, events: np.ndarray) -> np.ndarray:
        h, ranked = self._history, np.full((len(events), DEPTH), -1, np.int32)
        _answer(self._index, self._how, self._pieces, self._tracks, h.track, h.previous, events, h.shared, ranked)
        return ranked


class _Votes(NamedTuple):
    """Votes for a few of many items, in one answer."""

    place: np.ndarray  # by item: where it stands in the next three, or -1
    items: np.ndarray
    totals: np.ndarray
    voters: np.ndarray  # the last to vote for it, since each has one vote for an item
    best: np.ndarray


def _no_votes(items: int, most: int, best: int) -> _Votes:
    return _Votes(np.full(items, -1), np.zeros(most, int), np.zeros(most), np.zeros(most, int), np.zeros(best, int))


@inlined
def _vote(votes: _Votes, size: int, item: int, voter: int, amount: float) -> int:
    place = votes.place[item]
    if place < 0:
        votes.place[item], votes.items[size], votes.totals[size], votes.voters[size] = size, item, amount, voter
    elif votes.voters[place] != voter:
        votes.totals[place] += amount
        votes.voters[place] = voter
    return size + (place < 0)


@leaf
def _answer(
    index: _Index,
    how: Neighbourhood,
    pieces: Any,
    tracks: _Votes,
    track: Any,
    previous: np.ndarray,
    events: np.ndarray,
    shared: Any,
    ranked: np.ndarray,
) -> None:
    for row in range(len(events)):
        seen, near, found = shared[events[row]], 0, 0
        event = events[row]
        for back in range(how.recent):
            if event >= 0:
                start, weight = index.track_start[track[event]], how.decay**back
                stop = start + _occurrences(index, track[event], seen)
                for place in range(stop - 1, max(start, stop - how.sample) - 1, -1):
                    near = _vote(pieces, near, index.track_pieces[place], back, weight)
                event = previous[event]
        for rank in range(top_k(pieces.totals[:near], pieces.best)):
            piece, vote = pieces.items[pieces.best[rank]], pieces.totals[pieces.best[rank]] ** how.power
            for place in range(index.piece_start[piece], index.piece_start[piece + 1]):
                if index.by_piece[place] < seen:
                    found = _vote(tracks, found, index.piece_tracks[place], piece, vote)
        event = events[row]
        for _ in range(how.recent):
            if event >= 0:
                if tracks.place[track[event]] >= 0:
                    tracks.totals[tracks.place[track[event]]] *= how.heard
                event = previous[event]
        for place in range(found if how.idf else 0):
            tracks.totals[place] *= math.log1p(seen / _occurrences(index, tracks.items[place], seen)) ** how.idf
        for rank in range(top_k(tracks.totals[:found], tracks.best)):
            ranked[row, rank] = tracks.items[tracks.best[rank]]
        for place in range(near):
            pieces.place[pieces.items[place]] = -1
        for place in range(found):
            tracks.place[tracks.items[place]] = -1


@leaf
def _occurrences(index: _Index, track: int, seen: int) -> int:
    """How often the track is among the first `seen` events."""
    low, high = index.track_start[track], index.track_start[track + 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if index.by_track[middle] < seen else (low, middle)
    return low - index.track_start[track]


@leaf
def top_k(scores: np.ndarray, best: np.ndarray) -> int:
    """Writes the places of the highest scores into `best`, the earlier of equals first, and returns how many."""
    count, floor = min(len(best), len(scores)), -math.inf
    for place in range(len(scores)):
        score = scores[place]
        if place < count or score > floor:
            slot = min(place, count - 1)
            while slot > 0 and scores[best[slot - 1]] < score:
                best[slot] = best[slot - 1]
                slot -= 1
            best[slot] = place
            floor = scores[best[min(place, count - 1)]]
    return count
