"""Candidates in a random order: the bottom of the scale."""

from typing import TYPE_CHECKING

import numpy as np

from ...schemas.settings import Settings
from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..kernels import kernel, uniform
from .base import BatchedPolicy

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

EXAMPLE = np.dtype([("nothing", "u1")])


class Random(BatchedPolicy):
    name = "random"
    sample_size = 1  # the least that a snapshot takes; no batch training reads it

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        self.parameters = {}

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        return _draws(sets.seed[rows])

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(targets.rows), 0.5, np.float32), np.zeros(len(targets.rows), EXAMPLE)

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Nothing."""


@kernel
def _draws(seeds: np.ndarray) -> np.ndarray:
    out = np.empty((len(seeds), COLUMNS), np.float32)
    for i in range(len(seeds)):
        for column in range(COLUMNS):
            out[i, column] = uniform(seeds[i], -1 - column)  # the core's own draws count up from 0
    return out
