"""The text of each track's entry, and the two mappings between ids and rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from ...schemas.wire import Track
from ..rows import key_of
from .blobs import Blobs
from .numbering import Numbering

REMEMBERED = 200_000  # ids that each mapping keeps at hand as Python objects; past that it starts afresh


class Entry(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What no array holds of a track. Empty fields at its end take no room, so the rarest go last."""

    track: str
    artist: str | None = None
    title: str | None = None
    artists: list[str | tuple[int, int]] | None = None  # a name, or where it lies in `artist`
    path: str | None = None
    album_artist: str | None = None
    class_: str | None = None
    category: str | None = None
    tags: list[str] | None = None  # as they were put, if that is not as they are indexed
    song: str | None = None
    album: str | None = None  # if it is not spelt as the album first was

    @classmethod
    def of(cls, track: Track, album: str | None, tags: list[str] | None) -> "Entry":
        shown, artists = track.artist or "", None
        if track.artists is not None:
            artists = [(at, at + len(name)) if (at := shown.find(name)) >= 0 else name for name in track.artists]
        rare = track.path, track.album_artist, track.class_, track.category, tags, track.song
        return cls(
            track.track, track.artist, track.title, artists, *rare, None if track.album == album else track.album
        )

    def as_track(self) -> Track:
        """Less its tags, and what arrays hold."""
        track = Track(self.track, self.artist, self.title, None, None, self.class_, self.category)
        track.album, track.song, track.album_artist, track.path = self.album, self.song, self.album_artist, self.path
        if self.artists is not None:
            shown = self.artist or ""
            track.artists = [name if isinstance(name, str) else shown[name[0] : name[1]] for name in self.artists]
        return track


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Entry).decode


class Entries:
    def __init__(self) -> None:
        self.blobs = Blobs()

    def __getitem__(self, row: int) -> Entry | None:
        return _decode(data) if (data := self.blobs[row]) else None

    def __setitem__(self, row: int, entry: Entry) -> None:
        self.blobs[row] = _encode(entry)


class _Recent(dict[int, str]):
    def __init__(self, read: Callable[[int], str]) -> None:
        self._read = read

    def __missing__(self, row: int) -> str:
        if len(self) >= REMEMBERED:
            self.clear()
        if name := self._read(row):
            self[row] = name
        return name


class Names(Sequence[str]):
    """Each row's id: "" for -1, and for a track known only by its key."""

    def __init__(self, numbering: Numbering, entries: Entries) -> None:
        self._numbering, self._entries = numbering, entries
        self._recent = _Recent(self._read)

    def __len__(self) -> int:
        return len(self._numbering)

    def __getitem__(self, row: Any) -> Any:
        if type(row) is slice:
            return [self[each] for each in range(len(self))[row]]
        return self._recent[row]

    def _read(self, row: int) -> str:
        if row >= len(self._numbering):
            raise IndexError(f"the catalogue has no row {row}")
        return entry.track if (entry := self._entries[row]) else ""


class RowsByName(Mapping[str, int]):
    """The row of each id."""

    def __init__(self, numbering: Numbering, names: Names) -> None:
        self._numbering, self._names = numbering, names

    def __getitem__(self, name: str) -> int:
        row = self._numbering.find(key_of(name))
        if row < 0 or not self._names[row]:
            raise KeyError(name)
        return row

    def __iter__(self) -> Iterator[str]:
        return filter(None, self._names)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._numbering.table["named"]))
