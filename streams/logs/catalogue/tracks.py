"""Makes the records of the tracks topic from a catalogue's entries and what is known of tracks from elsewhere."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from ....schemas.amending import EXPLICIT, MAX_TAGS, Stated, fitted_tags
from ....schemas.wire import Track
from ..pieces import free_name
from ..summary import Summary
from .entries import Entries, Entry, Facts, folded, main_names

OF_EVENTS = ("artist", "title", "duration_ms", "artists", "album", "disc_number", "track_number")
_NAMES = {"artist": pl.String, "title": pl.String, "artists": pl.List(pl.String)}


@dataclass
class Tracks:
    """`stated` has, for each record, the fields that the file gave. The others are what the log knew."""

    summary: Summary
    records: list[Track] = field(default_factory=list)
    stated: Stated = field(default_factory=dict)
    known: int = 0  # how many of them were known from elsewhere

    def lines(self) -> list[str]:
        """The account of the file's rows, safe to print on a terminal."""
        counts = {"track": len(self.records), "row": self.summary.rows}
        tracks, rows = (f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return self.summary.lines(f"Read {tracks} from {rows}.", "tracks")


def played_tracks(events: pl.LazyFrame) -> dict[str, Facts]:
    """What a log says of each track."""
    first = pl.col(name for name in OF_EVENTS if name in events.collect_schema()).drop_nulls().first()
    played = events.group_by("track").agg(first).collect(engine="streaming")
    rows = played.cast({pl.Categorical: pl.String}).sort("track").iter_rows(named=True)
    return {row.pop("track"): {name: fact for name, fact in row.items() if fact is not None} for row in rows}


def catalogue_tracks(entries: Entries, known: dict[str, Facts]) -> Tracks:
    """A record for each track that the catalogue describes, be it among the `known` ones or not."""
    own, tracks = _own_entries(entries, known), Tracks(entries.summary)
    stated: dict[str, Facts] = {track: {} for track in (*known, *own)}
    for track, found in own.items():
        for entry in found:
            stated[track] |= entry.facts
            if entry.track not in (None, track) and ":" in (entry.track or ""):  # a URI, which a player can open
                stated[track].setdefault("path", entry.track)
    rows = [known.get(track, {}) | facts for track, facts in stated.items()]
    cut, used = 0, set[Entry]()
    for (track, facts), row, artists in zip(stated.items(), rows, _artists(rows, bool(entries.artists)), strict=True):
        inherited = next(filter(None, map(entries.artists.get, artists)), None)
        if not (found := own.get(track, []) + ([inherited] if inherited else [])):
            continue
        if inherited:
            used.add(inherited)
            facts = {name: fact for name, fact in inherited.facts.items() if name != "artist"} | facts
        tags = list(dict.fromkeys(tag for e in found for tag in sorted(e.tags, key=e.tags.__getitem__, reverse=True)))
        explicit = next((entry.explicit for entry in found if entry.explicit is not None), None)
        tags += [EXPLICIT] * (bool(explicit) and EXPLICIT not in tags)
        cut += len(tags) > MAX_TAGS
        tracks.records.append(Track(track, **row | facts, tags=fitted_tags(tags) or None))
        tracks.stated[track] = _shared((*facts, *[EXPLICIT] * (explicit is not None)))
        tracks.known += track in known
    if cut:
        tracks.summary.note(f"{cut:,} tracks keep only their first {MAX_TAGS} tags.")
    if len(used) < len(entries.artists):
        tracks.summary.note(f"Artists in it that have no track: {len(entries.artists) - len(used):,}.")
    return tracks


def _own_entries(entries: Entries, known: dict[str, Facts]) -> dict[str, list[Entry]]:
    """Each track's entries: by its id, or by its name and album. The other entries are new tracks."""
    own, taken, names = defaultdict[str, list[Entry]](list), set[Entry](), main_names(_frame(list(known.values())))
    for (track, facts), name, key in zip(known.items(), names, folded(names), strict=True):
        # An entry with an id of its own is this track only if this one has none.
        title = (name or "").lower().partition(" — ")[2]
        nameless = bool(title) and f" — {title}" in track.lower()
        namesakes = [
            each for each in entries.by_name.get(key, ()) if not each.track or (nameless and each.track not in known)
        ]
        album = facts.get("album", "").lower()
        named = max(
            namesakes, key=lambda each: (each.facts.get("album", "").lower() == album, each not in taken), default=None
        )
        for entry in dict.fromkeys((named, entries.by_id_or_title.get(track), entries.by_id.get(track))):
            if entry:
                own[track].append(entry)
                taken.add(entry)
    ids = {*known, *entries.by_id}
    for entry in entries.tracks:
        if entry not in taken:
            ids.add(track := entry.track or free_name(entry.name or "", entry.facts.get("album"), ids))
            own[track].append(entry)
    return own


def _frame(rows: list[Facts]) -> pl.DataFrame:
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in _NAMES}, _NAMES)


def _artists(rows: list[Facts], wanted: bool) -> list[tuple[str, ...]]:
    """For each track, the names under which a row about an artist may hold for it: as shown, and the main one's."""
    if not wanted:
        return [()] * len(rows)
    names = _frame(rows)
    main = names["artists"].list.first().fill_null(names["artist"].str.replace(r"(?i)\s*(;|\s\(?(feat|ft)\.).*", ""))
    return list(zip(folded(names["artist"]), folded(main), strict=True))


@cache
def _shared(names: tuple[str, ...]) -> frozenset[str]:
    """Millions of tracks have the same few sets."""
    return frozenset(names)
