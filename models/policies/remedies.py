"""Augmentation (Bayar et al. 2023, section 4), row by row, for any policy that wants it.

The paper's temporal signals are in candidates/recency.py. Its third remedy, smoothing, belongs
to whoever moves the weights: the merge, or a policy's own `fit`.
"""

import numpy as np

from ..candidates.recency import BINS
from ..kernels import kernel, leaf

ALPHA = 0.15  # share of the rows that are copied into the next bin
BETA = 0.10  # least share of the rows in any bin
NO_COPY = -1


@leaf
def moved_bin(recency: int, draw: float) -> int:
    """Stage 1: the bin of a row's α copy, or NO_COPY. `draw` is uniform in (0, 1). The last bin copies to itself."""
    return min(recency + 1, BINS - 1) if draw < ALPHA else NO_COPY


@kernel
def shortfalls(counts: np.ndarray, beta: float) -> np.ndarray:
    """Stage 2: the rows that each bin needs to hold a share `beta` of all rows, the added ones included."""
    added = np.zeros(BINS)
    for _ in range(BINS):  # filling one bin raises the total, which can leave another short
        short = counts < beta * (counts.sum() + added.sum())
        short |= added > 0
        total = counts[~short].sum() / (1.0 - beta * short.sum())
        added = np.where(short, beta * total - counts, 0.0)
    return added


@leaf
def filled_bin(rates: np.ndarray, draw: float) -> int:
    """Stage 2 on a stream: the bin of a row's β copy, or NO_COPY. A β copy must never shrink a variance.

    `rates` is `shortfalls(counts, BETA) / counts.sum()`, which sums to less than 1.
    """
    for recency in range(BINS):
        draw -= rates[recency]
        if draw < 0:
            return recency
    return NO_COPY
