"""The histories of one partition's listeners: where they live, and how they are stored as pages of a table."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numba
import numpy as np
from numba.typed.typedlist import List

from ...schemas.internal import pack, unpack
from ..catalogue.statistics import artist_of
from ..kernels import Record, Rows, distinct, grown, inlined, kernel
from ..kernels.held import Held, hold
from .cache import ListenerCache, ListenerWrites, Load, Slots, Writes, table_key
from .history import (
    CAPACITY,
    CELL,
    ENTRY,
    HEAD,
    STORED_HEAD,
    has_room,
    length,
    no_favourites,
    number_sessions,
    rebuilt,
)
from .opening import read_entries
from .pages import PAGE, STORED_ENTRY, Stored, times_of

if TYPE_CHECKING:
    from ..catalogue.tracks import Catalogue

MAX_BYTES = 64 * 2**20  # of histories in one partition's memory
SCRATCH = 0  # the slot for a copy of a history, to ask questions of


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


Histories = tuple[HistoryArrays, HistoryLists]


@kernel
def make_room(arrays: HistoryArrays, lists: HistoryLists, slot: int) -> None:
    """Makes sure that a listener's history can take one more entry."""
    if not has_room(arrays.heads[slot], lists.entries[slot], lists.indexes[slot]):
        _install(arrays, lists, slot, lists.entries[slot])


@kernel
def _install(arrays: HistoryArrays, lists: HistoryLists, slot: int, entries: Rows) -> None:
    entries, index = rebuilt(arrays.heads[slot], entries, arrays.favourites[slot])
    keep(arrays, lists, slot, entries, index)


@kernel
def keep(arrays: HistoryArrays, lists: HistoryLists, slot: int, entries: Rows, index: Rows) -> None:
    """Makes these the slot's entries and index."""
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
def copy_to_scratch(histories: Histories, slot: int, growing: bool) -> None:
    """Only a `growing` copy may get entries. Any other shares them, and their index."""
    arrays, lists = histories
    arrays.heads[SCRATCH], arrays.favourites[SCRATCH] = arrays.heads[slot], arrays.favourites[slot]
    arrays.heads[SCRATCH].candidates = -1
    entries, index = lists.entries[slot], lists.indexes[slot]
    lists.entries[SCRATCH], lists.indexes[SCRATCH] = (entries.copy(), index.copy()) if growing else (entries, index)


@kernel
def _clear_scratch(held: Held[Histories], slot: int) -> bool:
    """Returns whether the history at `slot` is empty."""
    arrays, lists = held.value
    keep(arrays, lists, SCRATCH, np.zeros(0, ENTRY), np.zeros(0, CELL))
    return arrays.heads[slot].count == 0


