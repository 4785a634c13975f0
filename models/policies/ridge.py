"""What the batched linear bandits share: a ridge regression of the observed reward on the context."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.linalg import solve_triangular

from ...schemas.internal import Arrays
from ...schemas.settings import Settings
from ..candidates.sets import CandidateSets, Targets
from ..rows import PLAY, STOP
from .base import BatchedPolicy
from .encoders import CONTEXT_FEATURES, encode_targets, plain_encoder, tracks_of

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

EXAMPLE = np.dtype([("context", "f4", (CONTEXT_FEATURES,))])
BATCH = 100  # examples between solutions: the paper's batch is one session of about this length


class Ridge(BatchedPolicy):
    """Sums are kept at once, but picks change only after a batch of examples, or with a model."""

    additive = frozenset({"gram", "moments"})
    smoothing_step = 0.0  # sums only grow, and pulling them toward their past would lose counts
    sample_size = 1  # the least that a snapshot takes; no batch training reads it

    penalty: ClassVar[float] = 30.0  # λ

    def __init__(self, settings: Settings, catalogue: "Catalogue") -> None:
        super().__init__(settings, catalogue)
        self.encoder = plain_encoder(catalogue)
        self.parameters = {"gram": np.zeros((CONTEXT_FEATURES,) * 2), "moments": np.zeros(CONTEXT_FEATURES)}
        self.on_model()

    def memory(self) -> Arrays:
        return self.parameters | {
            "whitening": self.whitening,
            "theta": self.theta,
            "unsolved": np.array(self._unsolved),
        }

    def take_memory(self, memory: Arrays) -> None:
        super().take_memory(memory)
        self._unsolved = int(memory["unsolved"])

    def on_model(self) -> None:
        identity = np.eye(CONTEXT_FEATURES)
        root = solve_triangular(
            np.linalg.cholesky(self.parameters["gram"] + self.penalty * identity), identity, lower=True
        )
        self.whitening = np.ascontiguousarray(root.T, np.float32)  # ‖x·whitening‖² = xᵀA⁻¹x
        self.theta = (root.T @ (root @ self.parameters["moments"])).astype(np.float32)
        self._unsolved = 0

    def counts(self, outcomes: np.ndarray) -> np.ndarray:
        """Which outcomes are learnt from."""
        return outcomes["played"] != STOP

    def prepare(self, sets: CandidateSets, targets: Targets, personal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        contexts = encode_targets(self.encoder, tracks_of(self.catalogue), sets, targets)
        return np.clip(contexts @ self.theta, 0.01, 0.99), contexts.view(EXAMPLE)[:, 0]

    def learn(self, examples: np.ndarray, outcomes: np.ndarray, personal: np.ndarray, owners: np.ndarray) -> None:
        kept = self.counts(outcomes)
        contexts = examples["context"][kept].astype(float)
        self.parameters["gram"] += contexts.T @ contexts
        self.parameters["moments"] += (outcomes["played"][kept] == PLAY) @ contexts
        self._unsolved += len(examples)
        if self._unsolved >= BATCH:
            self.on_model()
