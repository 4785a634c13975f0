"""A listener's history: their last tracks in order of time, and an index of them by track and by artist."""

import math
from typing import NamedTuple

import numpy as np

from ..catalogue.statistics import EMBEDDING
from ..clock import SESSION_GAP_MS
from ..kernels import Number, Record, Rows, inlined, kernel, leaf
from ..kernels.prefetch import prefetch
from ..kernels.top_k import TOP_K, credit
from ..rows import SKIP

CAPACITY = 32768  # entries
DROPPED = CAPACITY // 4  # the oldest, when one more arrives
PLACEHOLDER = -1  # the track of a late event's entry, until it is recorded
FAVOURITES = 24
SIGNALS = 8  # yes-or-no facts about each arriving track, named in candidates/context.py
FULL = 255  # `heard` of a track that surely was
OWN, CHOSEN, OURS = range(3)  # an entry's origin: the listener's own queue, their own hand, or our list
FINISHED = 0.9  # a skip after this share of a track is no rejection: such tracks are kept next time as often as plays
DECAY_SPAN = 500.0  # entries over which a decayed count falls to 1/e

ENTRY = np.dtype(
    [
        ("track", "i4"),
        ("artist", "i4"),
        ("seconds", "u4"),
        ("session", "i4"),
        ("earlier", "i4"),  # the place of the previous entry with this track, or -1
        ("earlier_by_artist", "i4"),
        ("kind", "u1"),
        ("heard", "u1"),
        ("attention", "u1"),
        ("weight", "u1"),
        ("origin", "u1"),
        ("share", "u1"),  # of the track that was played, out of FULL; 0 if unknown
        ("touched", "u1"),  # as in ACTION
        ("idle", "u1"),  # the `idleness` that its attention is for
        ("millis", "u2"),  # past `seconds`
        ("lasts", "u2"),  # as in ACTION
        ("serial", "i4"),  # its number in the order of arrival
        ("unsaved", "u1"),
    ]
)

# A cell of the open-addressed index. Ids are track + 1 and -artist, which leaves 0 for a free cell.
CELL = np.dtype([("id", "i4"), ("last", "i4"), ("events", "i4"), ("skips", "i4"), ("heard", "i4"), ("decayed", "f4")])

# Stored as plain bytes, so new fields go last; they read as 0 from an older head.
_STORED = [
    ("count", "i4"),  # entries ever; if none was late, an entry's serial number is its place plus `first`
    ("first", "i4"),
    ("session", "i4"),
    ("position", "i4"),  # entries in this session
    ("streak", "i4"),  # untouched plays at its end
    ("looping", "i4"),  # the last track was a repeat within the session
    ("at", "i8"),
    ("profile", "i8"),
    ("attention", "f4"),  # the chance that the last track was heard
    ("unused", "i4"),
    ("steering", "f4"),
    ("skip_rate", "f4"),
    ("verdicts", "f4", (4, 2)),  # [recent, lasting, the same of sure events alone] × [skips, skips and heard plays]
    ("signals", "f4", (3, SIGNALS)),  # [last, fast average, slow average]
    ("tastes", "f4", (2, EMBEDDING)),  # [recent, lasting]
    ("contribution", "i4"),  # events since model number `contribution_model` arrived
    ("contribution_model", "i4"),
    ("repeats", "f4", (2,)),  # decayed counts: of tracks that were not our picks, those heard the day before; and all
    ("basket_count", "i4"),  # `count` when the listener's basket was last sent: see baskets.py
    ("basket_artists", "i4"),  # its size
    ("run_count", "i4"),  # `count` when their sessions' baskets were
]
STORED_HEAD = np.dtype(_STORED)
HEAD = np.dtype(
    [
        *_STORED,
        ("key", "i8"),
        ("cells", "i4"),  # in use
        ("candidates", "i4"),  # the row of the last answer's candidate set, or -1
        ("unsaved", "i4"),  # the first serial number that has changed since the last save
        ("saved_first", "i4"),
        ("lasts", "i4"),  # the last entry's
    ]
)


class History(NamedTuple):
    head: Record
    entries: Rows
    cells: Rows  # the index
    favourites: Rows


@inlined
def _first_cell(index: Rows, wanted: int) -> int:
    return (wanted * 0x9E3779B1 >> 12) & (len(index) - 1)


@inlined
def prefetch_own_cell(history: History, track: int) -> None:
    prefetch(history.cells, _first_cell(history.cells, track + 1))


@inlined
def find(index: Rows, wanted: int) -> int:
    """The cell of an id, or the free cell where it would go, whose counts are 0."""
    mask = len(index) - 1
    cell = _first_cell(index, wanted)
    while index[cell].id != wanted and index[cell].id != 0:
        cell = (cell + 1) & mask
    return cell


@inlined
def own_cell(history: History, track: int) -> Record:
    return history.cells[find(history.cells, track + 1)]


@inlined
def artist_cell(history: History, artist: int) -> Record:
    return history.cells[find(history.cells, -artist)]


@inlined
def rejected(entry: Record) -> bool:
    """Whether an entry, or an action, is a skip that speaks against its track."""
    return entry.kind == SKIP and entry.share < FINISHED * FULL


@inlined
def length(head: Record) -> int:
    return head.count - head.first


@inlined
def time_of(entry: Record) -> int:
    return 1000 * np.int64(entry.seconds) + entry.millis


@inlined
def idleness(action: Record) -> int:
    """0 if the listener is surely there, or else one more than the play streak. It fits a byte."""
    return 0 if action.present else min(action.streak + 1, 255)


