"""Tracks' tags."""

import numpy as np

from ..kernels import grown
from ..rows import key_of
from .blobs import Blobs
from .numbering import Numbering
from .postings import InvertedIndex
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
        self.bitmaps = np.zeros((0, 0), np.uint64)  # [bitmap, row // 64]; rows past its end have none of these tags
        self._bitmap_of: dict[int, int] = {}
        self._recent: dict[str, int] = {}

    def find(self, tag: str) -> int:
        """A tag's number, or -1 if no track has had it."""
        return self.numbers.find(key_of(folded(tag)))

    def of(self, row: int) -> list[str]:
        return [self.names[tag].decode() for tag in self.index.terms_of(row)]

    def put(self, row: int, names: list[str]) -> None:
        """Replaces a track's tags. `names` are `indexed`."""
        tags = [self._number(name) for name in names]
        if self._bitmap_of:
            self._widen(row + 1)
            bit = np.uint64(1 << row % 64)
            self.bitmaps[:, row // 64] &= ~bit
            self.bitmaps[[self._bitmap_of[tag] for tag in tags if tag in self._bitmap_of], row // 64] |= bit
        self.index.put(row, tags)

    def bitmap(self, tag: int, rows: int) -> int:
        """The tag's place in `bitmaps`, or -1 if it is not common among so many rows."""
        tracks = self.index.members_of(tag)
        if COMMON * len(tracks) <= rows:
            return -1
        if tag not in self._bitmap_of:
            self._widen(rows)
            place = self._bitmap_of[tag] = len(self._bitmap_of)
            self.bitmaps = grown(self.bitmaps, place + 1)
            marked = np.zeros(64 * self.bitmaps.shape[1], bool)
            marked[tracks] = True
            self.bitmaps[place] = np.packbits(marked, bitorder="little").view(np.uint64)
        return self._bitmap_of[tag]

    def _widen(self, rows: int) -> None:
        if rows > 64 * self.bitmaps.shape[1]:
            self.bitmaps = np.pad(self.bitmaps, [(0, 0), (0, rows * 5 // 256 + 1 - self.bitmaps.shape[1])])

    def _number(self, name: str) -> int:
        tag = self._recent.get(name)
        if tag is None:
            if len(self._recent) >= _REMEMBERED:
                self._recent.clear()
            tag = self._recent[name] = self.numbers.number(key_of(name))
            self.names[tag] = name.encode()
        return tag
