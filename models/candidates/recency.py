"""A track's age, and its share of recent streams (Bayar et al. 2023, section 4)."""

from ..kernels import leaf

HOUR = 3_600_000
RECENCY_HOURS = (24, 7 * 24, 28 * 24)  # hr_1, hr_2 and hr_3, which the paper leaves open
BINS = len(RECENCY_HOURS) + 1
SIGNALS = 3


@leaf
def recency_bin(at: int, released: int) -> int:
    """The hours-since-launch bin, from two times in milliseconds. A track not yet released is in the first."""
    found = 0
    for hours in RECENCY_HOURS:
        found += at - released >= hours * HOUR
    return found


@leaf
def is_cold(share: float, released: int, slot_end: int) -> bool:
    """Whether a track is too new to have a share of a slot's distinct streams."""
    return share == 0 and released >= slot_end


@leaf
def imputed_share(share: float, cold: bool, boosted: bool, mean: float, maximum: float) -> float:
    """The share behind a temporal signal. `boosted` is for a high-priority track in the first recency bin."""
    return maximum if boosted else mean if cold else share