@inlined
def decayed(cell: Record, now: int) -> float:
    """The cell's count with older entries faded. 1/(1+x+x²/2) stands in for e⁻ˣ, and keeps a longer tail."""
    x = np.float32(now - cell.last) * np.float32(1 / DECAY_SPAN)
    return cell.decayed / (np.float32(1) + x + np.float32(0.5) * x * x)


@leaf
def note(history: History, place: int) -> None:
    """Adds the entry at a place to the index and to the favourites."""
    entry = history.entries[place]
    entry.earlier = _count(history, entry.track + 1, place)
    entry.earlier_by_artist = _count(history, -entry.artist, place) if entry.artist else -1
    if not rejected(entry) and entry.earlier >= 0 and entry.origin != OURS:
        credit(history.favourites, entry.track, 1.0, 0.995)


@leaf
def advance(history: History, stop: int) -> None:
    """Moves the end of a rewound history on over the entries that follow, up to `stop` or to a placeholder."""
    head = history.head
    while length(head) < stop and history.entries[length(head)].track != PLACEHOLDER:
        session = history.entries[length(head)].session
        head.session, head.position = session, head.position + 1 if session == head.session else 1
        note(history, length(head))
        head.count += 1


@leaf
def number_sessions(head: Record, entries: Rows) -> None:
    """Finds the sessions from the entries' times. The live one keeps its number, and the others count down from it."""
    session, last = head.session, length(head) - 1
    head.position, head.lasts = 0, entries[last].lasts if last >= 0 else 0
    for place in range(last, -1, -1):
        entry, before = entries[place], entries[max(place - 1, 0)]
        entry.session = session
        head.position += session == head.session
        session -= time_of(entry) - time_of(before) - 1000 * np.int64(before.lasts) > SESSION_GAP_MS


@leaf
def place_of_entry(history: History, serial: int, seconds: int) -> int:
    """Where an entry is now, or -1 if it has been dropped. `seconds` is its time, or 0 if that is not known."""
    entries, low, high = history.entries, 0, length(history.head)
    place = serial - history.head.first
    if 0 <= place < high and entries[place].serial == serial and (not seconds or entries[place].seconds == seconds):
        return place
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if entries[middle].seconds < seconds else (low, middle)
    while low < length(history.head) and entries[low].seconds == seconds:
        if entries[low].serial == serial:
            return low
        low += 1
    return -1


@inlined
def _count(history: History, wanted: int, place: int) -> int:
    entry, cell = history.entries[place], history.cells[find(history.cells, wanted)]
    if cell.id == 0:
        cell.id, cell.last = wanted, -1
        history.head.cells += 1
    earlier = cell.last
    cell.decayed = cell.decayed * math.exp((earlier - place) / DECAY_SPAN) + (not rejected(entry))
    cell.last = place
    cell.events += 1
    _add_heard(cell, entry, entry.heard)
    return earlier


@inlined
def _add_heard(cell: Record, entry: Record, heard: Number) -> None:
    if rejected(entry):
        cell.skips += heard
    else:
        cell.heard += heard


@leaf
def correct(history: History, place: int, heard: int) -> None:
    """Replaces the guess at an entry's `heard` when its reward arrives."""
    entry = history.entries[place]
    change = heard - np.int64(entry.heard)
    entry.heard = heard
    _add_heard(own_cell(history, entry.track), entry, change)
    if entry.artist:
        _add_heard(artist_cell(history, entry.artist), entry, change)


@inlined
def has_room(head: Record, entries: Rows, index: Rows) -> bool:
    return length(head) < len(entries) and 5 * (head.cells + 2) < 3 * len(index)


@kernel
def emptied(head: Record, favourites: Rows, more: int) -> tuple[np.ndarray, np.ndarray]:
    """Blank entries and a blank index, with room for what the head counts and `more` entries."""
    size, cells = 2, 8  # many listeners have only an event or two
    while size < length(head) + more:
        size *= 2
    while cells < 3 * (head.cells + 2 * more):
        cells *= 2
    head.cells = 0
    for i in range(len(favourites)):
        favourites[i].weight = 0
    return np.zeros(size, ENTRY), np.zeros(cells, CELL)


@kernel
def rebuilt(head: Record, entries: Rows, favourites: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Entries and their index, with room for more."""
    if length(head) == CAPACITY:
        _drop_oldest(head, entries)
        entries = entries[DROPPED:]
    blank, index = emptied(head, favourites, 1)
    history = History(head, blank, index, favourites)
    for place in range(length(head)):
        history.entries[place] = entries[place]
        note(history, place)
    return blank, index


@kernel
def _drop_oldest(head: Record, entries: Rows) -> None:
    """If late entries go, the serial numbers of the others close up."""
    gone = np.zeros(CAPACITY, np.int32)
    for entry in entries[:DROPPED]:
        gone[entry.serial - head.first] = 1
    for serial in range(CAPACITY - 2, -1, -1):
        gone[serial] += gone[serial + 1]
    for entry in entries[DROPPED:CAPACITY]:
        if gone[entry.serial - head.first]:
            entry.serial += gone[entry.serial - head.first]
            entry.unsaved, head.unsaved = True, min(head.unsaved, entry.serial)
    head.first += DROPPED


def no_favourites(rows: int) -> np.ndarray:
    return np.zeros((rows, FAVOURITES), TOP_K)


@inlined
def session_is_over(head: Record, at: int) -> bool:
    """Whether an event at this time would open a session."""
    return at - head.at - 1000 * np.int64(head.lasts) > SESSION_GAP_MS
