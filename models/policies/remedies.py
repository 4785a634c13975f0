"""Augmentation and temporal signals (Bayar et al. 2023, section 4), row by row, for any policy that wants them.

The third remedy, smoothing, belongs to whoever moves the weights: the merge, or a policy's own `fit`.
"""

import numpy as np

from ..compiled import kernel, leaf

HOUR = 3_600_000
RECENCY_HOURS = (24, 7 * 24, 28 * 24)  # hr_1, hr_2 and hr_3, which the paper leaves open
BINS = len(RECENCY_HOURS) + 1
SIGNALS = 3
ALPHA = 0.15  # share of the rows that are copied into the next bin
BETA = 0.10  # least share of the rows in any bin
NO_COPY = -1


@leaf
def recency_bin(at: int, released: int) -> int:
    """The hours-since-launch bin, from two times in milliseconds. A track not yet released is in the first."""
    found = 0
    for hours in RECENCY_HOURS:
        found += at - released >= hours * HOUR
    return found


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


@leaf
def is_cold(share: float, released: int, slot_end: int) -> bool:
    """Whether a track is too new to have a share of a slot's distinct streams."""
    return share == 0 and released >= slot_end


@leaf
def imputed_share(share: float, cold: bool, boosted: bool, mean: float, maximum: float) -> float:
    """The share behind a temporal signal. `boosted` is for a high-priority track in the first recency bin."""
    return maximum if boosted else mean if cold else share
