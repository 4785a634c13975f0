"""SBUCB with a play cutoff: the attention-bias paper's heuristic baseline."""

import numpy as np

from ..attention.weights import CUTOFF
from ..rows import PLAY, SKIP
from .sbucb import SBUCB


class SBUCBCutoff(SBUCB):
    """Learns from every skip, but only from the first two plays after an action."""

    name = "sbucb-c"

    def counts(self, outcomes: np.ndarray) -> np.ndarray:
        return (outcomes["played"] == SKIP) | ((outcomes["played"] == PLAY) & (outcomes["streak"] < CUTOFF))
