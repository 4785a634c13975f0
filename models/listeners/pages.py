"""A history as it is stored: in pages, and in the order of arrival, so that a late event too rewrites only its page."""

import msgspec
import numpy as np

from ...schemas.internal import unpack
from ..rows import conformed
from .cache import Load, table_key
from .history import ENTRY, STORED_HEAD

PAGE = 64  # entries

_ALWAYS_KEPT = ("seconds", "kind", "heard", "attention", "weight")
_KEPT = (*_ALWAYS_KEPT, "origin", "share", "millis", "lasts", "touched", "idle")
STORED_ENTRY, _FORMAT_1_ENTRY = (
    np.dtype([("track", "i8"), *((name, ENTRY[name]) for name in names)])
    for names in (_KEPT, ("seconds", "session", "kind", "heard", "attention", "weight"))
)


class Stored(msgspec.Struct, array_like=True):
    head: bytes  # a STORED_HEAD
    personal: np.ndarray


def read_entries(load: Load, listener: int, first: int, count: int) -> np.ndarray:
    """The STORED_ENTRY rows with these serial numbers."""
    pages = (load(table_key(listener, b"history", page)) for page in range(first // PAGE, -(-count // PAGE)))
    return np.frombuffer(b"".join(_page_bytes(page) for page in pages if page), STORED_ENTRY)


def read_history(load: Load, listener: int) -> tuple[np.ndarray, bool]:
    """All of a listener's STORED_ENTRY rows, and whether earlier ones have been dropped."""
    stored = load(table_key(listener, b"memory"))
    head = b"" if stored is None else unpack(stored, Stored).head
    [[first, count]] = np.frombuffer(head.ljust(STORED_HEAD.itemsize, b"\0"), STORED_HEAD)[["first", "count"]].tolist()
    return read_entries(load, listener, first, count), first > 0


def _page_bytes(page: bytes) -> bytes:
    entries = unpack(page, bytes)
    if page[0] > 1:
        return entries
    return conformed(np.frombuffer(entries, _FORMAT_1_ENTRY)[["track", *_ALWAYS_KEPT]], STORED_ENTRY).tobytes()
