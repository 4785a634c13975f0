"""SASRec (Kang and McAuley, "Self-attentive sequential recommendation", 2018), from the `cornac` package."""

from typing import Any, NamedTuple

import numpy as np

from ..history import History
from .counts import DEPTH
from .fitted import FittedRanker


class Attending(NamedTuple):
    dimensions: int
    blocks: int
    recent: int  # tracks of the current session that it reads
    dropout: float
    learning_rate: float
    epochs: int
    negatives: int  # drawn for each mini-batch, beside the batch's other targets
    window: int  # latest shared events that are fitted


class SasRec(FittedRanker):
    """Trained anew on the shared sessions at each fit. It knows nothing of a listener but their current session."""

    def __init__(self, history: History, how: Attending) -> None:
        super().__init__(history)
        self._how = how
        self._network: Any = None
        self._tracks = np.zeros(0, np.int32)

    def fit(self, seen: int) -> None:
        import torch
        from cornac.data import SequentialDataset
        from cornac.models import SASRec

        h, how = self._history, self._how
        events = np.arange(max(0, seen - how.window), seen)
        rows = zip(h.session[events].tolist(), h.track[events].tolist(), events.tolist(), strict=True)
        sessions = SequentialDataset.from_sit(list(rows), seed=0)
        torch.set_num_threads(1)
        model = SASRec(
            embedding_dim=how.dimensions,
            num_blocks=how.blocks,
            max_len=how.recent,
            dropout=how.dropout,
            learning_rate=how.learning_rate,
            n_epochs=how.epochs,
            n_sample=how.negatives,
            seed=0,
        )
        self._network = model.fit(sessions).model.eval()
        self._tracks = np.array(list(sessions.iid_map), np.int32)
        self._item = np.full(len(h.names), len(self._tracks))  # a track that it does not know reads as padding
        self._item[self._tracks] = np.arange(len(self._tracks))

    def rank(self, events: np.ndarray) -> np.ndarray:
        recent, padding = self._history.recent(events, self._how.recent)[:, ::-1], len(self._tracks)
        items = np.where(recent >= 0, self._item[recent], padding)
        # Padding must come first: the network answers from the last place.
        items = np.take_along_axis(items, np.argsort(items != padding, axis=1, kind="stable"), axis=1)
        scores = self._network.predict(None, items).reshape(len(events), padding)
        best = np.argpartition(-scores, min(DEPTH, padding) - 1, axis=1)[:, :DEPTH]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1), axis=1)
        return np.where(items[:, -1:] != padding, self._tracks[best], -1)
