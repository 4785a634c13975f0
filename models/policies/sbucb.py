"""Sequential batched UCB (Han et al., 2020): LinUCB whose estimate changes once a batch."""

from typing import ClassVar

import numpy as np

from ..candidates.sets import COLUMNS, CandidateSets
from ..kernels import kernel
from .encoders import Encoder, Tracks, as_scores, dot, encode, tracks_of
from .ridge import Ridge


class SBUCB(Ridge):
    """Picks the highest θ·x + μ·√(xᵀA⁻¹x)."""

    name = "sbucb"

    optimism: ClassVar[float] = 0.3  # μ

    def score(self, sets: CandidateSets, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        tracks = tracks_of(self.catalogue)
        return as_scores(_bounds(self.encoder, tracks, sets, rows, self.theta, self.whitening, self.optimism))


@kernel
def _bounds(
    encoder: Encoder,
    tracks: Tracks,
    sets: CandidateSets,
    rows: np.ndarray,
    theta: np.ndarray,
    whitening: np.ndarray,
    optimism: float,
) -> np.ndarray:
    out, contexts = np.zeros((len(rows), COLUMNS), np.float32), np.empty((COLUMNS, len(theta)), np.float32)
    for i, row in enumerate(rows):
        size = sets.size[row]
        encode(encoder, tracks, sets.listener[row], sets.tracks[row, :size], contexts)
        whitened = contexts[:size] @ whitening
        for column in range(size):
            out[i, column] = dot(contexts[column], theta) + optimism * np.sqrt(dot(whitened[column], whitened[column]))
    return out
