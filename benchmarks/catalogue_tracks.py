"""The made-up tracks of catalogue.py: ids of 22 characters, titles of three words, all dated, and each with a guest.

Ten tracks share a main artist and an album.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np

from skipwise.models.catalogue.export import Piece, export_tracks, import_catalogue
from skipwise.models.catalogue.table import label_key
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.rows import key_of
from skipwise.schemas.internal import pack, unpack
from skipwise.schemas.wire import Track

START = datetime(2024, 1, 1, tzinfo=UTC)
SYLLABLES = [onset + vowel for onset in "bcdfghklmnprstvwz" for vowel in ("a", "e", "i", "o", "u", "ar", "en", "ol")]
WORDS = [first + second for first in SYLLABLES for second in SYLLABLES]


@dataclass
class MadeUp:
    """Only the first `distinct` tracks are put one by one. The rest are copies of those under other ids and artists,
    and come in as a restart reads them, which is many times as quick."""

    distinct: int
    tags: bool
    vector: int

    def name(self, number: int) -> str:
        return f"#{number // self.distinct:03}{number % self.distinct:018}"

    def tracks(self, count: int) -> Iterator[Track]:
        random = np.random.default_rng(0)
        centres = random.normal(size=(1000, self.vector))
        for number in range(count):
            artist, (*words, days, kind, side) = number // 10, random.integers(len(WORDS), size=6).tolist()
            title = " ".join(WORDS[word] for word in words)
            artists = [_artist(each % (self.distinct // 10), 0) for each in (artist, artist + 1 + kind % 100)]
            track = Track(self.name(number), " & ".join(artists), title, 200_000, START - timedelta(days))
            track.artists, track.album, track.track_number = artists, _album(artist), 1 + number % 10
            if self.tags:
                track.tags = [f"genre {artist % 20}", f"style {artist % 1000}", f"mood {days % 30}"]
                track.tags += ["left", "right"] if side % 100 == 0 else ["left"] if side % 2 else ["right"]
                track.tags += ["usual" if kind % 100 else "rare"]
            if self.vector:
                track.vector = (centres[artist % 1000] + random.normal(0, 0.5, self.vector)).tolist()
            yield track

    def fill(self, catalogue: Catalogue, first: Catalogue, tracks: int) -> None:
        import_catalogue(catalogue, map(pack, self._copies(first, tracks // self.distinct)), exact=False)

    def _copies(self, first: Catalogue, copies: int) -> Iterator[Piece]:
        each, start = len(first.artist_rows) - 1, 0
        order = sorted(range(each), key=lambda artist: first.find_artist(_artist(artist, 0)))
        for copy in range(copies):
            artists = np.array([0, *(label_key(_artist(artist, copy)) for artist in order)])
            yield Piece("artists", {"keys": artists})
            lengths, names = first.albums.names.export(bool(copy), each + 1)
            keys = first.albums.numbers.keys[bool(copy) :] ^ copy
            yield Piece("albums", {"keys": keys, "lengths": lengths, "names": names})
            for piece in (unpack(piece, Piece) for piece in export_tracks(first)):
                if piece.kind == "tracks":
                    arrays, table = piece.arrays, piece.arrays["table"]
                    table["key"] = [key_of(self.name(number)) for number in range(start, start + len(table))]
                    table["song"] ^= copy
                    table["artist_row"] += copy * each
                    table["album"] += copy * each
                    arrays["artist_pairs"][::2] += copy * each
                    arrays["entries"] = np.frombuffer(
                        arrays["entries"].tobytes().replace(b"#000", b"#%03d" % copy), "u8"
                    )
                    start += len(table)
                if piece.kind == "tracks" or (piece.kind == "tags" and not copy):
                    yield piece


def _album(number: int) -> str:
    return " ".join(WORDS[number * factor % len(WORDS)] for factor in (3, 7, 11))


def _artist(number: int, copy: int) -> str:
    return f"{WORDS[number % len(WORDS)]} {WORDS[number // len(WORDS)]} #{copy:03}"