class HistoryStore:
    def __init__(self, catalogue: "Catalogue", load: Load, personal_size: int) -> None:
        self.arrays = HistoryArrays(np.zeros(8, HEAD), no_favourites(8), np.zeros(8, np.int64))
        self.lists = HistoryLists(*_lists())
        cast(Any, HistoryLists)._numba_type_ = numba.typeof(self.lists)  # or Numba would work it out at every call
        self.held = hold((self.arrays, self.lists))
        self.personal = np.zeros((8, personal_size), np.float32)
        self.abandoned: list[int] = []  # candidate sets of listeners who have left memory
        self.cache = ListenerCache(load, self._read, self._write, self._release)
        self._catalogue = catalogue
        self._load = load
        self._slots = Slots()
        self._take_slot(0, None)  # SCRATCH

    def slots(self, listeners: list[int]) -> np.ndarray:
        return np.fromiter(map(self.cache.get, listeners), np.int32, len(listeners))

    def entries(self, slot: int) -> np.ndarray:
        head = self.arrays.heads[slot]
        return _entries(self.lists, slot)[: head["count"] - head["first"]]

    def rewind_scratch(self, slot: int, second: int) -> np.ndarray:
        """Makes SCRATCH the history at `slot` as it was before a time, or whole if it began later. Returns it."""
        entries, head = self.entries(slot), self.arrays.heads[SCRATCH]
        entries = entries[: np.searchsorted(entries["seconds"], second) or None][-(CAPACITY - 1) :].copy()
        head["count"], head["first"], head["cells"] = len(entries), 0, 2 * len(entries)
        head["session"] = entries["session"][-1] if len(entries) else 0
        _install(self.arrays, self.lists, SCRATCH, entries)
        return entries

    def set_artists(self, slot: int, artists: np.ndarray) -> None:
        """Of a history's last entries, in place of those that the catalogue would guess today."""
        entries = self.entries(slot)
        entries["artist"] = artists[len(artists) - len(entries) :]
        self.arrays.heads["cells"][slot] += len(np.unique(entries["artist"]))  # room for them in the index
        _install(self.arrays, self.lists, slot, entries)

    def end_question(self, key: int, slot: int) -> bool:
        """Lets the copy go. A listener with no history leaves memory too, and then it returns True."""
        if stranger := _clear_scratch(self.held, slot):
            self.cache.discard(key)
        return stranger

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
            self.held = hold((self.arrays, self.lists))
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
            number_sessions(head, entries)
            head["cells"] = len(distinct(entries["track"])) + len(distinct(entries["artist"]))
        _install(self.arrays, self.lists, slot, entries)
        return slot

    def _read_history(self, key: int, first: int, count: int) -> np.ndarray:
        stored = read_entries(self._load, key, first, count)
        order = np.argsort(times_of(stored), kind="stable")
        catalogue = self._catalogue
        rows = catalogue.rows_of(stored["track"])
        return _in_memory(stored, order, rows, first, catalogue.table, catalogue.statistics.totals)

    def _write(self, key: int, slot: int) -> Writes:
        head = self.arrays.heads[slot]
        first, count = int(head["first"]), int(head["count"])
        gone = range(head["saved_first"] // PAGE, first // PAGE)
        writes: Writes = dict.fromkeys(table_key(key, b"history", page) for page in gone)
        if head["unsaved"] < count:
            start = max(first, int(head["unsaved"]) // PAGE * PAGE)
            stored, changed = _take_unsaved(self.arrays, self.lists, slot, start, self._catalogue.table)
            for page in np.flatnonzero(changed).tolist():
                rows = stored[page * PAGE : (page + 1) * PAGE]
                writes[table_key(key, b"history", start // PAGE + page)] = pack(rows.tobytes())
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


@kernel
def _in_memory(stored: Rows, order: np.ndarray, rows: np.ndarray, first: int, table: Rows, totals: Rows) -> np.ndarray:
    """Stored entries, whose tracks have these `rows`, as they are held. `order` is that of their times."""
    entries: Rows = np.zeros(len(stored), ENTRY)
    for place, arrival in enumerate(order):
        out, entry, track = entries[place], stored[arrival], rows[arrival]
        out.track, out.artist, out.serial = track, artist_of(table[track], totals[track]), first + arrival
        _copy_kept(entry, out)
    return entries


@inlined
def _copy_kept(entry: Record, out: Record) -> None:
    """The fields that an ENTRY and a STORED_ENTRY have alike."""
    out.seconds, out.millis, out.kind, out.lasts = entry.seconds, entry.millis, entry.kind, entry.lasts
    out.heard, out.attention, out.weight = entry.heard, entry.attention, entry.weight
    out.origin, out.share, out.touched, out.idle = entry.origin, entry.share, entry.touched, entry.idle


@kernel
def _take_unsaved(
    arrays: HistoryArrays, lists: HistoryLists, slot: int, start: int, table: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """The entries from the serial number `start` on, as they are stored, and which of their pages have changed."""
    head, entries = arrays.heads[slot], lists.entries[slot]
    stored: Rows = np.zeros(head.count - start, STORED_ENTRY)
    changed, missing, place = np.zeros(-(-len(stored) // PAGE), np.bool_), len(stored), length(head)
    while missing:
        place -= 1
        entry = entries[place]
        if entry.serial < start:
            continue
        out, missing = stored[entry.serial - start], missing - 1
        out.track = table[entry.track].key
        _copy_kept(entry, out)
        if entry.unsaved:
            changed[(entry.serial - start) // PAGE], entry.unsaved = True, False
    return stored, changed
