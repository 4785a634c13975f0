"""Joins a catalogue's entries to a log's tracks, as the records of the tracks topic."""

from collections import defaultdict
from typing import Any

import msgspec
import polars as pl

from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_track
from ...schemas.wire import Track
from .catalogue import Entry, Key, folded
from .files import LogError
from .identity import track_names

MAX_TAGS = 256

Facts = dict[str, Any]  # fields of a Track


def catalogue_tracks(events: pl.LazyFrame, entries: dict[Key, Entry], notes: list[str]) -> list[Track]:
    """A record for each track that the catalogue describes, played or not, completed with what the log knows."""
    _check_vectors(entries)
    known = pl.col("artist", "title", "duration_ms").drop_nulls().first()
    played = events.group_by("track").agg(known).collect(engine="streaming")
    facts = {row.pop("track"): row for row in played.cast({pl.Categorical: pl.String}).sort("track").to_dicts()}
    own = _own_entries(facts, entries)
    for track, found in own.items():
        for entry in found:
            facts[track] = facts.get(track, {}) | entry.facts

    tracks, cut = [], 0
    for (track, row), artist in zip(facts.items(), folded(_column(list(facts.values()), "artist")), strict=True):
        inherited = entries.get(("artist", artist))
        if found := own.get(track, []) + ([inherited] if inherited else []):
            tags = list(
                dict.fromkeys(tag for e in found for tag in sorted(e.tags, key=e.tags.__getitem__, reverse=True))
            )
            cut += len(tags) > MAX_TAGS
            row = (inherited.facts if inherited else {}) | {
                name: fact for name, fact in row.items() if fact is not None
            }
            tracks.append(_checked(Track(track, **row, tags=tags[:MAX_TAGS] or None), found[0].place))
    more = len(facts) - played.height
    notes.append(
        f"The catalogue describes {len(tracks) - more:,} of the log's {played.height:,} tracks, and {more:,} more."
        + (f" {cut:,} keep only their first {MAX_TAGS} tags." if cut else "")
    )
    return tracks


def _own_entries(played: dict[str, Facts], entries: dict[Key, Entry]) -> dict[str, list[Entry]]:
    """Each track's entries, found by its id or by its artist and title. The others are tracks not yet played."""
    own, unplayed = defaultdict(list), {key: entry for key, entry in entries.items() if key[0] != "artist"}
    for (track, row), name in zip(played.items(), folded(_names(list(played.values()))), strict=True):
        keys = [("name", name), ("track", track)]
        # Beside an artist and with no title, a column named `track` may hold titles.
        titled = entries.get(("track", row["title"]))
        if titled and "title" not in titled.facts and titled.facts.get("artist", "") == row["artist"]:
            keys.insert(0, ("track", row["title"]))
        for key in filter(entries.__contains__, keys):
            own[track].append(entries[key])
            unplayed.pop(key, None)
    for ((by, value), entry), name in zip(unplayed.items(), _names([e.facts for e in unplayed.values()]), strict=True):
        own[value if by == "track" else name].append(entry)
    return own


def _names(rows: list[Facts]) -> pl.Series:
    return track_names(_column(rows, "artist"), _column(rows, "title"))


def _column(rows: list[Facts], name: str) -> pl.Series:
    return pl.Series([row.get(name) for row in rows], dtype=pl.String)


def _check_vectors(entries: dict[Key, Entry]) -> None:
    first = 0
    for entry in entries.values():
        if length := len(entry.facts.get("vector", ())):
            first = first or length
            if length != first:
                raise LogError(entry.place, f"the vector has {length} numbers and earlier ones {first}; use one length")


def _checked(track: Track, place: str) -> Track:
    """Holds a record to the limits of the tracks topic."""
    try:
        parse_track(track.track.encode(), msgspec.json.encode(track))
    except BadRecord as error:
        raise LogError(place, f"{error}; correct or remove it") from None
    return track
