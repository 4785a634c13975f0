"""A listener's profile, packed into one integer, and the 30 features that are made from it."""

import numpy as np

from ...schemas.wire import Listener
from ..kernels import leaf, quick_log, scramble
from ..rows import key_of

_GENDERS = {"f": 1, "female": 1, "m": 2, "male": 2}


def pack_profile(profile: Listener, over: int = 0) -> int:
    """One byte each for gender, age and the year of joining, then a hash of the country. What the profile does not
    state is as in `over`; 0 is unknown."""
    gender = _GENDERS.get((profile.gender or "").casefold(), 0)
    joined = min(max(profile.joined.year - 1990, 1), 255) if profile.joined else 0
    country = key_of(profile.country.casefold()) & 0xFFFFFF if profile.country else 0
    parts = {0xFF: gender, 0xFF << 8: (profile.age or 0) << 8, 0xFF << 16: joined << 16, 0xFFFFFF << 24: country << 24}
    return sum(part or over & mask for mask, part in parts.items())


@leaf
def describe_listener(key: int, profile: int, skip_rate: float, events: int, out: np.ndarray) -> None:
    age, joined, country = profile >> 8 & 255, profile >> 16 & 255, profile >> 24
    out[0] = profile & 255 == 1
    out[1] = profile & 255 == 2
    out[2] = (min(age, 80) - 25) / 20 if age else 0.0
    out[3] = (joined - 20) / 20 if joined else 0.0
    out[4] = 4 * skip_rate
    out[5] = quick_log(events / 16)
    _hashed(country, out[6:14])
    _hashed(key, out[14:])


@leaf
def _hashed(key: int, out: np.ndarray) -> None:
    bits = scramble(key)
    for i in range(len(out)):
        out[i] = 0.0 if key == 0 else 0.25 if bits >> np.uint64(i) & np.uint64(1) else -0.25
