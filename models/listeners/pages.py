"""A history as it is stored: in pages, and in the order of arrival, so that a late event too rewrites only its page."""

import msgspec
import numpy as np

from .history import ENTRY

PAGE = 64  # entries

_KEPT = ("seconds", "kind", "heard", "attention", "weight", "origin", "share", "millis", "lasts", "touched", "idle")
STORED_ENTRY = np.dtype([("track", "i8"), *((name, ENTRY[name]) for name in _KEPT)])


class Stored(msgspec.Struct, array_like=True):
    head: bytes  # a STORED_HEAD
    personal: np.ndarray


def times_of(entries: np.ndarray) -> np.ndarray:
    """In milliseconds, of ENTRY or STORED_ENTRY rows."""
    return 1000 * entries["seconds"].astype(np.int64) + entries["millis"]
