"""Albums, and the order of their tracks, at four bytes a track."""

import numpy as np

from ..kernels import Rows, grown, leaf
from ..rows import key_of
from .blobs import Blobs
from .numbering import Numbering
from .table import folded

ALBUM = np.dtype([("key", "i8"), ("last", "i4"), ("size", "i4")])  # `last` is a track's row
MAX_TRACKS = 512  # further tracks are in no order with the others: "Unknown Album" may have thousands
DISC = 1 << 16  # a track's `position` is its disc's number times this, plus its own


class Albums:
    """Album 0 is none. An album's tracks form a ring, by position and then by row."""

    def __init__(self) -> None:
        self.numbers = Numbering(ALBUM)
        self.numbers.number(0)
        self.names = Blobs()  # as first spelt
        self.following = np.zeros(0, np.int32)  # [track]: the next in its ring; meaningless for a track with no album

    def number(self, name: str, artist: int) -> int:
        """Many artists have a "Greatest Hits", so an album is known by its artist's key too."""
        known = len(self.numbers)
        album = self.numbers.number(key_of(f"{artist}\0{folded(name)}"))
        if album == known:
            self.names[album] = name.encode()
        return album

    def name(self, album: int) -> str | None:
        return self.names[album].decode() or None

    def link(self, table: np.ndarray, start: int, stop: int) -> None:
        """Puts some rows of the tracks' table into their albums' rings."""
        self.following = grown(self.following, stop)
        _link(self.numbers.table, self.following, table, start, stop)

    def unlink(self, track: int, album: int) -> None:
        _unlink(self.numbers.table, self.following, track, album)


@leaf
def _link(albums: Rows, following: np.ndarray, table: Rows, start: int, stop: int) -> None:
    for track in range(start, stop):
        album, place = albums[table[track].album], (table[track].position, track)
        following[track] = track
        if table[track].album == 0 or album.size == MAX_TRACKS:
            continue
        before = np.int64(album.last) if album.size else track
        if (table[before].position, before) <= place:
            album.last = track
        else:
            while (table[following[before]].position, np.int64(following[before])) < place:
                before = np.int64(following[before])
        following[track], following[before] = following[before], track
        album.size += 1


@leaf
def _unlink(albums: Rows, following: np.ndarray, track: int, number: int) -> None:
    album, before = albums[number], track
    if following[track] == track and album.last != track:  # the album was full
        return
    while following[before] != track:
        before = following[before]
    following[before] = following[track]
    album.size -= 1
    if album.last == track:
        album.last = before
