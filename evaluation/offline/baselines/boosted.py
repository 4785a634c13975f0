"""Gradient-boosted trees (the `lightgbm` package) on the candidates and features that the core gave our policy."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..history import History
from ..recording import Recording
from .fitted import Fitted, FittedRanker

LIGHTGBM = "lightgbm"


class Boosting(NamedTuple):
    trees: int
    leaves: int
    learning_rate: float
    least_rows: int  # in a leaf
    penalty: float  # L2, on the leaves' values


RANKING = Boosting(200, 63, 0.05, 100, 1.0)  # both as benchmarks/tune_boosted.py found them
SKIPS = Boosting(200, 31, 0.05, 100, 10.0)


class BoostedRanker(FittedRanker):
    """A softmax over the candidates, learnt from each target and a sample of its negatives."""

    def __init__(self, history: History, recording: Recording, how: Boosting = RANKING) -> None:
        super().__init__(history)
        self._recording, self._how = recording, how
        self._trees: Any = None

    def fit(self, seen: int) -> None:
        inputs, offsets = self._recording.choices(seen)

        def sampled_softmax(logits: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
            chances = softmax(logits.reshape(offsets.shape) + offsets, axis=1)
            return (chances - (np.arange(offsets.shape[1]) == 0)).ravel(), (chances * (1 - chances)).ravel() + 1e-9

        self._trees = _train(self._how, sampled_softmax, inputs, np.zeros(len(inputs)))

    def rank(self, events: np.ndarray) -> np.ndarray:
        tracks, inputs = self._recording.candidates(events)
        scores = np.full(tracks.shape, -np.inf)
        if self._trees and len(inputs):
            scores[tracks >= 0] = self._trees.predict(inputs, num_threads=1)
        return np.take_along_axis(tracks, np.argsort(-scores, axis=1, kind="stable"), axis=1)


class BoostedSkips(Fitted):
    """The chance that an event is a skip, from its own track's features and the session so far."""

    def __init__(self, history: History, recording: Recording, how: Boosting = SKIPS) -> None:
        super().__init__(history)
        self._recording, self._how = recording, how
        self._trees: Any = None

    def fit(self, seen: int) -> None:
        events = self._recording.verdicts(seen)
        self._trees = _train(self._how, "binary", self._recording.targets(events), self._history.skipped[events])

    def chances(self, events: np.ndarray) -> np.ndarray:
        """NaN where there is no model yet."""
        chances = np.full(len(events), np.nan, np.float32)
        for rows in self.blocks(events):
            if self._trees:
                chances[rows] = self._trees.predict(self._recording.targets(events[rows]), num_threads=1)
        return chances


def _train(how: Boosting, objective: Any, inputs: np.ndarray, labels: np.ndarray) -> Any:
    """None if there is nothing to learn from."""
    import lightgbm

    if not len(inputs):
        return None
    parameters = {
        "objective": objective,
        "num_leaves": how.leaves,
        "learning_rate": how.learning_rate,
        "min_data_in_leaf": min(how.least_rows, 1 + len(inputs) // 50),
        "lambda_l2": how.penalty,
        "feature_fraction": 0.5,
        "max_bin": 63,
        "num_threads": 1,
        "force_col_wise": True,
        "feature_pre_filter": False,
        "verbosity": -1,
    }
    return lightgbm.train(parameters, lightgbm.Dataset(inputs, labels), how.trees)
