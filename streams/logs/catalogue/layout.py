"""Which column of a catalogue is which."""

import re

from ..columns import Early, Kind, listed, match, plain
from ..formats import formats, usual_names

# The fields that --columns takes for a catalogue.
FIELDS = (
    *("track", "artist", "artists", "title", "album", "album_artist", "disc_number", "track_number", "duration_ms"),
    *("duration_s", "released", "tags", "weight", "explicit", "territories", "vector", "path", "song", "class"),
    *("category", "priority"),
)


def _as_in_logs(field: str, more: str = "") -> str:
    return f"{usual_names(field)} {formats()['table'].other_names.get(field, '')} {more}"


_NAMES = {
    "title": _as_in_logs("title"),
    "album_artist": "album_artist album_artist_name album_artist_name(s) album.artists.0.name",
    "artist": _as_in_logs("artist", "track.artists"),
    "artists": "artists artist_names",
    "track": usual_names("track") + " uri spotify_uri spotify_id id",
    "album": usual_names("album") + " track_album_name",
    "disc_number": usual_names("disc_number") + " disc disk disk_number track.disc_number",
    "track_number": usual_names("track_number") + " track_num track.track_number",
    "duration_ms": _as_in_logs("duration_ms", "milliseconds"),
    "duration_s": _as_in_logs("duration_s"),
    "duration": "duration length time total_time track_duration track_length",  # in a unit that its values show
    "released": """released release_date album_release_date track_album_release_date date_released year release_year
        year_released released_year""",
    "weight": "weight count people score",
    "explicit": "explicit is_explicit track_explicit explicit_lyrics",
    "territories": "territories available_markets markets regions available_countries countries",
    "vector": "vector embedding embed",
    "path": "path location file file_path file_name url link track_url",
    "song": "song",
    "class": "class",
    "category": "category",
    "priority": "priority",
    "not_music": "not_music",  # these two come from libraries.py
    "untagged": "untagged",
}
_TAGS = re.compile(r"(?:.*genres?|tags?|tagname|tagvalue|genrename|styles?|moods?|artisttags|tracktags)(\d*)")
_VECTOR = re.compile(r"(?:v|f|x|dim|emb|vec|[a-z]*vector|embedding|feature)(\d+)")
_OF_TRACKS = {"album", "disc_number", "track_number", "duration_ms", "duration_s", "duration", "path"}


class Catalogue(Kind):
    """A table of tracks or of artists. `mapping` is its --columns. A field's further columns are "tags 2" and so on."""

    lists = frozenset({"artist", "artists", "tags", "territories", "vector"})
    libraries = True

    def __init__(self, mapping: dict[str, str], flag: str) -> None:
        self._mapping, self.flag = mapping, flag
        self.asked = [column for column in mapping.values() if column]
        self.paths = ["artists", "track.artists", *self.asked]

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = self._columns(names)
        return None if self._lacking(found) else found

    def complaint(self, early: Early) -> str:
        names = list(early)
        advice = f"{self.flag} title=COLUMN,artist=COLUMN names others"
        return f"{self._lacking(self._columns(names))}; found {listed(names)}; {advice}"

    def _columns(self, names: list[str]) -> dict[str, str]:
        found = match([name for name in names if name.strip() != "Track #"], _NAMES, self._mapping)
        found |= match(names, {}, self._mapping)
        if "Track #" in names and "track_number" not in found | self._mapping:
            found["track_number"] = "Track #"
        if "artist" not in found | self._mapping and "album_artist" in found:
            found["artist"] = found.pop("album_artist")
        if "title" not in found and "track" not in self._mapping and plain(found.get("track", "")) == "id":
            del found["track"]  # a row number, or the artist's
        if found.keys() & {"duration_ms", "duration_s"}:
            found.pop("duration", None)
        for field, pattern in (("tags", _TAGS), ("vector", _VECTOR)):
            free = (name for name in names if name not in found.values() and field not in found | self._mapping)
            numbered = [(int(hit[1] or 0), name) for name in free if (hit := pattern.fullmatch(plain(name)))]
            found |= {
                f"{field} {place}": name for place, (_, name) in enumerate(sorted(numbered, key=lambda it: it[0]))
            }
        if not any(field.startswith("tags") for field in found):
            found.pop("weight", None)
        return found

    def _lacking(self, found: dict[str, str]) -> str | None:
        if missing := [column for field, column in self._mapping.items() if column and field not in found]:
            return f"no column {missing[0]!r}"
        if not found.keys() & {"track", "title"} and "artist" in found and found.keys() & _OF_TRACKS:
            return "its rows are tracks, but no column gives their title or id"
        if not found.keys() & {"track", "title", "artist"} or len(found) < 2:
            return "a catalogue has a header with track, title or artist, and something more about each"
        return None
