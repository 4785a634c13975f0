"""Sequential batched UCB (Han et al., 2020): LinUCB whose estimate changes once a batch."""

from typing import ClassVar

import numpy as np

from ..compiled import kernel
from .base import SEATS, Slates
from .context import Encoder, Tracks, as_scores, dot, encode, tracks_of
from .ridge import Ridge


class SBUCB(Ridge):
    """Picks the highest θ·x + μ·√(xᵀA⁻¹x)."""

    name = "sbucb"

    optimism: ClassVar[float] = 0.3  # μ

    def score(self, slates: Slates, rows: np.ndarray, personal: np.ndarray) -> np.ndarray:
        tracks = tracks_of(self.catalogue)
        return as_scores(_bounds(self.encoder, tracks, slates, rows, self.theta, self.whitening, self.optimism))


@kernel
def _bounds(
    encoder: Encoder,
    tracks: Tracks,
    slates: Slates,
    rows: np.ndarray,
    theta: np.ndarray,
    whitening: np.ndarray,
    optimism: float,
) -> np.ndarray:
    out, contexts = np.zeros((len(rows), SEATS), np.float32), np.empty((SEATS, len(theta)), np.float32)
    for i, row in enumerate(rows):
        size = slates.size[row]
        encode(encoder, tracks, slates.listener[row], slates.tracks[row, :size], contexts)
        whitened = contexts[:size] @ whitening
        for seat in range(size):
            out[i, seat] = dot(contexts[seat], theta) + optimism * np.sqrt(dot(whitened[seat], whitened[seat]))
    return out
