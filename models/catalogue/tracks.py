"""The tracks that one process knows of, numbered in the order in which it met them."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import filterfalse

import numpy as np
from msgspec.structs import astuple, replace

from ...schemas.parsing import check_vector
from ...schemas.settings import Rules
from ...schemas.wire import Event, Track
from ..rows import key_of
from .components import Components
from .counting import Statistics
from .entries import REMEMBERED, Entries, Entry, Names, RowsByName
from .postings import InvertedIndex
from .releases import Releases
from .search import TextSearch
from .similarity import Content
from .table import TrackRecord, TrackTable, label_key
from .tags import Tags, indexed
from .vectors import Vectors

_EPOCH = datetime.fromtimestamp(0, UTC)
_EARLIEST, _LATEST = -62_135_596_800_000, 253_402_300_799_999  # of a datetime in UTC, in milliseconds


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


class Catalogue(TrackTable):
    """A track joins from the tracks topic, an event or a model. Its statistics come from models alone, and its tags
    and vector from the tracks topic alone. It holds arrays, and no Python object for each track."""

    def __init__(self, rules: Rules | None = None, indexed: bool = True) -> None:
        """One that is not `indexed` is quicker to fill, but cannot find tracks by artist or by text."""
        super().__init__()
        rules = rules or Rules()
        self._indexed = indexed
        self.entries = Entries()
        self.names = Names(self.track_rows, self.entries)
        self.rows = RowsByName(self.track_rows, self.names)
        self.statistics = Statistics()
        self.by_artist = InvertedIndex()  # its terms are artists' rows
        self.tags = Tags()
        self.vectors = Vectors()
        self.components = Components()
        self.text = TextSearch()
        self.releases = Releases()
        self.blocked_tracks = {key_of(track) for track in rules.blocked_tracks}
        self.blocked_artists = {label_key(artist) for artist in rules.blocked_artists} - {0}
        self._sighted: dict[str, tuple[int, bool]] = {}  # recent tracks' rows, and whether they have an artist

    def put(self, track: Track) -> int:
        """Adds or replaces an entry, as the tracks topic does. A BadRecord for its vector leaves all as it was."""
        check_vector(track.vector or ())
        row = self.track_rows.number(key_of(track.track))
        known = self._record(row)
        released = milliseconds(track.released) if track.released else 0 if known.dated else known.released
        tags = indexed(track.tags) if track.tags else []
        spelt = None if track.tags == (tags or None) else track.tags
        entry = Entry(track.track, track.artist, track.title, track.duration_ms, track.class_, track.category, spelt)
        record = replace(known, released=released, priority=track.priority, dated=bool(track.released), retired=False)
        self._enter(row, entry, known, record)
        if tags or track.vector or self.tags.index.tracks or len(self.vectors):
            self.tags.put(row, tags)
            self.vectors.put(row, track.vector)
            self.components.version += 1
        self._sighted.pop(track.track, None)
        return row

    def retire(self, name: str) -> int:
        """The track is offered no more, even if events go on naming it, until it is put again.

        Its vector goes at once, as it will from the tracks topic, and so has no say in which length is used.
        """
        row = self.track_rows.number(key_of(name))
        known = self._record(row)
        self._write(row, known, replace(known, retired=True, offered=False))
        self.vectors.put(row, None)
        self.components.version += 1
        return row

    def sight(self, event: Event) -> int:
        """The row of an event's track, which joins the catalogue if it is new."""
        known = self._sighted.get(event.track)
        if known and (known[1] or not event.artist):
            return known[0]
        row = self.adopt(Track(event.track, event.artist, event.title, event.duration_ms, event.at))
        if len(self._sighted) >= REMEMBERED:
            self._sighted.clear()
        self._sighted[event.track] = row, bool(event.artist or self.table["artist"][row])
        return row

    def adopt(self, track: Track) -> int:
        """Takes from a second-hand description only what the entry lacks. Its date counts as a sighting."""
        row = self.track_rows.number(key_of(track.track))
        known, entry = self._record(row), self.entries[row]
        seen = known.released if known.released or known.dated or not track.released else milliseconds(track.released)
        if entry is None:
            entry = Entry(track.track, track.artist, track.title, track.duration_ms, track.class_, track.category)
        elif seen != known.released or (track.artist and not entry.artist) or (track.title and not entry.title):
            entry.artist, entry.title = entry.artist or track.artist, entry.title or track.title
        else:
            return row
        priority = known.priority if known.named else track.priority
        self._enter(row, entry, known, replace(known, released=seen, priority=priority))
        return row

    def describe(self, name: str, content: bool = True) -> Track:
        """What has been stated of a track; without `content`, less its tags and vector."""
        row = self.rows.get(name)
        return Track(name) if row is None else self._track(row, content=content)

    def details(self, rows: Iterable[int]) -> list[Track]:
        """The named ones among these tracks, for another process to `adopt`."""
        return [track for row in rows if (track := self._track(int(row), sighting=True)).track]

    def unmodelled(self, rows: list[int]) -> list[Track]:
        """The `details` of those that no model has carried."""
        new = sorted(set(filterfalse(self.table["modelled"].item, rows)))
        return self.details(new) if new else []

    def search(self, text: str, count: int = 10) -> tuple[list[str], list[Track]]:
        """The artists, and the offered tracks, that have each of the words in their names, whatever the case and
        accents. Whole names come first, then whole words, then the most played."""
        return self.text.find(text, count, self.table, self.statistics.totals, self._track)

    def launches(self, at: int | None = None) -> np.ndarray:
        """Rows of the newest dated releases and of the priority tracks, less those to be released after `at`."""
        with self.lock:
            return self.releases.launches(self.track_rows.table, at)

    def duration_ms(self, row: int) -> int:
        """0 if unknown."""
        return (entry.duration_ms or 0) if (entry := self.entries[row]) else 0

    def content(self) -> Content:
        """Good until the next change."""
        tags, vectors = self.tags.index, self.vectors.used
        present = bool(tags.tracks or len(vectors))
        return Content(present, tags.tracks, tags.view, self.tags.bitmaps, vectors.cells.view, vectors.sketches)

    def _track(self, row: int, content: bool = False, sighting: bool = False) -> Track:
        entry, known = self.entries[row] or Entry(""), self._record(row)
        track = Track(entry.track, entry.artist, entry.title, entry.duration_ms, None, entry.class_, entry.category)
        track.priority = bool(known.priority)
        if known.dated or (sighting and known.released):
            track.released = _EPOCH + timedelta(milliseconds=min(max(known.released, _EARLIEST), _LATEST))
        if content:
            track.tags = self.tags.of(row) or None if entry.tags is None else entry.tags
            track.vector = self.vectors.of(row)
        return track

    def _record(self, row: int) -> TrackRecord:
        return TrackRecord(*self.table.item(row))

    def _enter(self, row: int, entry: Entry, old: TrackRecord, new: TrackRecord) -> None:
        """Completes the new record from the entry, and writes both."""
        new.artist, new.class_, new.category = (
            label_key(entry.artist),
            label_key(entry.class_),
            label_key(entry.category),
        )
        new.named, new.title = True, label_key(entry.title) % 2**31
        new.offered = not (new.retired or new.key in self.blocked_tracks or new.artist in self.blocked_artists)
        if new.artist != old.artist:
            new.artist_row = self.artist_row(new.artist)
        self.entries[row] = entry
        if self._indexed:
            self.text.put(row, entry.artist, entry.title)
            if new.artist != old.artist:
                self.by_artist.put(row, [new.artist_row] if new.artist else [])
        self._write(row, old, new)

    def _write(self, row: int, old: TrackRecord, new: TrackRecord) -> None:
        self.table[row] = astuple(new)
        self.releases.change(row, old, new)
