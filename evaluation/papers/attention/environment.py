"""The simulated online environment of the attention-bias paper (Appendix B.2), built from a log."""

from collections import deque
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from ....schemas.internal import Arrays
from ....schemas.wire import Listener, Track
from ...measures import roc_auc
from . import deepfm
from .calibration import by_streak
from .history import CANDIDATES, CATEGORIES, SUBSETS, History
from .play import Round, Stage

SIMILAR = 1000  # tracks nearest to a session's first, from which its candidates are drawn


class Scale(NamedTuple):
    """How much of the log is replayed."""

    subsets: int
    seeds: int
    rounds: int
    lanes: int  # sessions side by side in a round, each of another listener
    steps: int  # picks in a session, at most the history's STEPS
    tracks: int  # the subset's most played, among which the similar ones are sought
    absences: int = 0  # seeds of absence.py's experiment


class Environment:
    def __init__(self, history: History, sound: Arrays) -> None:
        self.history = history
        self.vectors, self.category = sound["vectors"], sound["category"]
        sizes = [len(history.listeners), len(history.tracks), int(history.artist_of.max()) + 1, CATEGORIES]
        self._first_codes = np.cumsum([0, *sizes])

    def learn_tastes(self, seed: int) -> Arrays:
        """Trains DeepFM on the six subsets."""
        history = self.history
        rows = history.labelled & (history.period >= 0) & (history.period < len(SUBSETS))
        inputs = self._inputs(history.listener[rows], history.track[rows])
        return deepfm.train(inputs, history.played[rows], int(self._first_codes[-1]), seed)

    def held_out_auc(self, tastes: Arrays) -> float:
        history = self.history
        rows = history.labelled & (history.period == len(SUBSETS))
        inputs = self._inputs(history.listener[rows], history.track[rows])
        return roc_auc(history.played[rows], deepfm.predict(tastes, inputs))

    def counts_before(self, subset: int) -> np.ndarray:
        """[track, (skips, plays)] in the log before a subset begins."""
        history = self.history
        rows = history.labelled & (history.period < subset)
        cells = 2 * history.track[rows] + history.played[rows]
        return np.bincount(cells, minlength=2 * len(history.tracks)).reshape(-1, 2)

    def logged_skips(self, subset: int) -> np.ndarray:
        """A subset's skips and tracks, by the play streak before them."""
        rows = self.history.labelled & (self.history.period == subset)
        return by_streak(self.history.streak[rows], ~self.history.played[rows])

    def stage(self, profiles: list[Listener], rounds: list[Round], subset: int, seed: int) -> Stage:
        """It knows each track's artist, category, embedding, and plays and skips before the subset."""
        history, artists = self.history, dict(enumerate(self.history.artists))
        start = datetime.fromtimestamp(history.boundaries[subset] / 1000, UTC)
        offered = np.zeros(len(history.tracks), bool)
        for round_ in rounds:
            offered[round_.candidates] = True
        codes, rows = np.flatnonzero(offered), (np.cumsum(offered) - 1).astype(np.int32)
        released = start - timedelta(days=365)  # none is a launch: that is the other paper's subject
        tracks = [
            Track(history.tracks[code], artists.get(artist), released=released, category=str(category))
            for code, artist, category in zip(codes, history.artist_of[codes], self.category[codes], strict=True)
        ]
        rounds = [round_._replace(candidates=rows[round_.candidates]) for round_ in rounds]
        known = self.counts_before(subset)[codes], self.vectors[codes]
        return Stage(history.listeners, profiles, tracks, rounds, start, seed, known)

    def rounds(self, tastes: Arrays, subset: int, seed: int, scale: Scale) -> list[Round]:
        history, random = self.history, np.random.default_rng([seed, subset])
        plays = np.bincount(history.track[history.period == subset], minlength=len(history.tracks))
        pool = np.argsort(-plays, kind="stable")[: scale.tracks]
        openings = history.openings[history.period[history.openings] == subset]
        batches = self._schedule(openings, scale, random)
        return [self._round(tastes, pool, batch, 1 + scale.steps, random) for batch in batches]

    def _schedule(self, openings: np.ndarray, scale: Scale, random: np.random.Generator) -> list[np.ndarray]:
        """Listeners are drawn at random. Each keeps a lane for their sessions, in order, and then waits for another
        turn."""
        owners, rounds = self.history.listener[openings], []
        waiting = deque((openings[owners == listener], 0) for listener in random.permutation(np.unique(owners)))
        for _ in range(scale.rounds):
            lanes = [waiting.popleft() for _ in range(min(scale.lanes, len(waiting)))]
            rounds.append(np.array([own[done] for own, done in lanes]))
            waiting.extendleft((own, done + 1) for own, done in reversed(lanes) if done + 1 < len(own))
            waiting.extend((own, 0) for own, done in lanes if done + 1 == len(own))
        return rounds

    def _round(
        self, tastes: Arrays, pool: np.ndarray, openings: np.ndarray, steps: int, random: np.random.Generator
    ) -> Round:
        listeners = self.history.listener[openings]
        logged = self.history.track[openings[:, None] + np.arange(steps)]
        likeness = self.vectors[logged[:, 0]] @ self.vectors[pool].T
        similar = pool[np.argsort(-likeness, axis=1, kind="stable")[:, :SIMILAR]]
        tracks = np.hstack([logged, similar])  # all that a lane may be offered
        inputs = self._inputs(np.repeat(listeners, tracks.shape[1]), tracks.ravel())
        relevance = deepfm.predict(tastes, inputs).reshape(tracks.shape)

        # The track that the listener really played at this step, and 99 others.
        order = random.random((steps, *similar.shape), np.float32) + (similar == logged.T[:, :, None])
        others = steps + np.sort(np.argpartition(order, CANDIDATES - 2)[:, :, : CANDIDATES - 1])
        own = np.broadcast_to(np.arange(steps)[:, None, None], (steps, len(openings), 1))
        columns = np.concatenate([own, others], axis=2)
        columns[1:] = random.permuted(columns[1:], axis=2)  # or ties would favour it
        lanes = np.arange(len(openings))[:, None]
        draws = random.random((steps, 2, len(openings)))
        opening = np.broadcast_to(np.arange(steps)[:, None] == 0, draws[:, 0].shape)
        candidates, logged_columns = tracks[lanes, columns].astype(np.int32), (columns == own).argmax(axis=2)
        return Round(listeners, candidates, relevance[lanes, columns], draws, opening, logged_columns)

    def _inputs(self, listeners: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        fields = [listeners, tracks, self.history.artist_of[tracks], self.category[tracks]]
        return np.stack(fields, axis=1) + self._first_codes[:-1]
