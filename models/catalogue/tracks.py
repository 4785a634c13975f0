"""The tracks that one process knows of, numbered in the order in which it met them."""

from datetime import datetime

import msgspec
import numpy as np

from ...schemas.settings import Rules
from ...schemas.wire import Event, Track
from ..kernels import grown
from ..rows import key_of
from .statistics import Statistics

TRACK = np.dtype(
    [
        ("key", "i8"),
        ("artist", "i8"),  # key of the artist's name, 0 if unknown; likewise class_ and category
        ("class_", "i8"),
        ("category", "i8"),
        ("released", "i8"),  # milliseconds: the release, or else the first sighting, or else 0
        ("artist_row", "i4"),  # 0 if unknown
        ("priority", "u1"),
        ("retired", "u1"),
        ("offered", "u1"),  # it has a name, and is neither retired nor blocked
        ("modelled", "u1"),  # a model has carried it, so the batch agent knows it
    ]
)
LAUNCHES = 64  # the newest releases, which get a place among the candidates before anyone has played them


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class Catalogue:
    """A track joins from the tracks topic, an event or a model. Its statistics come from models alone.

    `table` and the statistics have spare rows at the end, and are replaced when they grow.
    """

    def __init__(self, rules: Rules | None = None) -> None:
        rules = rules or Rules()
        self.names: list[str] = []  # "" for a track known only by its key, from a listener's stored history
        self.rows: dict[str, int] = {}
        self.table = np.zeros(256, TRACK)
        self.statistics = Statistics(len(self.table))
        self.artist_keys = [0]
        self._details: list[Track | None] = []
        self._by_key: dict[int, int] = {}
        self._artists = {0: 0}
        self._releases: dict[int, int] = {}
        self._launches: np.ndarray | None = None
        self._blocked_tracks = set(rules.blocked_tracks)
        self._blocked_artists = {_label(artist) for artist in rules.blocked_artists} - {0}

    def __len__(self) -> int:
        return len(self.names)

    def put(self, track: Track) -> int:
        """Adds or replaces an entry, as the tracks topic does."""
        row = self._row_of_key(key_of(track.track))
        self.table["retired"][row] = False
        if track.released:
            self._releases[row] = milliseconds(track.released)
            self._launches = None
        elif known := self._details[row]:
            track = msgspec.structs.replace(track, released=known.released)
        self._enter(row, track)
        return row

    def retire(self, name: str) -> None:
        """The track is offered no more, even if events go on naming it, until it is put again."""
        row = self._row_of_key(key_of(name))
        self.table["retired"][row] = True
        self.table["offered"][row] = False
        self._releases.pop(row, None)
        self._launches = None

    def sight(self, event: Event) -> int:
        """The row of an event's track, which joins the catalogue if it is new."""
        row = self.rows.get(event.track)
        if row is not None:
            known = self._details[row]
            if known and known.released and (known.artist or not event.artist):
                return row
        return self.adopt(Track(event.track, event.artist, event.title, event.duration_ms, event.at))

    def adopt(self, track: Track) -> int:
        """Takes from a second-hand description only what the entry lacks."""
        row = self._row_of_key(key_of(track.track))
        if known := self._details[row]:
            lacking = {
                name: getattr(track, name) for name in ("artist", "title", "released") if not getattr(known, name)
            }
            track = msgspec.structs.replace(known, **lacking)
        if track != known:
            self._enter(row, track)
        return row

    def describe(self, name: str) -> Track:
        row = self.rows.get(name)
        return (None if row is None else self._details[row]) or Track(name)

    def details(self, rows: np.ndarray) -> list[Track]:
        return [track for row in rows.tolist() if (track := self._details[row])]

    def rows_of(self, keys: np.ndarray) -> np.ndarray:
        """The rows for keys of any shape, -1 for the key 0. An unknown key gets a row that waits for its name."""
        distinct, places = np.unique(keys, return_inverse=True)
        rows = [self._row_of_key(key) if key else -1 for key in distinct.tolist()]
        return np.array(rows, np.int32)[places].reshape(keys.shape)

    def artist_row(self, key: int) -> int:
        row = self._artists.setdefault(key, len(self.artist_keys))
        if row == len(self.artist_keys):
            self.artist_keys.append(key)
            self.statistics.reserve_artists(row + 1)
        return row

    def launches(self) -> np.ndarray:
        """Rows of the newest releases that the tracks topic has dated."""
        if self._launches is None:
            count = len(self._releases)
            rows, dates = np.fromiter(self._releases, np.int32, count), np.fromiter(self._releases.values(), int, count)
            self._launches = rows[np.argpartition(-dates, LAUNCHES)[:LAUNCHES]] if count > LAUNCHES else rows
        return self._launches

    def _row_of_key(self, key: int) -> int:
        row = self._by_key.get(key)
        if row is None:
            row = self._by_key[key] = len(self.names)
            self.names.append("")
            self._details.append(None)
            if row == len(self.table):
                self.table = grown(self.table, row + 1)
                self.statistics.reserve(len(self.table))
            self.table["key"][row] = key
        return row

    def _enter(self, row: int, track: Track) -> None:
        self.names[row], self.rows[track.track], self._details[row] = track.track, row, track
        artist = _label(track.artist)
        key, *_, retired, _, modelled = self.table[row].item()
        offered = not (retired or track.track in self._blocked_tracks or artist in self._blocked_artists)
        released = milliseconds(track.released) if track.released else 0
        labels = artist, _label(track.class_), _label(track.category)
        self.table[row] = key, *labels, released, self.artist_row(artist), track.priority, retired, offered, modelled


def _label(text: str | None) -> int:
    return key_of(name) if text and (name := text.strip().casefold()) else 0
