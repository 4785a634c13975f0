"""EXP3, batched and contextual, after Neu and Olkhovskaya's LinEXP3 (COLT 2020)."""

from typing import ClassVar

import numpy as np

from ...schemas.internal import Arrays
from ..candidates.sets import CandidateSets
from ..kernels import leaf, uniform
from ..rows import LISTENER_FEATURES
from .encoders import BIAS, as_scores, tracks_of, values
from .ridge import Ridge


class EXP3B(Ridge):
    """Draws a track with chance (1 − δ)·softmax(η·G) + δ/M, where G estimates the track's reward so far.

    LinEXP3's G after n rewards, with the contexts' covariance taken from those rewards, is n·θ·x; and η = rate/√n.
    """

    name = "exp3-b"

    penalty = 100.0
    rate: ClassVar[float] = 30.0
    mixing: ClassVar[float] = 0.001  # δ

    def memory(self) -> Arrays:
        return super().memory() | {"gains": self._gains}

    def on_model(self) -> None:
        super().on_model()
        constant = LISTENER_FEATURES + BIAS  # its sum of squares counts the rewards
        self._gains = self.theta * np.float32(self.rate * np.sqrt(self.parameters["gram"][constant, constant]))

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        logits = values(self.encoder, tracks_of(self.catalogue), sets, rows, self._gains[None])
        perturb(logits, sets.size[rows], sets.seed[rows], self.mixing)
        return as_scores(logits)


@leaf
def perturb(logits: np.ndarray, sizes: np.ndarray, seeds: np.ndarray, mixing: float) -> None:
    """Adds Gumbel noise, after which the order of a row is a draw without replacement from its softmax."""
    for i in range(len(logits)):
        greedy, best = uniform(seeds[i], -1) >= mixing, -np.inf
        for column in range(sizes[i]):
            best = max(best, logits[i, column])
        for column in range(sizes[i]):
            logits[i, column] = greedy * (logits[i, column] - best) - np.log(-np.log(uniform(seeds[i], -2 - column)))
