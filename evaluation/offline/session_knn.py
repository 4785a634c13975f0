"""V-SKNN: tracks of the sessions most like this one, with recent tracks counting most.

Ludewig and Jannach, "Evaluation of session-based recommendation algorithms" (2018).
"""

import math
from typing import NamedTuple

import numpy as np

from ...models.compiled import kernel
from .counts import DEPTH
from .history import History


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
    piece: np.ndarray  # of each event


class SessionKnn:
    """The index covers the whole log, and each answer reads only the part that has been shared by then."""

    def __init__(self, history: History, how: Neighbourhood) -> None:
        self._history, self._how = history, how
        by_piece = np.argsort(history.listener, kind="stable")
        places = np.arange(len(by_piece))
        opens = (places - np.maximum.accumulate(places * (history.previous[by_piece] < 0))) % how.piece == 0
        piece = np.empty(len(by_piece), np.int32)
        piece[by_piece] = np.cumsum(opens) - 1
        self._index = _Index(
            np.argsort(history.track, kind="stable"),
            np.append(0, np.cumsum(np.bincount(history.track))),
            by_piece,
            np.append(np.flatnonzero(opens), len(by_piece)),
            history.track[by_piece],
            piece,
        )

    def __call__(self, events: np.ndarray) -> np.ndarray:
        h = self._history
        return _answer(self._index, self._how, h.track, h.previous, events, h.shared[events])


@kernel
def _answer(
    index: _Index, how: Neighbourhood, track: np.ndarray, previous: np.ndarray, events: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    ranked = np.full((len(events), DEPTH), -1, np.int32)
    similarity, scores = np.zeros(len(index.piece_start)), np.zeros(len(index.track_start))
    voter = np.full(len(scores), -1)
    votes = 0
    pieces, tracks = np.empty(how.recent * how.sample, np.int32), np.empty(how.neighbours * how.piece, np.int32)
    for row, asked in enumerate(events):
        near = pieces[: _compare(index, how, track, previous, asked, seen[row], similarity, pieces)]
        found = 0
        for piece in near[leaders(similarity[near], how.neighbours)]:
            votes += 1
            vote = similarity[piece] ** how.power
            for place in range(index.piece_start[piece], index.piece_start[piece + 1]):
                if index.by_piece[place] >= seen[row]:
                    break
                candidate = index.piece_tracks[place]
                if voter[candidate] != votes:
                    if scores[candidate] == 0:
                        tracks[found] = candidate
                        found += 1
                    voter[candidate] = votes
                    scores[candidate] += vote
        for _ in range(how.recent):
            if asked >= 0:
                scores[track[asked]] *= how.heard
                asked = previous[asked]
        totals = scores[tracks[:found]]
        if how.idf:
            for place in range(found):
                totals[place] *= math.log1p(seen[row] / len(_shared(index, tracks[place], seen[row]))) ** how.idf
        best = leaders(totals, DEPTH)
        ranked[row, : len(best)] = tracks[best]
        similarity[near], scores[tracks[:found]] = 0, 0
    return ranked


@kernel
def _compare(
    index: _Index,
    how: Neighbourhood,
    track: np.ndarray,
    previous: np.ndarray,
    event: int,
    seen: int,
    similarity: np.ndarray,
    pieces: np.ndarray,
) -> int:
    """Fills `similarity`, and lists in `pieces` those that share a track with the session. Returns how many do."""
    found, weight = 0, 1.0
    for _ in range(how.recent):
        if event < 0:
            break
        last = -1
        for occurrence in _shared(index, track[event], seen)[::-1][: how.sample]:
            if (piece := index.piece[occurrence]) != last:
                if similarity[piece] == 0:
                    pieces[found] = piece
                    found += 1
                similarity[piece] += weight
                last = piece
        event, weight = previous[event], weight * how.decay
    return found


@kernel
def _shared(index: _Index, track: int, seen: int) -> np.ndarray:
    occurrences = index.by_track[index.track_start[track] : index.track_start[track + 1]]
    return occurrences[: np.searchsorted(occurrences, seen)]


@kernel
def leaders(scores: np.ndarray, count: int) -> np.ndarray:
    """Places of the highest scores, best first; of equals, the earlier."""
    best, floor = np.empty(min(count, len(scores)), np.int32), -np.inf
    for place, score in enumerate(scores):
        if place < len(best) or score > floor:
            slot = min(place, len(best) - 1)
            while slot > 0 and scores[best[slot - 1]] < score:
                best[slot] = best[slot - 1]
                slot -= 1
            best[slot] = place
            floor = scores[best[min(place, len(best) - 1)]]
    return best
