"""Reads a listener's records from a table, and gives them today's form whichever release stored them."""

import numpy as np

from ...schemas.internal import unpack, widened
from .cache import Load, table_key
from .history import ENTRY, STORED_HEAD
from .known_ids import ID_ROW, NEVER, KnownIds, end_of, fingerprint
from .pages import PAGE, STORED_ENTRY, Stored
from .session import Session, session_key

_FORMAT_1_FIELDS = ("seconds", "session", "kind", "heard", "attention", "weight")
_FORMAT_1_ENTRY = np.dtype([("track", "i8"), *((name, ENTRY[name]) for name in _FORMAT_1_FIELDS)])
_FORMAT_1_PAGES = 17  # of ids: it kept only the last pages, and in them no times


def read_session(load: Load, listener: int) -> Session:
    return unpack(stored, Session) if (stored := load(session_key(listener))) else Session()


def read_ids(load: Load, listener: int, session: Session) -> KnownIds:
    """A session of format 1 is brought up to date with them."""
    pages = range(-(-session.seen // PAGE))
    if session.page_times:
        return _ids_of_format_1(load, listener, session, pages[-_FORMAT_1_PAGES:])
    return KnownIds(_id_bytes(load, listener, pages), pages, session.seen)


def read_entries(load: Load, listener: int, first: int, count: int) -> np.ndarray:
    """The STORED_ENTRY rows with these serial numbers."""
    pages = (load(table_key(listener, b"history", page)) for page in range(first // PAGE, -(-count // PAGE)))
    return np.frombuffer(b"".join(_entry_bytes(page) for page in pages if page), STORED_ENTRY)


def read_history(load: Load, listener: int) -> tuple[np.ndarray, bool]:
    """All of a listener's STORED_ENTRY rows, and whether earlier ones have been dropped."""
    stored = load(table_key(listener, b"memory"))
    head = b"" if stored is None else unpack(stored, Stored).head
    [[first, count]] = np.frombuffer(head.ljust(STORED_HEAD.itemsize, b"\0"), STORED_HEAD)[["first", "count"]].tolist()
    return read_entries(load, listener, first, count), first > 0


def _entry_bytes(page: bytes) -> bytes:
    entries = unpack(page, bytes)
    return entries if page[0] > 1 else widened(np.frombuffer(entries, _FORMAT_1_ENTRY), STORED_ENTRY).tobytes()


def _id_bytes(load: Load, listener: int, pages: range) -> bytes:
    stored = (load(table_key(listener, b"ids", page)) for page in pages)
    return b"".join(unpack(page, bytes) for page in stored if page)


def _ids_of_format_1(load: Load, listener: int, session: Session, pages: range) -> KnownIds:
    """It kept only the last thousand ids. Fingerprints of the history's entries stand in for the rest."""
    ids = np.frombuffer(_id_bytes(load, listener, pages), ">u8")
    entries, cut = read_history(load, listener)
    rows = np.zeros(len(ids) + len(entries), ID_ROW)
    window, history = rows[: len(ids)], rows[len(ids) :]
    window["id"], window["seconds"] = ids, NEVER
    history["id"] = fingerprint(*(entries[name].astype(np.uint64) for name in ("track", "seconds", "kind")))
    history["seconds"], history["track"] = entries["seconds"], True
    # It dropped entries in the order of arrival, and took no event older than one that had left its pages.
    later = entries["seconds"][_FORMAT_1_PAGES * PAGE :]
    session.fingerprinted, session.page_times = session.horizon, []
    session.horizon = end_of(later.min()) if cut and len(later) else 0
    return KnownIds(rows.tobytes(), pages)
