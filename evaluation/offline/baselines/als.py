"""Implicit-feedback matrix factorisation (Hu, Koren and Volinsky, 2008), fitted by the `implicit` package."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..history import DAY_MS, History
from .counts import DEPTH
from .session_knn import top_k

REFIT_DAYS = 30
REFIT_GROWTH = 2  # and sooner whenever the shared part of a young log has grown this many times


class Factorising(NamedTuple):
    factors: int
    confidence: float
    regularisation: float
    iterations: int
    piece: int  # a row of the matrix is this many events of one listener in a row
    window: int  # latest shared events that are fitted
    recent: int  # tracks of the current session that are folded in for an answer
    decay: float  # each has this much of the confidence of the one after it


class Als:
    """Fits on what has been shared, and folds the listener's latest tracks in at every answer."""

    def __init__(self, history: History, how: Factorising) -> None:
        self._history, self._how = history, how
        self._fitted = 0
        refits = [0]
        for seen in np.unique(history.shared[history.shared > 0]):
            days = (history.at[seen - 1] - history.at[refits[-1] - 1]) / DAY_MS
            if seen >= REFIT_GROWTH * refits[-1] or days >= REFIT_DAYS:
                refits.append(seen)
        self._refits = np.array(refits)
        self._tracks = np.zeros(0, np.int32)
        self._column = np.full(len(history.names), -1)
        self._factors = self._whitened = np.zeros((0, how.factors), np.float32)

    def __call__(self, events: np.ndarray) -> np.ndarray:
        ranked = np.full((len(events), DEPTH), -1, np.int32)
        fits = self._refits[np.searchsorted(self._refits, self._history.shared[events], "right") - 1]
        for seen in np.unique(fits[fits > 0]):
            if seen != self._fitted:
                self._fit(seen)
            rows = np.flatnonzero(fits == seen)
            for part in np.array_split(rows, 1 + len(rows) // 128):
                ranked[part, : len(self._tracks)] = self._rank(events[part])
        return ranked

    def _fit(self, seen: int) -> None:
        from implicit.cpu.als import AlternatingLeastSquares
        from threadpoolctl import threadpool_limits

        h, how = self._history, self._how
        span = slice(max(0, seen - how.window), seen)
        piece = h.listener[span].astype(np.int64) << 32 | h.ordinal[span] // how.piece
        self._tracks, columns = np.unique(h.track[span], return_inverse=True)
        rows = np.unique(piece, return_inverse=True)[1]
        matrix = scipy.sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)))
        matrix.data = 1 + how.confidence * np.log2(1 + matrix.data)
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                how.factors, how.regularisation, iterations=how.iterations, num_threads=1, random_state=0
            )
            model.fit(matrix, show_progress=False)
        self._factors = factors = np.asarray(model.item_factors)
        gram = factors.T @ factors + how.regularisation * np.eye(how.factors)
        self._whitened = factors @ np.linalg.inv(gram).astype(np.float32)
        self._column[:] = -1
        self._column[self._tracks] = np.arange(len(self._tracks))
        self._fitted = seen

    def _rank(self, events: np.ndarray) -> np.ndarray:
        h, how = self._history, self._how
        columns = np.empty((len(events), how.recent), np.intp)
        for step in range(how.recent):
            columns[:, step] = np.where(events >= 0, self._column[h.track[events]], -1)
            events = np.where(events >= 0, h.previous[events], -1)
        confidence = (columns >= 0) * how.confidence * how.decay ** np.arange(how.recent)
        # The paper's Eq. 4 for one new row, by Woodbury's identity: a system of `recent` unknowns, not `factors`.
        system = np.eye(how.recent) + confidence[:, :, None] * (self._factors[columns] @ self._whitened[columns].mT)
        shares = np.linalg.solve(system, confidence[:, :, None])
        tastes = (shares * self._whitened[columns]).sum(axis=1, dtype=np.float32)
        best = np.empty((len(events), min(DEPTH, len(self._tracks))), int)
        for scores, places in zip(tastes @ self._factors.T, best, strict=True):
            top_k(scores, places)
        return np.where((columns >= 0).any(axis=1, keepdims=True), self._tracks[best], -1)
