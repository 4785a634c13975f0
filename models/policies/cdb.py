"""Counterfactual Dueling Bandits, after Pereira et al., "Online Learning to Rank for Sequential Music
Recommendation" (RecSys 2019), as the attention-bias paper describes it. It takes every play at its word."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit

from ...schemas.settings import Settings
from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..kernels import kernel
from ..rows import LISTENER_FEATURES, SKIP, STOP
from .base import BatchedPolicy
from .duels import draw_directions, examples_of, move, rank, score_directions
from .encoders import (
    TRACK_FEATURES,
    Encoder,
    Tracks,
    as_scores,
    encode,
    encode_targets,
    plain_encoder,
    tracks_of,
    values,
)

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue


class CDB(BatchedPolicy):
    """One linear ranker for each listener. It steps toward every challenger that would have ranked a skipped
    track lower, or a played one higher.

    A listener's own features are the same for all candidates, so only the track's count.
    """

    name = "cdb"
    personal_size = TRACK_FEATURES  # how far the listener's ranker has moved from `start`
    sample_size = 1  # the least that a snapshot takes; no batch training reads it

    duels: ClassVar[int] = 10
    step: ClassVar[float] = 2.0  # γ, in units of ‖start‖
    reach: ClassVar[float] = 8.0  # δ, likewise

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        self.encoder = plain_encoder(catalogue, LISTENER_FEATURES)
        start = np.random.default_rng(settings.learning.seed).standard_normal(TRACK_FEATURES, np.float32)
        self.parameters = {"start": start / np.linalg.norm(start)}

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        theta = personal + self.parameters["start"]
        return as_scores(values(self.encoder, tracks_of(self.catalogue), sets, rows, theta))

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        encoded = encode_targets(self.encoder, tracks_of(self.catalogue), sets, targets)
        return expit((encoded * (personal + self.parameters["start"])).sum(axis=1)), examples_of(sets, targets)

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        start, tracks = self.parameters["start"], tracks_of(self.catalogue)
        _learn(self.encoder, tracks, examples, outcomes, personal, owners, start, self.duels, self.step, self.reach)


@kernel
def _learn(
    encoder: Encoder,
    tracks: Tracks,
    examples: np.ndarray,
    outcomes: np.ndarray,
    personal: np.ndarray,
    owners: np.ndarray,
    start: np.ndarray,
    duels: int,
    step: float,
    reach: float,
) -> None:
    encoded, directions = np.empty((COLUMNS, len(start)), np.float32), np.empty((duels, len(start)), np.float32)
    scores, shifts = np.empty(COLUMNS, np.float32), np.empty((duels, COLUMNS), np.float32)
    for i in range(len(examples)):
        example, moved = examples[i], personal[owners[i]]
        if outcomes[i].played == STOP:
            continue
        size, wanted = example["size"], 1 if outcomes[i].played == SKIP else -1
        current = scores[:size]
        encode(encoder, tracks, example.listener, example.tracks[:size], encoded)
        draw_directions(example.seed, directions)
        score_directions(encoded[:size], start + moved, directions, current, shifts)
        for k in range(duels):
            fall = rank(current, shifts[k], reach, example.column) - rank(current, shifts[k], 0.0, example.column)
            if fall * wanted > 0:
                move(moved, current, directions[k], shifts[k], step)
