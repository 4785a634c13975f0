"""Works out which column of a table is which."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ...schemas.errors import SkipwiseError

# In order of preference. Case, spaces and punctuation do not count.
NAMES = {
    "listener": "listener listener_id user_id user user_name uid",
    "at": "at uts started_at start_time played_at listened_at timestamp ts date_time utc_time time date",
    "ended_at": "ended_at end_time",
    "track": "track_id track_mbid recording_mbid musicbrainz_track_id traid spotify_track_uri track_uri "
    "song_id item_id track item",
    "artist": "artist artist_name artname master_metadata_album_artist_name",
    "title": "title track_name track_title song_name song traname master_metadata_track_name",
    "type": "type event_type",
    "skipped": "skipped skip is_skipped",
    "played_ms": "played_ms ms_played",
    "played_s": "played_s played_seconds seconds_played",
    "duration_ms": "duration_ms length_ms",
    "duration_s": "duration_s duration_seconds length_s length_seconds seconds",
    "id": "event_id id",
    "recommendation": "recommendation",
    "chosen": "chosen",
}
# Columns that one service has. They need no flag.
_SERVICES = {
    "date": "date",
    "reason_start": "reason_start",
    "reason_end": "reason_end",
    "episode": "spotify_episode_uri episode_name podcast_name",
    "audiobook": "audiobook_uri audiobook_title",
    "now_playing": "now_playing",
}

_LASTFM_1K = ["listener", "at", "", "artist", "track", "title"]
_LASTFM_FOUR = ["artist", "", "title", "minute"]
_LASTFM_EIGHT = ["at", "", "artist", "", "", "", "title", "track"]
_ROCKBOX = ["artist", "", "title", "", "duration_s", "rating", "at", "track"]
_TIME = re.compile(r"\d.*[ T]\d\d?:\d\d.{0,20}$")
_MINUTE = re.compile(r"\d.*[ T]\d\d?:\d\d(:00)?( ?[AP]M)?$")
_MBID = re.compile(r"([0-9a-f-]{36})?$", re.IGNORECASE)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def parse_mapping(flag: str) -> dict[str, str]:
    """Reads --columns. A field with no column is ignored, even if a column has its name."""
    mapping = {}
    for pair in filter(None, flag.split(",")):
        field, equals, column = (part.strip() for part in pair.partition("="))
        if field not in NAMES or not equals:
            raise SkipwiseError(f"--columns: {pair!r} is not FIELD=COLUMN; the fields are {', '.join(NAMES)}")
        mapping[field] = column
    return mapping


def match(names: Iterable[str], known: dict[str, str], mapping: dict[str, str]) -> dict[str, str]:
    """The column of each field that has one."""
    names = list(names)
    free = {plain(name): name for name in reversed(names)}
    found = {field: c if c in names else free[plain(c)] for field, c in mapping.items() if c and plain(c) in free}
    for field, spellings in known.items():
        options = (free.get(plain(spelling)) for spelling in spellings.split())
        if field not in mapping and (column := next((c for c in options if c and c not in found.values()), None)):
            found[field] = column
    return found


def event_fields(names: Iterable[str], mapping: dict[str, str]) -> dict[str, str]:
    """The column of each field of an event."""
    names = list(names)
    found = match(names, NAMES | _SERVICES, mapping)
    # Beside an artist and with no other title, "track" is the title, as Last.fm has it; but not in our events.
    track = next((name for name in names if plain(name) == "track" and name not in mapping.values()), None)
    beside = found.get("track") != track or ("artist" in found and not {"listener", "type", "at"} <= set(names))
    if track and beside and "title" not in found | mapping:
        found["title"] = track
        if found.get("track") == track:
            del found["track"]
    if "reason_end" in found and "at" not in mapping and plain(found.get("at", "")) == "ts":
        found["ended_at"] = found.pop("at")  # Spotify's
    if mapping.get("ended_at") and "at" not in mapping:
        found.pop("at", None)
    # In other tables a bare "id" is as likely the track's, or a row number that the next export uses again.
    if "id" not in mapping and plain(found.get("id", "")) == "id" and not {"type", "listener"} <= found.keys():
        del found["id"]
    return found


@dataclass(frozen=True)
class Shape:
    """Where the fields are in a row of delimited text."""

    places: dict[str, int]
    width: int
    least: int  # cells that a row needs
    header: list[str] | None = None


class Kind(ABC):
    """A kind of table, known by its columns."""

    needs: str
    lists: frozenset[str] = frozenset()  # the fields whose cells may be lists

    @abstractmethod
    def fields(self, names: list[str]) -> dict[str, str] | None:
        """The column of each field, or None if these are not the columns of such a table."""

    def shape(self, cells: list[str]) -> Shape | None:
        """The shape of the table that starts with this row, if one does."""
        if not (found := self.fields(cells)):
            return None
        places = {field: cells.index(column) for field, column in found.items()}
        return Shape(places, len(cells), 1 + max(places.values()), cells)

    def complaint(self, names: list[str]) -> str:
        return f"{self.needs}; found {_listed(names)}"


class History(Kind):
    """A listening history. `mapping` is --columns."""

    def __init__(self, mapping: dict[str, str]) -> None:
        self.mapping = mapping

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = event_fields(names, self.mapping)
        return None if self._lacking(found) else found

    def shape(self, cells: list[str]) -> Shape | None:
        if cells[:1] == ["#ARTIST"] and "#RATING" in cells:
            return _headerless(_ROCKBOX, least=7)
        if shape := super().shape(cells):
            return shape
        if any(self.mapping.values()):
            numbered = super().shape([str(number + 1) for number in range(len(cells))])
            return numbered and replace(numbered, header=None)
        while cells and not cells[-1]:
            cells = cells[:-1]
        if len(cells) in (7, 8) and cells[5].upper() in ("L", "S") and cells[6][:1].isdigit():
            return _headerless(_ROCKBOX, least=7)
        if len(cells) in (5, 6) and _TIME.search(cells[1]) and _MBID.match(cells[2]):
            return _headerless(_LASTFM_1K, least=6)
        if len(cells) in (7, 8) and cells[0].isdigit() and _TIME.search(cells[1]) and _MBID.match(cells[3]):
            return _headerless(_LASTFM_EIGHT, least=7)
        if len(cells) == 4 and _MINUTE.search(cells[3]):
            return _headerless(_LASTFM_FOUR, least=3)
        return None

    def complaint(self, names: list[str]) -> str:
        lacking = self._lacking(event_fields(names, self.mapping))
        return f"{lacking} among {_listed(names)}; name the columns, as in --columns listener=A,track=B,at=C"

    def _lacking(self, found: dict[str, str]) -> str | None:
        if missing := [column for field, column in self.mapping.items() if column and field not in found]:
            return f"no column {missing[0]!r}"
        if not found.keys() & {"at", "ended_at", "minute"}:
            return "no column for the time"
        if not found.keys() & {"track", "title", "episode", "audiobook"}:
            return "no column for the track"
        if "ended_at" in found and not found.keys() & {"at", "played_ms", "played_s", "duration_ms", "duration_s"}:
            return "end times, but no column for the start, played_ms or duration_ms,"
        return None


def _headerless(fields: list[str], least: int) -> Shape:
    return Shape({field: place for place, field in enumerate(fields) if field}, len(fields), least)


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:24]) for name in names[:8]) + (", ..." if len(names) > 8 else "") or "nothing"
