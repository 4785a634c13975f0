"""The histories of one partition's listeners: where they live, and how they are stored as pages of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import msgspec
import numba
import numpy as np
from numba.typed.typedlist import List

from ...schemas.internal import pack, unpack
from ..catalogue.statistics import artist_of
from ..catalogue.tracks import Catalogue
from ..kernels import Rows, grown, kernel
from ..rows import conformed
from .cache import ListenerCache, ListenerWrites, Load, Slots, Writes, table_key
from .history import CELL, ENTRY, HEAD, STORED_HEAD, has_room, no_favourites, rebuilt

PAGE = 64  # entries; history only grows at its end, so an event rewrites one page however long the history is
MAX_BYTES = 64 * 2**20  # of histories in one partition's memory

_KEPT = ("seconds", "session", "kind", "heard", "attention", "weight", "origin", "share")
STORED_ENTRY = np.dtype([("track", "i8"), *((name, ENTRY[name]) for name in _KEPT)])
_FORMAT_1_ENTRY = np.dtype(STORED_ENTRY.descr[:-2])


class Stored(msgspec.Struct, array_like=True):
    head: bytes  # a STORED_HEAD
    personal: np.ndarray


class HistoryArrays(NamedTuple):
    """The fixed-size part of each cached history, by slot."""

    heads: Rows
    favourites: Rows
    sizes: np.ndarray  # bytes


class HistoryLists(NamedTuple):
    """The rest of it: typed lists of arrays, each as long as its listener needs. Numba is slow to recognise a tuple
    that holds a list, the more so with structured arrays in it, so they are kept apart."""

    entries: Any
    indexes: Any


@kernel
def make_room(arrays: HistoryArrays, lists: HistoryLists, slot: int) -> None:
    """Makes sure that a listener's history can take one more entry."""
    if not has_room(arrays.heads[slot], lists.entries[slot], lists.indexes[slot]):
        _install(arrays, lists, slot, lists.entries[slot])


@kernel
def _install(arrays: HistoryArrays, lists: HistoryLists, slot: int, entries: Rows) -> None:
    entries, index = rebuilt(arrays.heads[slot], entries, arrays.favourites[slot])
    if slot == len(lists.entries):
        lists.entries.append(entries)
        lists.indexes.append(index)
    else:
        lists.entries[slot], lists.indexes[slot] = entries, index
    arrays.sizes[slot] = entries.nbytes + index.nbytes


@kernel
def _lists() -> tuple[Any, Any]:
    """Python touches typed lists only through kernels, since their own methods are compiled anew in each process."""
    entries, indexes = List([np.zeros(0, ENTRY)]), List([np.zeros(0, CELL)])
    entries.clear()
    indexes.clear()
    return entries, indexes


@kernel
def _entries(lists: HistoryLists, slot: int) -> np.ndarray:
    return lists.entries[slot]


@kernel
def _share(lists: HistoryLists, slot: int, other: int, copying: bool) -> None:
    entries, index = lists.entries[slot], lists.indexes[slot]
    lists.entries[other], lists.indexes[other] = (entries.copy(), index.copy()) if copying else (entries, index)


