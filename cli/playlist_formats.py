"""A playlist as a player or a spreadsheet takes it. Whatever a name holds, it stays text."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from ..schemas.wire import Pick, Track
from .terminal import FORMULA

Playlist = list[tuple[Pick, Track]]

_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:(//|\S*$)")  # one letter is a Windows drive
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff]")  # these end a line, or XML has none


def location_of(track: Track) -> str | None:
    """What a player can open: the track's path, or else its id if that is a URI."""
    if track.path:
        return track.path
    if track.track.startswith("youtube:"):
        return f"https://music.youtube.com/watch?v={quote(track.track.removeprefix('youtube:'))}"
    is_file = re.search(r"(?i)\.(mp3|flac|ogg|opus|m4a|wav|aiff?|wma)$", track.track) and " — " not in track.track
    return track.track if is_file or _URI.match(track.track) else None


def as_csv(playlist: Playlist) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["position", "artist", "title", "album", "duration_ms", "track", "path", "reason"])
    for place, (pick, track) in enumerate(playlist, 1):
        cells = (
            place,
            track.artist,
            track.title,
            track.album,
            track.duration_ms,
            track.track,
            location_of(track),
            pick.reason,
        )
        writer.writerow(re.sub(FORMULA, r"'\g<0>", cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()


def as_m3u(playlist: Playlist) -> str:
    """A track with no location has its id there, since programs that import by name need the line."""
    lines = ["#EXTM3U"]
    for _, track in playlist:
        seconds = max(round(track.duration_ms / 1000), 1) if track.duration_ms else -1
        name = " - ".join(filter(None, (track.artist, track.title or track.track)))
        lines += [f"#EXTINF:{seconds},{_one_line(name)}", _m3u_location(location_of(track) or _one_line(track.track))]
    return "\n".join(lines) + "\n"


def as_xspf(playlist: Playlist) -> str:
    root = ElementTree.Element("playlist", version="1", xmlns="http://xspf.org/ns/0/")
    tracks = ElementTree.SubElement(root, "trackList")
    for _, track in playlist:
        element, location = ElementTree.SubElement(tracks, "track"), location_of(track)
        facts = {"location": location and _uri(location), "title": track.title or track.track, "creator": track.artist}
        facts |= {"album": track.album, "trackNum": track.track_number, "duration": track.duration_ms}
        for name, value in facts.items():
            if value:
                ElementTree.SubElement(element, name).text = _one_line(str(value))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


WRITERS: dict[str, Callable[[Playlist], str]] = {"csv": as_csv, "m3u": as_m3u, "xspf": as_xspf}


def _one_line(text: str) -> str:
    return _UNWRITABLE.sub(" ", text)


def _m3u_location(location: str) -> str:
    """Every player takes a plain path, and only some a file's URI."""
    if re.match("file://(localhost)?/", location):
        location = re.sub("^/(?=[A-Za-z]:)", "", unquote(urlsplit(location).path))
    if _UNWRITABLE.search(location):
        return _uri(location)
    return f"./{location}" if location.lstrip().startswith("#") else location


def _uri(location: str) -> str:
    if _URI.match(location):
        return quote(location, safe="%/:?#[]@!$&'()*+,;=")
    path = next((path for path in (PurePosixPath(location), PureWindowsPath(location)) if path.is_absolute()), None)
    return path.as_uri() if path else quote(location.replace("\\", "/"))
