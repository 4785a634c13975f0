"""Who listens to what, as baskets of artists, from which the batch step learns their likeness.

A listener's basket holds the artists of their whole history. Each time that it is sent anew, the one before is taken
back, so a listener counts once however much they play. A session's basket is a short run of tracks: it says much less,
but a library with one listener has nothing else.
"""

import math

import numpy as np

from ..kernels import Rows, kernel
from ..kernels.held import Held
from ..rows import picked
from .history import FULL, OURS, History, length, rejected
from .store import Histories

LISTENER, TAKEN_BACK, SESSION = range(3)
BASKET = np.dtype(
    [
        ("offset", "i8"),  # of the event that it was sent with
        ("artist", "i8"),
        ("weight", "f4"),
        ("kind", "u1"),
        ("opens", "u1"),  # it is the first row of its basket
    ]
)

FIRST, GROWTH, LONGEST_GAP = 4, 1.15, 400  # entries: when a listener's basket is first sent, and again
ARTISTS = 512  # the heaviest of a basket
RUN, RUNS = 32, 8  # entries in a session's basket at most, and so many such runs at a time
MOST_ROWS = 2 * ARTISTS + RUN * RUNS  # that one listener adds
ROOM = 4096  # rows for one chunk of events, past which its listeners wait for their next event
OUR_PICK = 0.25  # of a play that the listener put on, or a radio would confirm its own likeness
# Chosen with benchmarks/likeness.py.
FIRST_PLAY = 8.0  # an artist weighs log(1 + so many times their plays): that they were heard at all counts most
EVENNESS = 0.75  # 1 would give all listeners the same weight, and 0 each the weight of their history
SESSION_SPAN = 500  # entries, after which a listener's sessions count less and less


def later_than(rows: np.ndarray, offset: int) -> np.ndarray:
    """The BASKET rows that came with later events. The others are repeats."""
    return picked(rows, rows["offset"] > offset) if len(rows) else rows


@kernel
def due_baskets(
    histories: Held[Histories], slots: np.ndarray, actions: Rows, catalogue: Held[tuple[Rows, np.ndarray]]
) -> np.ndarray:
    """BASKET rows for those of the actions' listeners whose histories have grown enough. `catalogue` is the table of
    tracks, and the artists' keys."""
    (arrays, lists), (table, keys), out, size = histories.value, catalogue.value, np.empty(0, BASKET), 0
    for slot in slots:
        head = arrays.heads[slot]
        whole = head.count >= max(FIRST, min(GROWTH * head.basket_count, head.basket_count + LONGEST_GAP))
        if size >= ROOM or not (whole or head.count >= head.run_count + RUN):
            continue
        if not len(out):
            out = np.empty(ROOM + MOST_ROWS, BASKET)
        history = History(head, lists.entries[slot], lists.indexes[slot], arrays.favourites[slot])
        if whole:
            size += _renew(history, table, out[size:])
        if head.count >= head.run_count + RUN:
            size += _sessions(history, table, out[size:])
    rows: Rows = out[:size].copy()
    for row in rows:
        row.offset, row.artist = actions[-1].offset, keys[row.artist]
    return rows


@kernel
def _renew(history: History, table: Rows, out: Rows) -> int:
    head, count = history.head, history.head.count
    earlier = _fill(history, table, 0, length(head), head.basket_count, TAKEN_BACK, 1.0, out)
    if earlier > 2 * head.basket_artists:  # the catalogue has named these artists since, so they were never sent
        earlier = 0
    head.basket_artists = _fill(history, table, 0, length(head), count, LISTENER, 1.0, out[earlier:])
    head.basket_count = count
    return earlier + head.basket_artists


@kernel
def _sessions(history: History, table: Rows, out: Rows) -> int:
    head, entries, size = history.head, history.entries, 0
    count, end = head.count, length(head)
    start = end - min(count - head.run_count, end, RUN * RUNS)
    for stop in range(start + 1, end + 1):
        if stop == end or stop - start == RUN or entries[stop].session != entries[start].session:
            scale = math.sqrt((stop - start) / (count + SESSION_SPAN))
            size += _fill(history, table, start, stop, count, SESSION, scale, out[size:])
            start = stop
    head.run_count = count
    return size


@kernel
def _fill(
    history: History, table: Rows, start: int, stop: int, arrived: int, kind: int, scale: float, out: Rows
) -> int:
    """Writes the basket of the entries at these places, of those among the first `arrived`. Returns its size."""
    artists, heard, count = np.empty(stop - start, np.int32), np.zeros(stop - start, np.float32), 0
    places = np.full(2 << int(math.log2(stop - start + 1) + 1), -1, np.int32)  # open addressing
    for entry in history.entries[start:stop]:
        artist, chance = table[entry.track].artist_row, entry.heard if entry.weight else entry.attention
        if artist and entry.serial < arrived and chance and not rejected(entry):
            cell = artist * 0x9E3779B1 >> 12 & (len(places) - 1)
            while places[cell] >= 0 and artists[places[cell]] != artist:
                cell = (cell + 1) & (len(places) - 1)
            if places[cell] < 0:
                places[cell], artists[count] = count, artist
                count += 1
            heard[places[cell]] += chance / FULL * (OUR_PICK if entry.origin == OURS else 1.0)
    least = np.float32(0)
    while (heard[:count] > least).sum() > ARTISTS:
        least = np.float32(1.1) * least + np.float32(0.1)
    size, squares = 0, 0.0
    for place in range(count):
        if heard[place] > least:
            row = out[size]
            row.artist, row.weight, row.kind, row.opens = (
                artists[place],
                math.log1p(FIRST_PLAY * heard[place]),
                kind,
                size == 0,
            )
            size, squares = size + 1, squares + row.weight**2
    for row in out[:size]:
        row.weight *= scale / max(squares, 1.0) ** (0.5 if kind == SESSION else EVENNESS / 2)
    return size if size > 1 or kind != SESSION else 0
