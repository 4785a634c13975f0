"""The other tracks of the last track's album. It needs no listening, only the catalogue."""

from ...kernels import Record, Rows, leaf
from ...listeners.history import History, length
from ..environment import Environment
from ..evidence import ALBUM_NEXT, SAME_ALBUM
from ..pool import add

TRACKS = 24
# Of SAME_ALBUM evidence. One track from an album may be chance, as on shuffle; two in a row seldom are.
AFTER_ONE, AFTER_TWO = 0.008, 0.06


@leaf
def from_album(environment: Environment, history: History, action: Record) -> None:
    """Two editions of an album may both have a track at the next position."""
    table, entries, now = environment.table, history.entries, length(history.head) - 1
    if not history.head.position or not table[entries[now].track].album:
        return
    track = entries[now].track
    order: Rows = environment.album_order
    last, start, next_position, taken = table[track], track, 0, 0
    in_a_row = history.head.position > 1 and table[entries[now - 1].track].album == last.album
    while taken < TRACKS:
        track = order[track]
        if track == start:
            break
        if track >= action.catalogue_size:
            continue
        position = table[track].position
        if not next_position and position > last.position > 0:
            next_position = position
        if position == next_position != 0:
            add(environment.pool, track, ALBUM_NEXT, 0.25)
        add(environment.pool, track, SAME_ALBUM, AFTER_TWO if in_a_row else AFTER_ONE)
        taken += 1
