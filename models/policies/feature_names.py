"""Stored parameters name their features, so that they still load when features have been added, moved or dropped."""

from collections.abc import Sequence

import numpy as np


def encode_names(names: Sequence[str]) -> np.ndarray:
    """As bytes, which merging and smoothing leave alone."""
    return np.frombuffer(" ".join(names).encode(), np.uint8).copy()


def decode_names(encoded: np.ndarray) -> list[str]:
    return encoded.tobytes().decode().split()


def rearranged(array: np.ndarray, axis: int, old: Sequence[str], new: Sequence[str], fill: float = 0) -> np.ndarray:
    """The array with one axis in the order of `new`, and `fill` for the names that `old` lacks."""
    places = {name: place for place, name in enumerate(old)}
    padding = np.full_like(array.take([0], axis), fill)
    return np.concatenate([array, padding], axis).take([places.get(name, -1) for name in new], axis)
