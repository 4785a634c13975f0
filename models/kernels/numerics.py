"""Small numerical functions, and random numbers that need no state."""

import math
from typing import Any

import numpy as np

from .compilation import Number, inlined, leaf


@inlined
def sigmoid(x: Number) -> float:
    return 1.0 / (1.0 + math.exp(-min(max(x, -30.0), 30.0)))


@inlined
def scramble(x: Any) -> Any:
    """SplitMix64's finaliser: 64 well-mixed bits from any integer."""
    z = np.uint64(x) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@leaf
def uniform(seed: Any, index: int) -> float:
    """The index-th number in (0, 1) of a seed's stream. Draws need no state, so a redelivery repeats them."""
    return ((scramble(scramble(seed) + np.uint64(index)) >> np.uint64(11)) + 0.5) * 2.0**-53


@leaf
def normal(seed: Any, index: int) -> float:
    return math.sqrt(-2.0 * math.log(uniform(seed, 2 * index))) * math.cos(math.tau * uniform(seed, 2 * index + 1))


@inlined
def quick_log(x: Number) -> Any:
    """About log2(1 + x) / 4, read off the bits of a float: exact at powers of two and linear between them."""
    bits = np.float32(np.float32(1.0) + np.float32(x)).view(np.int32)
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-25)


def grown(array: np.ndarray, rows: int) -> np.ndarray:
    """The array itself if it has that many rows, or else a zero-padded copy with room to spare."""
    if rows <= len(array):
        return array
    larger = np.zeros((max(rows, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def distinct(rows: np.ndarray) -> np.ndarray:
    """`np.unique` for integers. That one hashes, which is slower than sorting at these sizes."""
    rows = np.sort(rows)
    return np.append(rows[:1], rows[1:][rows[1:] != rows[:-1]])


@inlined
def quick_exp(x: Number) -> Any:
    """eˣ for x ≤ 80 to about four digits, in operations that vectorise."""
    power = max(np.float32(x), np.float32(-80)) * np.float32(1 / math.log(2))
    whole = np.floor(power)
    part = power - whole
    curve = np.float32(1) + part * (np.float32(0.695976) + part * (np.float32(0.224940) + part * np.float32(0.079084)))
    return curve * np.int32((np.int32(whole) + 127) << 23).view(np.float32)
