"""Implicit-feedback matrix factorisation (Hu, Koren and Volinsky, 2008), fitted by the `implicit` package."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from ..history import History
from .counts import DEPTH
from .fitted import FittedRanker
from .session_knn import top_k


class Factorising(NamedTuple):
    factors: int
    confidence: float
    regularisation: float
    iterations: int
    piece: int  # a row of the matrix is this many events of one listener in a row
    window: int  # latest shared events that are fitted
    recent: int  # tracks of the current session that are folded in for an answer
    decay: float  # each has this much of the confidence of the one after it


class Als(FittedRanker):
    """Fits on what has been shared, and folds the listener's latest tracks in at every answer."""

    def __init__(self, history: History, how: Factorising) -> None:
        super().__init__(history)
        self._how = how
        self._tracks = np.zeros(0, np.int32)
        self._column = np.full(len(history.names), -1)
        self._factors = self._whitened = np.zeros((0, how.factors), np.float32)

    def fit(self, seen: int) -> None:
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

    def rank(self, events: np.ndarray) -> np.ndarray:
        how, recent = self._how, self._history.recent(events, self._how.recent)
        columns = np.where(recent >= 0, self._column[recent], -1)
        confidence = (columns >= 0) * how.confidence * how.decay ** np.arange(how.recent)
        # The paper's Eq. 4 for one new row, by Woodbury's identity: a system of `recent` unknowns, not `factors`.
        system = np.eye(how.recent) + confidence[:, :, None] * (self._factors[columns] @ self._whitened[columns].mT)
        shares = np.linalg.solve(system, confidence[:, :, None])
        tastes = (shares * self._whitened[columns]).sum(axis=1, dtype=np.float32)
        best = np.empty((len(events), min(DEPTH, len(self._tracks))), int)
        for scores, places in zip(tastes @ self._factors.T, best, strict=True):
            top_k(scores, places)
        return np.where((columns >= 0).any(axis=1, keepdims=True), self._tracks[best], -1)
