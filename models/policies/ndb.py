"""The Neural Dueling Bandit of Zhang et al., "Counteracting User Attention Bias in Music Streaming Recommendation
via Reward Modification" (KDD 2022), Algorithm 1. The attention network and the weight are the core's."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import expit

from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..candidates.sets import COLUMNS, CandidateSets, Targets
from ..kernels import kernel, leaf
from ..rows import LISTENER_FEATURES, PLAY, STOP
from .base import BatchedPolicy
from .duels import EXAMPLE as DUEL
from .duels import draw_directions, examples_of, move, rank, score_directions
from .encoders import Encoder, Tracks, as_scores, dot, encode, encode_targets, fourier_encoder, tracks_of, values

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

EXAMPLE = np.dtype([*DUEL.descr, ("standing", "f4")])  # the target's θ·φ, in standard deviations of its candidates'
CALIBRATION_STEP = 0.005


class NDB(BatchedPolicy):
    """Ranks by θ·φ(x) on random Fourier features; θ moves by K duels against each modified reward.

    The paper's relevance is σ(θ·φ). Duels let ‖θ‖ grow without bound, so that is soon 0 or 1 and gives no weight. A
    `calibrated` relevance is a logistic regression on the track's standing among its candidates and on the listener's
    features, which changes no ranking.
    """

    name = "ndb"
    paper_attention = True
    sample_size = 1  # the least that a snapshot takes; no batch training reads it

    dimensions: ClassVar[int] = 64  # d
    spread: ClassVar[float] = 0.125  # ξ
    duels: ClassVar[int] = 10  # K
    step: ClassVar[float] = 0.5  # γ, in units of the initial ‖θ‖; at 2, frequent skips make θ wander
    reach: ClassVar[float] = 8.0  # δ, likewise
    floor: ClassVar[float] = 0.5  # w_min
    calibrated: ClassVar[bool] = True

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        self.encoder = self.make_encoder()
        theta = np.random.default_rng(settings.learning.seed).standard_normal(len(self.encoder.offset), np.float32)
        self.unit = float(np.linalg.norm(theta))
        self.parameters = {"theta": theta, "calibration": _first_calibration()}

    def make_encoder(self) -> Encoder:
        return fourier_encoder(self.catalogue, self.settings.learning.seed, self.dimensions, self.spread)

    def clip(self, weights: np.ndarray) -> np.ndarray:
        """A floor. The paper prints min{w, w_min}, which would cap every play's reward at w_min."""
        return np.maximum(weights, self.floor)

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        return as_scores(values(self.encoder, tracks_of(self.catalogue), sets, rows, self.parameters["theta"][None]))

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        examples, tracks, theta = (
            examples_of(sets, targets, EXAMPLE),
            tracks_of(self.catalogue),
            self.parameters["theta"],
        )
        if not self.calibrated:
            return expit(encode_targets(self.encoder, tracks, sets, targets) @ theta), examples
        _find_standing(self.encoder, tracks, examples, theta)
        return expit(_calibration_inputs(examples) @ self.parameters["calibration"]), examples

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        if self.calibrated:
            self._calibrate(examples, outcomes)
        # A track that was alone in its candidate set ranks first under every θ, so its duels would only add noise.
        telling = (outcomes["played"] != STOP) & (examples["size"] > 1)
        rewards = self.clip(outcomes["weight"]) * (outcomes["played"] == PLAY)  # Eq. 3
        theta, step, reach = self.parameters["theta"], self.step * self.unit, self.reach * self.unit
        tracks = tracks_of(self.catalogue)
        _learn(self.encoder, tracks, examples[telling], rewards[telling], theta, self.duels, step, reach)

    def migrated(self, stored: Arrays, deltas: bool = False) -> Arrays:
        return {"calibration": _first_calibration()} | stored

    def can_read(self, examples: np.ndarray) -> bool:
        return examples.itemsize == EXAMPLE.itemsize

    def _calibrate(self, examples: np.ndarray, outcomes: np.ndarray) -> None:
        """A gradient step on the likelihood of plays and skips, whose slope is the soft label less the relevance."""
        weights, inputs, kinds = self.parameters["calibration"], _calibration_inputs(examples), outcomes["played"]
        errors = (outcomes["weight"] * (kinds == PLAY) - expit(inputs @ weights)) * (kinds != STOP)
        weights += CALIBRATION_STEP * errors @ inputs
        weights[1] = max(weights[1], 0)  # or relevance would fall as the rank rises


def _first_calibration() -> np.ndarray:
    return np.array([1.5, *[0] * (1 + LISTENER_FEATURES)], np.float32)


def _calibration_inputs(examples: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(examples), np.float32), examples["standing"], examples["listener"]])


@kernel
def _find_standing(encoder: Encoder, tracks: Tracks, examples: np.ndarray, theta: np.ndarray) -> None:
    encoded, scores = np.empty((COLUMNS, len(theta)), np.float32), np.empty(COLUMNS)
    for i in range(len(examples)):
        example, size = examples[i], examples[i]["size"]
        encode(encoder, tracks, example.listener, example.tracks[:size], encoded)
        mean = variance = 0.0
        for column in range(size):
            scores[column] = dot(encoded[column], theta)
            mean += scores[column] / size
        for column in range(size):
            variance += (scores[column] - mean) ** 2 / size
        example.standing = (scores[example.column] - mean) / (np.sqrt(variance) + 1e-6)


@kernel
def _learn(
    encoder: Encoder,
    tracks: Tracks,
    examples: np.ndarray,
    rewards: np.ndarray,
    theta: np.ndarray,
    duels: int,
    step: float,
    reach: float,
) -> None:
    encoded, directions = np.empty((COLUMNS, len(theta)), np.float32), np.empty((duels, len(theta)), np.float32)
    current, shifts = np.empty(COLUMNS, np.float32), np.empty((duels, COLUMNS), np.float32)
    for i in range(len(examples)):
        example = examples[i]
        if rewards[i] >= 1:  # no challenger's reward is more than 1
            continue
        size = example["size"]
        encode(encoder, tracks, example.listener, example.tracks[:size], encoded)
        draw_directions(example.seed, directions)
        score_directions(encoded[:size], theta, directions, current, shifts)
        duel(theta, current[:size], directions, shifts, example.column, rewards[i], step, reach)


@leaf
def duel(
    theta: np.ndarray,
    current: np.ndarray,
    directions: np.ndarray,
    shifts: np.ndarray,
    column: int,
    reward: float,
    step: float,
    reach: float,
) -> None:
    """Eq. 6, once for each direction: θ steps away from a challenger that rates the track above its reward."""
    for k in range(len(directions)):
        imputed = 1 / rank(current, shifts[k], reach, column)
        if imputed > reward:
            move(theta, current, directions[k], shifts[k], -step * (imputed - reward))
