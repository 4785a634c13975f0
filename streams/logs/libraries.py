"""Reads what players keep as tables of tracks: iTunes' library, an M3U playlist, and the tags of music files."""

import os
import plistlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any
from urllib.parse import unquote
from xml.parsers.expat import ExpatError

from tinytag import TinyTag, TinyTagException

from .columns import Kind, Table
from .documents import read_records, whole_text
from .files import File, LogError, NotALog, is_litter, naming_damage
from .text import line_fault

Record = dict[str, Any]

MUSIC = {".mp3", ".flac", ".ogg", ".oga", ".opus", ".m4a", ".wav", ".aiff", ".aif", ".wma", ".spx"}
_COLUMNS = ["title", "artist", "path"]  # others join as records have them
# Its Track ID changes from one export to the next, so tracks go by their names, as in Apple Music's history.
_ITUNES = {
    "Name": "title",
    "Artist": "artist",
    "Total Time": "duration_ms",
    "Location": "path",
    "Track ID": "iTunes ID",
}
_NOT_MUSIC = ("Podcast", "Movie", "TV Show", "Music Video", "Audiobook", "iTunesU")
_EXTINF = re.compile(r'(?i)#EXTINF:\s*(-?\d+(?:\.\d+)?)?(?:[^,"]|"[^"]*")*,(.*)')
_DIRECTIVES = {"#EXTALB": "album", "#EXTART": "album_artist", "#EXTGENRE": "genre"}
_NUMBERED = re.compile(r"(?:\d-)?(\d\d)(?:\s*[-.]\s*|[ _])(?=\S)")


def is_itunes(start: str) -> bool:
    return start.lstrip().startswith("<") and "<plist" in start[:1000]


def is_m3u(file: File, start: str) -> bool:
    return bool(re.match(r"(?i)\s*#EXT(M3U|INF)", start)) or file.name.lower().endswith((".m3u", ".m3u8"))


def read_itunes(file: File, text: Iterable[str], kinds: list[Kind], encoding: str) -> Table:
    _require_library(file, kinds)
    content = re.sub(rb"^\s*(<\?xml.*?\?>)?\s*", b"", whole_text(file.name, text, encoding), count=1)
    try:
        tracks = list(plistlib.loads(content, fmt=plistlib.FMT_XML)["Tracks"].values())
    except ExpatError as error:
        raise LogError(f"{file.name}, line {error.lineno}", "not XML; export the library again") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise NotALog(file.name, "not an iTunes library; in iTunes or Music, use File > Library > Export") from None
    return read_records(file.name, enumerate(map(_itunes_track, tracks), 1), _COLUMNS, "track", kinds)


def read_m3u(file: File, blocks: Iterator[tuple[int, list[str]]], kinds: list[Kind], encoding: str) -> Table:
    _require_library(file, kinds)
    lines = (numbered for first, block in blocks for numbered in enumerate(block, first))
    return read_records(file.name, _playlist(lines, Path(file.name).parent, encoding), _COLUMNS, "line", kinds)


def music_files(path: Path) -> tuple[list[Path], list[Path]]:
    """The music files at or under a path, and the others. Links to folders are not followed."""
    with naming_damage(str(path)):
        walked = (Path(folder, name) for folder, _, names in os.walk(path, onerror=_raise) for name in names)
        files = sorted(each for each in walked if not is_litter(each.relative_to(path))) if path.is_dir() else [path]
    music = [each for each in files if each.suffix.lower() in MUSIC]
    return music, [each for each in files if each.suffix.lower() not in MUSIC]


def read_music(name: str, files: list[Path], kinds: list[Kind]) -> Table:
    return read_records(name, enumerate(map(_tagged, files), 1), _COLUMNS, "file", kinds)


def _raise(error: OSError) -> None:
    raise LogError(error.filename, error.strerror or "cannot be read")