class HistoryStore:
    def __init__(self, catalogue: Catalogue, load: Load, personal_size: int) -> None:
        self.arrays = HistoryArrays(np.zeros(8, HEAD), no_favourites(8), np.zeros(8, np.int64))
        self.lists = HistoryLists(*_lists())
        cast(Any, HistoryLists)._numba_type_ = numba.typeof(self.lists)  # or Numba would work it out at every call
        self.personal = np.zeros((8, personal_size), np.float32)
        self.abandoned: list[int] = []  # candidate sets of listeners who have left memory
        self.cache = ListenerCache(load, self._read, self._write, self._release)
        self._catalogue = catalogue
        self._load = load
        self._slots = Slots()

    def slots(self, listeners: np.ndarray) -> np.ndarray:
        keys = listeners.tolist()
        found = {key: self.cache.get(key) for key in dict.fromkeys(keys)}
        return np.array([found[key] for key in keys], np.int32)

    def changed(self, listeners: np.ndarray) -> None:
        for key in set(listeners.tolist()):
            self.cache.changed(key)

    def entries(self, slot: int) -> np.ndarray:
        head = self.arrays.heads[slot]
        return _entries(self.lists, slot)[: head["count"] - head["first"]]

    @contextmanager
    def scratch(self, key: int, growing: bool) -> Iterator[int]:
        """The slot of a copy of a listener's history, to ask questions of. Only a `growing` one may get entries."""
        slot, copy = self.cache.get(key), self._take_slot(key, None)
        self._bytes(copy)[:], self.personal[copy] = self._bytes(slot), self.personal[slot]
        self.arrays.heads["candidates"][copy], self.arrays.favourites[copy] = -1, self.arrays.favourites[slot]
        _share(self.lists, slot, copy, growing)
        try:
            yield copy
        finally:
            self.arrays.heads["candidates"][copy] = -1
            self._release(copy)
            if not self.arrays.heads["count"][slot]:
                self.cache.discard(key)

    def forget(self, key: int) -> None:
        slot = self.cache.get(key)
        head = self.arrays.heads[slot]
        pages = range(head["saved_first"] // PAGE, -(-head["count"] // PAGE))
        keys = [table_key(key, b"memory"), *(table_key(key, b"history", page) for page in pages)]
        self.cache.erase(key, keys, self._take_slot(key, None))

    def changes(self) -> ListenerWrites:
        return self.cache.changes(lambda: self.arrays.sizes.sum() > MAX_BYTES)

    def _read(self, key: int) -> int:
        stored = self._load(table_key(key, b"memory"))
        return self._take_slot(key, None if stored is None else unpack(stored, Stored))

    def _take_slot(self, key: int, stored: Stored | None) -> int:
        slot = self._slots.take()
        if slot == len(self.personal):
            self.arrays = HistoryArrays._make(grown(array, 2 * slot) for array in self.arrays)
            self.personal = grown(self.personal, 2 * slot)
        self._bytes(slot)[:] = 0
        self.personal[slot] = 0
        head = self.arrays.heads[slot]
        head["key"], head["candidates"], head["attention"], head["steering"] = key, -1, 1, 1
        entries = _NO_ENTRIES
        if stored:
            self._bytes(slot)[: len(stored.head)] = np.frombuffer(stored.head, np.uint8)
            if len(stored.personal) == self.personal.shape[1]:  # or else it was another policy's
                self.personal[slot] = stored.personal
            head["unsaved"], head["saved_first"] = head["count"], head["first"]
            entries = self._read_history(key, head["first"], head["count"])
            head["count"] = head["first"] + len(entries)
            head["cells"] = len(np.unique(entries["track"])) + len(np.unique(entries["artist"]))
        _install(self.arrays, self.lists, slot, entries)
        return slot

    def _read_history(self, key: int, first: int, count: int) -> np.ndarray:
        pages = (self._load(table_key(key, b"history", page)) for page in range(first // PAGE, -(-count // PAGE)))
        stored = np.frombuffer(b"".join(_page_bytes(page) for page in pages if page), STORED_ENTRY)
        entries = np.zeros(len(stored), ENTRY)
        for name in _KEPT:
            entries[name] = stored[name]
        entries["track"] = self._catalogue.rows_of(stored["track"])
        _name_artists(entries, self._catalogue.table, self._catalogue.statistics.totals)
        return entries

    def _write(self, key: int, slot: int) -> Writes:
        head = self.arrays.heads[slot]
        first, count = int(head["first"]), int(head["count"])
        gone = range(head["saved_first"] // PAGE, first // PAGE)
        writes: Writes = dict.fromkeys(table_key(key, b"history", page) for page in gone)
        if head["unsaved"] < count:
            start = max(first, int(head["unsaved"]) // PAGE * PAGE)
            stored = _stored(self.arrays, self.lists, slot, start, self._catalogue.table)
            for place in range(0, len(stored), PAGE):
                page = stored[place : place + PAGE].tobytes()
                writes[table_key(key, b"history", (start + place) // PAGE)] = pack(page)
        head["unsaved"], head["saved_first"] = count, first
        stored_head = self._bytes(slot)[: STORED_HEAD.itemsize].tobytes()
        writes[table_key(key, b"memory")] = pack(Stored(stored_head, self.personal[slot]))
        return writes

    def _release(self, slot: int) -> None:
        if (kept := int(self.arrays.heads["candidates"][slot])) >= 0:
            self.abandoned.append(kept)
        self._bytes(slot)[:] = 0
        _install(self.arrays, self.lists, slot, _NO_ENTRIES)
        self._slots.give(slot)

    def _bytes(self, slot: int) -> np.ndarray:
        return self.arrays.heads[slot : slot + 1].view(np.uint8)


_NO_ENTRIES = np.zeros(0, ENTRY)


def _page_bytes(page: bytes) -> bytes:
    entries = unpack(page, bytes)
    return entries if page[0] > 1 else conformed(np.frombuffer(entries, _FORMAT_1_ENTRY), STORED_ENTRY).tobytes()


@kernel
def _name_artists(entries: Rows, table: Rows, totals: Rows) -> None:
    for entry in entries:
        entry.artist = artist_of(table[entry.track], totals[entry.track])


@kernel
def _stored(arrays: HistoryArrays, lists: HistoryLists, slot: int, start: int, table: Rows) -> np.ndarray:
    head, entries = arrays.heads[slot], lists.entries[slot]
    stored = np.zeros(head.count - start, STORED_ENTRY)
    for i in range(len(stored)):
        entry, out = entries[start - head.first + i], stored[i]
        out.track, out.seconds, out.session, out.kind = table[entry.track].key, entry.seconds, entry.session, entry.kind
        out.heard, out.attention, out.weight = entry.heard, entry.attention, entry.weight
        out.origin, out.share = entry.origin, entry.share
    return stored
