"""The other tracks of the last track's album. It needs no listening, only the catalogue."""

from ...kernels import Record, leaf
from ...listeners.history import History, length
from ..environment import Environment
from ..evidence import ALBUM_NEXT, SAME_ALBUM
from ..pool import add

TRACKS = 24


@leaf
def from_album(environment: Environment, history: History, action: Record) -> None:
    """Two editions of an album may both have a track at the next position."""
    if not history.head.position:
        return
    table, track = environment.table, history.entries[length(history.head) - 1].track
    last, start, next_position, taken = table[track], track, 0, 0
    while last.album and taken < TRACKS:
        track = environment.album_order[track]
        if track == start:
            break
        if track >= action.catalogue_size:
            continue
        position = table[track].position
        if not next_position and position > last.position > 0:
            next_position = position
        if position == next_position != 0:
            add(environment.pool, track, ALBUM_NEXT, 0.25)
        add(environment.pool, track, SAME_ALBUM, 0.02)
        taken += 1
