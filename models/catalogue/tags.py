"""Tracks' tags."""

from collections.abc import Iterable

import numpy as np

from ..kernels import grown
from ..rows import key_of
from .blobs import Blobs
from .numbering import Numbering
from .postings import InvertedIndex
from .sparse import Places, Sparse
from .table import folded

COMMON = 256  # a tag is common if one track in so many has it
_REMEMBERED = 50_000


def indexed(tags: list[str]) -> list[str]:
    """Folded and distinct. Those with a colon, such as `region:pt`, go last, since earlier tags weigh more."""
    return sorted(dict.fromkeys(map(folded, tags)), key=lambda tag: ":" in tag)


class Tags:
    """Tags are numbered as they are met.

    A common tag gets a bitmap of its tracks when a filter first names it, so that 64 tracks are tested at once.
    """

    def __init__(self) -> None:
        self.index = InvertedIndex()
        self.numbers = Numbering()
        self.names = Blobs()
        self._marked = Places()  # of the tags that have a bitmap
        # [tag, row // 64]. Rows past its end have none of these tags.
        self.bitmaps = Sparse(self._marked.of_row, np.zeros((1, 0), np.uint64))
        self._recent: dict[str, int] = {}

    def find(self, tag: str) -> int:
        """A tag's number, or -1 if no track has had it."""
        return self.numbers.find(key_of(folded(tag)))

    def of(self, row: int) -> list[str]:
        return [self.names[tag].decode() for tag in self.index.terms_of(row)]

    def put(self, row: int, names: list[str]) -> None:
        """Replaces a track's tags. `names` are `indexed`."""
        tags = [self._number(name) for name in names]
        if len(self._marked.rows):
            self._widen(row + 1)
            bit, (places, bitmaps) = np.uint64(1 << row % 64), self.bitmaps
            bitmaps[:, row // 64] &= ~bit
            bitmaps[[places[tag] for tag in tags if tag < len(places) and places[tag]], row // 64] |= bit
        self.index.put(row, tags)

    def for_filter(self, keys: Iterable[int], rows: int) -> list[int]:
        """The sorted numbers for tags' `label_key`s, -1 for an unknown one, in a catalogue of so many rows."""
        tags = sorted({self.numbers.find(key) for key in keys})
        for tag in tags:
            tracks, places = self.index.members_of(tag), self._marked.of_row
            if COMMON * len(tracks) > rows and not (tag < len(places) and places[tag]):
                self._mark(tag, tracks, rows)
        return tags

    def _mark(self, tag: int, tracks: np.ndarray, rows: int) -> None:
        """Kernels may hold the present arrays, even on other threads, so the places that they read must not change."""
        self._widen(rows)
        self._marked.of_row = self._marked.of_row.copy()
        self._marked.admit(np.array([tag]))
        bitmaps = Sparse(self._marked.of_row, grown(self.bitmaps.values, self._marked.size))
        marked = np.zeros(64 * bitmaps.values.shape[1], bool)
        marked[tracks] = True
        bitmaps[tag] = np.packbits(marked, bitorder="little").view(np.uint64)
        self.bitmaps = bitmaps

    def _widen(self, rows: int) -> None:
        places, bitmaps = self.bitmaps
        if rows > 64 * (blocks := bitmaps.shape[1]):
            self.bitmaps = Sparse(places, np.pad(bitmaps, [(0, 0), (0, rows * 5 // 256 + 1 - blocks)]))

    def _number(self, name: str) -> int:
        tag = self._recent.get(name)
        if tag is None:
            if len(self._recent) >= _REMEMBERED:
                self._recent.clear()
            tag = self._recent[name] = self.numbers.number(key_of(name))
            self.names[tag] = name.encode()
        return tag
