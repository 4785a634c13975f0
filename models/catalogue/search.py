"""Finds tracks by words of their artist and title.

Each track has a signature: a Bloom filter of its text's pairs and triples of letters. A search runs through the
signatures, and reads the text of only a bounded number of the tracks that they let pass.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...schemas.wire import Track
from ..kernels import Rows, grown, inlined, kernel, leaf, scramble
from .naming import credits_of
from .sparse import Sparse

WORDS = 4  # of 64 bits in a signature
MOST_READ = 1000  # played tracks, and as many unplayed ones, in each of a search's two passes
MOST_FILTERED = 20_000  # unplayed tracks that are put to a search's filters
Allows = Callable[[np.ndarray], np.ndarray]  # says which of some rows pass
_BETWEEN_WORDS = re.compile(r"[\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f'’]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})


def plain(text: str) -> str:
    """Lower case with no accents, and one space around each word. A name such as "!!!" stays as it is."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().translate(_STROKES)
    text = _ACCENTS.sub("", text).lower()
    return f" {_BETWEEN_WORDS.sub(' ', text).strip() or text.strip()} "


_plain_artist = lru_cache(4096)(plain)


class TextSearch:
    def __init__(self) -> None:
        self.signatures = np.zeros((0, WORDS), np.uint64)

    def put(self, row: int, artist: str | None, title: str | None) -> None:
        self.signatures = grown(self.signatures, row + 1)
        _sign(_text(artist, title).encode(), self.signatures, row)

    def find(
        self,
        text: str,
        count: int,
        table: np.ndarray,
        totals: Sparse,
        describe: Callable[[int], Track],
        allows: Allows | None,
    ) -> tuple[list[str], list[Track]]:
        query, wanted = plain(text), np.zeros((1, WORDS), np.uint64)
        words, found = query.split(), dict[int, tuple[Track, str, str]]()
        for parts in ([f" {word} " for word in words], words) if words else ():
            _sign("\0".join(parts).encode(), wanted, 0)
            rows, fans = _passing(self.signatures, wanted[0], table, totals, MOST_FILTERED if allows else MOST_READ)
            if allows:
                kept = allows(rows)
                rows, fans = rows[kept], fans[kept]
            for row in (
                rows[np.argsort(-fans, kind="stable")[:MOST_READ]].tolist() + rows[fans == 0][:MOST_READ].tolist()
            ):
                if row not in found:
                    track = describe(row)
                    artist, title = plain(track.artist or ""), plain(track.title or "")
                    if all(part in artist or part in title for part in parts):
                        found[row] = track, artist, title
            if len(found) >= count:
                break
        matches = list(found.values())
        credited = [name for track, _, _ in matches for name in credits_of(track).values()]
        artists: dict[str, str] = {}
        for name in dict.fromkeys(credited):
            if all(word in plain(name) for word in words):
                artists.setdefault(plain(name), name)
        named = sorted(artists, key=lambda artist: artist != query)
        matches.sort(key=lambda match: query not in match[1:])
        return [artists[artist] for artist in named[:count]], [track for track, _, _ in matches[:count]]


def _text(artist: str | None, title: str | None) -> str:
    return (_plain_artist(artist) if artist else "") + (plain(title) if title else "")


@leaf
def _sign(text: bytes, signatures: np.ndarray, row: int) -> None:
    """A zero byte parts the text: no pair or triple reaches over it."""
    for word in range(WORDS):
        signatures[row, word] = 0
    last = run = 0
    for byte in text:
        last, run = (last << 8 | byte) & 0xFFFFFF, run + 1 if byte else 0
        if run >= 2:
            _set(signatures, row, last & 0xFFFF)
        if run >= 3:
            _set(signatures, row, last)


@inlined
def _set(signatures: np.ndarray, row: int, letters: int) -> None:
    bit = scramble(letters) % np.uint64(64 * WORDS)
    signatures[row, bit >> np.uint64(6)] |= np.uint64(1) << (bit & np.uint64(63))


@kernel
def _passing(
    signatures: np.ndarray, wanted: np.ndarray, table: Rows, totals: Sparse, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The offered tracks whose signatures hold `wanted`, with their fans: all that have some, and the first others."""
    rows, fans = np.empty(len(totals.values) + most, np.int32), np.empty(len(totals.values) + most)
    count = unplayed = 0
    for row in range(len(signatures)):
        missing = np.uint64(0)
        for word in range(WORDS):
            missing |= wanted[word] & ~signatures[row, word]
        if not missing and (unplayed < most or totals[row].fans > 0) and row < len(table) and table[row].offered:
            rows[count], fans[count] = row, totals[row].fans
            unplayed += fans[count] == 0
            count += 1
    return rows[:count], fans[:count]
