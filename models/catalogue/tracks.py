"""The tracks that one process knows of, numbered in the order in which it met them."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import filterfalse

import numpy as np
from msgspec.structs import replace

from ...schemas.amending import amended_track
from ...schemas.parsing import check_vector
from ...schemas.settings import Rules
from ...schemas.wire import Event, Track
from ..rows import key_of
from .albums import DISC, Albums
from .components import Components
from .counting import Statistics
from .entries import REMEMBERED, Entries, Entry, Names, RowsByName
from .likeness import Likeness
from .naming import credits_of, oddities_of, song_of, split_credit
from .postings import InvertedIndex
from .releases import Releases
from .search import Allows, TextSearch
from .similarity import Content
from .songs import ODDITIES
from .table import TrackRecord, TrackTable, label_key
from .tags import Tags, indexed
from .vectors import Vectors

_EPOCH = datetime.fromtimestamp(0, UTC)
_DETAILS_KEPT = 20_000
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
        self.by_artist = InvertedIndex()  # a track's terms are its artists' rows, or artist 0 if it has none
        self.albums = Albums()
        self._artist_row = lru_cache(4096)(self.artist_rows.number)
        self.tags = Tags()
        self.vectors = Vectors()
        self.components = Components()
        self.likeness = Likeness()
        self.credits_changed = 0  # how often an artist has got their first track or, where there is content, any
        self.text = TextSearch()
        self.releases = Releases()
        self.blocked_tracks = {key_of(track) for track in rules.blocked_tracks}
        self.blocked_artists = {label_key(artist) for artist in rules.blocked_artists} - {0}
        self.oddity_counts = np.zeros(1 << ODDITIES, np.int64)  # offered tracks, by their `oddities`
        self._details: dict[int, Track] = {}
        self.songs_found = self.songs_changed = 0  # how often a track has got its first `song`, and another
        # Recent tracks' rows, and whether their events have given an artist, an album and a length.
        self._sighted: dict[str, tuple[int, bool, bool, bool]] = {}

    def put(self, track: Track) -> int:
        """Adds or replaces an entry, as the tracks topic does. A BadRecord for its vector leaves all as it was."""
        check_vector(track.vector or ())
        row = self.track_rows.number(key_of(track.track))
        known = self.record(row)
        released = milliseconds(track.released) if track.released else 0 if known.dated else known.released
        tags = indexed(track.tags) if track.tags else []
        spelt = None if track.tags == (tags or None) else track.tags
        record = replace(known, released=released, priority=track.priority, dated=bool(track.released), retired=False)
        record.timed_later = False
        self._enter(row, track, known, record, tags, spelt)
        if tags or track.vector or self.tags.index.tracks or len(self.vectors):
            self.tags.put(row, tags)
            self.vectors.put(row, track.vector)
            self.components.version += 1
        self._sighted.pop(track.track, None)
        return row

    def amend(self, track: Track, stated: frozenset[str]) -> None:
        """Changes only what a file states of a track. One that is retired stays so."""
        row = self.track_rows.find(key_of(track.track))
        if row < 0:
            self.put(track)
        elif not self.record(row).retired:
            self.put(amended_track(self.describe(track.track), track, stated))

    def retire(self, name: str) -> int:
        """The track is offered no more, even if events go on naming it, until it is put again.

        Its vector goes at once, as it will from the tracks topic, and so has no say in which length is used.
        """
        row = self.track_rows.number(key_of(name))
        known = self.record(row)
        self._write(row, known, replace(known, retired=True, offered=False))
        self.vectors.put(row, None)
        self.components.version += 1
        return row

    def sight(self, event: Event) -> int:
        """The row of an event's track, which joins the catalogue if it is new."""
        if known := self._sighted.get(event.track):
            row, artist, album, length = known
            if (artist or not event.artist) and (album or not event.album) and (length or not event.duration_ms):
                return row
        track = Track(event.track, event.artist, event.title, event.duration_ms, event.at, artists=event.artists)
        track.album, track.disc_number, track.track_number = event.album, event.disc_number, event.track_number
        row = self.adopt(track)
        if len(self._sighted) >= REMEMBERED:
            self._sighted.clear()
        _, artist, album, length = known or (row, False, False, False)
        self._sighted[event.track] = (
            row,
            artist or bool(event.artist),
            album or bool(event.album),
            length or bool(event.duration_ms),
        )
        return row

    def adopt(self, track: Track) -> int:
        """Takes from a second-hand description only what the entry lacks. Its date counts as a sighting."""
        row = self.track_rows.number(key_of(track.track))
        known = self.record(row)
        entry = self.entries[row] if known.named else None
        seen = known.released if known.released or known.dated or not track.released else milliseconds(track.released)
        if entry is None:
            self._enter(row, track, known, replace(known, released=seen, priority=track.priority), [], None)
            return row
        lacking: dict[str, object] = {}
        if not entry.artist and (track.artist or track.artists):
            lacking |= {"artist": track.artist, "artists": track.artists}
        if not entry.title and track.title:
            lacking["title"] = track.title
        if not known.duration_ms and track.duration_ms:
            lacking["duration_ms"] = track.duration_ms
        if not known.album and track.album:
            lacking |= {"album": track.album, "album_artist": entry.album_artist or track.album_artist}
            if not known.position:
                lacking |= {"disc_number": track.disc_number, "track_number": track.track_number}
        if lacking or seen != known.released:
            record = replace(known, released=seen, timed_later=known.timed_later or "duration_ms" in lacking)
            self._enter(row, replace(self._track(row), **lacking), known, record, self.tags.of(row), entry.tags)
        return row

    def find_artist(self, name: str) -> int:
        """An artist's row, or 0 if no track credits them. "A feat. B" stands for A."""
        rows = (self.artist_rows.find(label_key(each)) for each in (name, *split_credit(name)[:1]))
        return next((row for row in rows if len(self.by_artist.members_of(row))), 0)

    def artist_name(self, row: int) -> str:
        """As one of their tracks spells it."""
        track = self._track(int(self.by_artist.members_of(row)[0]))
        return credits_of(track)[self.artist_rows.keys.item(row)]

    def describe(self, name: str, content: bool = True) -> Track:
        """What has been stated of a track; without `content`, less its tags and vector."""
        row = self.rows.get(name)
        return Track(name) if row is None else self._track(row, content=content)

    def details(self, rows: Iterable[int]) -> list[Track]:
        """The named ones among these tracks, for another process to `adopt`."""
        return [track for row in rows if (track := self._track(int(row), sighting=True)).track]

    def unmodelled(self, rows: list[int]) -> list[Track]:
        """The `details` of those that no model has carried. They are shared, and must not be changed."""
        tracks = []
        for row in sorted(set(filterfalse(self.table["modelled"].item, rows))):
            if (track := self._details.get(row)) is None:
                if len(self._details) >= _DETAILS_KEPT:
                    self._details.clear()
                track = self._details[row] = self._track(row, sighting=True)
            if track.track:
                tracks.append(track)
        return tracks

    def search(self, text: str, count: int = 10, allows: Allows | None = None) -> tuple[list[str], list[Track]]:
        """The artists, and the offered tracks, that have each of the words in their names, whatever the case and
        accents. Whole names come first, then whole words, then the most played."""
        return self.text.find(text, count, self.table, self.statistics.totals, self._track, allows)

    def launches(self, at: int | None = None) -> np.ndarray:
        """Rows of the newest dated releases and of the priority tracks, less those to be released after `at`."""
        with self.lock:
            return self.releases.launches(self.track_rows.table, at)

    def duration_ms(self, row: int) -> int:
        """As it was put or first sighted, or 0. The catalogue may run ahead of the events, and a length that a later
        one gave would tell that the track is going to be finished."""
        known = self.record(row)
        return 0 if known.timed_later else known.duration_ms

    def content(self) -> Content:
        """Good until the next change."""
        tags, vectors = self.tags.index, self.vectors.used
        present = bool(tags.tracks or len(vectors))
        return Content(present, tags.tracks, tags.view, self.tags.bitmaps, vectors.cells.view, vectors.sketches)

    def _track(self, row: int, content: bool = False, sighting: bool = False) -> Track:
        entry, known = self.entries[row] or Entry(""), self.record(row)
        track = entry.as_track()
        track.priority, track.duration_ms = bool(known.priority), known.duration_ms or None
        track.disc_number, track.track_number = known.position // DISC or None, known.position % DISC or None
        if known.album and not track.album:
            track.album = self.albums.name(known.album)
        if known.dated or (sighting and known.released):
            track.released = _EPOCH + timedelta(milliseconds=min(max(known.released, _EARLIEST), _LATEST))
        if content:
            track.tags = self.tags.of(row) or None if entry.tags is None else entry.tags
            track.vector = self.vectors.of(row)
        return track

    def _enter(
        self, row: int, track: Track, old: TrackRecord, new: TrackRecord, tags: list[str], spelt: list[str] | None
    ) -> None:
        """Completes the new record from the track, and writes it and the entry. `tags` are `indexed`."""
        if track.artists and not track.artist:
            track = replace(track, artist=", ".join(track.artists)[:1024])
        keys = list(credits_of(track))
        main, artists = keys[0] if keys else 0, list(map(self._artist_row, keys)) or [0]
        new.artist, new.class_, new.category = (
            label_key(track.artist),
            label_key(track.class_),
            label_key(track.category),
        )
        new.named, new.artist_row, new.credits, new.duration_ms = True, artists[0], len(keys), track.duration_ms or 0
        (new.song, new.version), new.oddities = song_of(track, main), oddities_of(track, tags)
        new.album = self.albums.number(track.album, label_key(track.album_artist) or main) if track.album else 0
        new.position = (track.disc_number or 0) * DISC + (track.track_number or 0)
        blocked = new.key in self.blocked_tracks or not self.blocked_artists.isdisjoint((new.artist, *keys))
        new.offered = not (new.retired or blocked)
        self.entries[row] = Entry.of(track, self.albums.name(new.album) if new.album else None, spelt)
        self._write(row, old, new)
        if self._indexed:
            self.text.put(row, track.artist, track.title)
            if self.tags.index.tracks or self.vectors.spaces or not len(self.by_artist.members_of(artists[0])):
                self.credits_changed += artists != self.by_artist.terms_of(row)
            self.by_artist.put(row, artists)
            if (old.album, old.position) != (new.album, new.position):
                if old.album:
                    self.albums.unlink(row, old.album)
                self.albums.link(self.table, row, row + 1)

    def _write(self, row: int, old: TrackRecord, new: TrackRecord) -> None:
        self.store(row, new)
        self._details.pop(row, None)
        self.releases.change(row, old, new)
        if old.offered:
            self.oddity_counts[old.oddities] -= 1
        if new.offered:
            self.oddity_counts[new.oddities] += 1
        self.songs_found += new.named > old.named
        self.songs_changed += bool(old.named) and new.song != old.song
