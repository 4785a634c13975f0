"""Tracks by the session's last artists."""

from ...catalogue.postings import member, member_count
from ...kernels import Record, Rows, inlined, leaf, uniform
from ...listeners.history import History, artist_cell, length
from ..environment import Environment
from ..evidence import ARTIST_TOP, OWN_ARTIST
from ..pool import STRIDE, Pool, add, add_top

ARTISTS, LOOK_BACK = 4, 12  # so many artists, from so many entries


@leaf
def from_artists(environment: Environment, history: History, action: Record) -> None:
    pool, entries, now, found = environment.pool, history.entries, length(history.head) - 1, 0
    for place in range(now, now - min(LOOK_BACK, history.head.position), -1):
        artist = entries[place].artist
        if artist and artist_cell(history, artist).last == place and found < ARTISTS:
            scale, top = 1 / (1 + 2 * found), environment.statistics.artist_tracks[artist, : 8 if found else 32]
            add_top(pool, top, ARTIST_TOP, 0.1 * scale / (1.0 + top[0].weight))
            from_own_plays(
                pool, entries, entries[place].earlier_by_artist, 16 if found else 48, OWN_ARTIST, 0.04 * scale
            )
            if not found and top[-1].weight <= 0:
                from_discography(environment, action, artist, 12, ARTIST_TOP, 0.004)
            found += 1


@inlined
def from_own_plays(pool: Pool, entries: Rows, place: int, count: int, source: int, amount: float) -> None:
    """The entry at `place`, and the earlier ones by its artist."""
    for _ in range(count):
        if place < 0:
            break
        add(pool, entries[place].track, source, amount)
        place, amount = entries[place].earlier_by_artist, amount * 0.98


@inlined
def from_discography(
    environment: Environment, action: Record, artist: int, count: int, source: int, amount: float
) -> None:
    """A sample of the artist's tracks in the catalogue, played or not."""
    size = member_count(environment.by_artist, artist)
    while size and member(environment.by_artist, artist, size - 1) >= action.catalogue_size:
        size -= 1
    start = int(uniform(action.seed, artist) * size)
    for i in range(min(count, size)):
        add(environment.pool, member(environment.by_artist, artist, (start + i * STRIDE) % size), source, amount)
