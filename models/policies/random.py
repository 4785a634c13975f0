"""Candidates in a random order: the bottom of the scale."""

from typing import TYPE_CHECKING

import numpy as np

from ...schemas.settings import Settings
from ..compiled import kernel, uniform
from .base import SEATS, Policy, Slates, Subjects

if TYPE_CHECKING:
    from ..catalogue import Catalogue

LESSON = np.dtype([("nothing", "u1")])


class Random(Policy):
    name = "random"
    sample_size = 1  # the least that a snapshot takes; no batch training reads it

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        self.parameters = {}

    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        return _draws(slates.seed[rows])

    def prepare(self, slates: Slates, subjects: Subjects, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(subjects.rows), 0.5, np.float32), np.zeros(len(subjects.rows), LESSON)

    def learn(self, lessons: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        """Nothing."""


@kernel
def _draws(seeds: np.ndarray) -> np.ndarray:
    out = np.empty((len(seeds), SEATS), np.float32)
    for i in range(len(seeds)):
        for seat in range(SEATS):
            out[i, seat] = uniform(seeds[i], -1 - seat)  # the core's own draws count up from 0
    return out