def _require_library(file: File, kinds: list[Kind]) -> None:
    if not kinds[0].libraries:
        raise NotALog(file.name, "a list of tracks, with no plays; `skipwise catalogue` and --catalogue read it")


def _itunes_track(track: Any) -> Record | str:
    if not isinstance(track, dict):
        return "not a track"
    record: Record = {_ITUNES.get(str(key), str(key)): value for key, value in track.items() if key not in _NOT_MUSIC}
    if "Release Date" in record:  # which is exact, and so goes before the year
        record["Year"] = str(record.pop("Release Date"))[:10]
    spoken = any(map(track.get, _NOT_MUSIC)) or "audiobook" in str(track.get("Kind")).lower()
    return record | {"not_music": spoken}


def _playlist(lines: Iterator[tuple[int, str]], folder: Path, encoding: str) -> Iterator[tuple[int, Record | str]]:
    """If a file is here to be read, its tags go before what the playlist says of it."""
    said, fault = Record(), None
    for number, line in lines:
        line, fault = line.strip(), fault or line_fault(line, encoding)
        directive, _, value = line.partition(":")
        if info := _EXTINF.match(line):
            said |= _artist_and_title(info[2]) | ({"duration_s": info[1]} if float(info[1] or 0) > 0 else {})
        elif directive.upper() in _DIRECTIVES:
            said[_DIRECTIVES[directive.upper()]] = value
        elif line and not line.startswith("#"):
            local = folder / line.replace("\\", "/")
            tags = _tagged(local) if not fault and local.suffix.lower() in MUSIC and os.path.isfile(local) else None
            if isinstance(tags, dict) and not tags["untagged"]:
                said = {name: value for name, value in said.items() if name not in tags} | tags
            name = PureWindowsPath(unquote(line) if "://" in line else line)
            found = {"path": tags["path"] if isinstance(tags, dict) else line}
            yield number, fault or ({} if "title" in said else _by_name(name)) | said | found
            said, fault = Record(), None


def _tagged(path: Path) -> Record | str:
    place = os.path.abspath(path)
    if line_fault(place, "utf-8"):
        return f"the name of {place!a} is not UTF-8; rename it"
    try:
        if not path.is_file():  # a broken link, or a pipe that would never end
            return f"{path} is not a file"
        tags = TinyTag.get(path)
    except (TinyTagException, OSError) as error:
        return f"{path} cannot be read ({getattr(error, 'strerror', None) or error})"
    if not (tags.duration or tags.title):
        return f"{path} holds no sound and no tags"
    lists = {name: [value, *tags.other.get(name, ())] for name in ("artist", "genre") if (value := getattr(tags, name))}
    artists = tags.other.get("artists") or lists.get("artist", [])
    day = re.match(r"[12]\d{3}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?", tags.year or "")
    record = {
        "title": tags.title,
        "artist": "; ".join(lists.get("artist", ())),
        "artists": artists if len(artists) > 1 else None,
        "album": tags.album,
        "album_artist": tags.albumartist,
        "disc_number": tags.disc,
        "track_number": tags.track,
        "duration_s": tags.duration and round(tags.duration, 3),
        "released": day and day[0],
        "genre": ";".join(lists.get("genre", ())),
        "explicit": next(iter(tags.other.get("itunesadvisory", ())), None) == "1",
    }
    stated = {name: value for name, value in record.items() if value}
    return ({} if tags.title else _by_name(path)) | stated | {"path": place, "untagged": not tags.title}


def _by_name(path: PurePath) -> Record:
    """As in "04 Harbour Mice - Low Tide.flac"."""
    if number := _NUMBERED.match(path.stem):
        return _artist_and_title(path.stem[number.end() :]) | {"track_number": number[1]}
    return _artist_and_title(path.stem)


def _artist_and_title(text: str) -> Record:
    *artist, title = re.split(r"\s[-–—]\s", text.strip(), maxsplit=1)
    return {"artist": artist[0], "title": title} if artist else {"title": title} if title else {}
