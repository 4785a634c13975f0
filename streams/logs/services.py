"""The nested records of Last.fm's and ListenBrainz's APIs and exports, made flat."""

from collections.abc import Iterator
from typing import Any

_DEEPEST = 6  # a list of responses, each around a page, around its list of tracks, is four


def unwrap(value: Any, listener: Any = None, depth: int = 0) -> Iterator[Any]:
    """The flat records inside a response, a page, a list of either, or a record itself."""
    if depth > _DEEPEST or not isinstance(value, dict | list):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from unwrap(item, listener, depth + 1)
    elif "track_metadata" in value:
        yield _listenbrainz(value, listener)
    elif _at(value, "date", "uts") or ("name" in value and isinstance(value.get("artist"), dict)):
        yield _lastfm(value, listener)
    elif "recenttracks" in value:
        yield from unwrap(value["recenttracks"], listener, depth + 1)
    elif value.keys() <= {"track", "@attr"} and isinstance(value.get("track"), dict | list):  # bare if the only one
        yield from unwrap(value["track"], _at(value, "@attr", "user"), depth + 1)
    elif isinstance(listens := _at(value, "payload", "listens"), list):
        yield from unwrap(listens, _at(value, "payload", "user_id"), depth + 1)
    else:
        yield value


def _lastfm(track: dict, listener: Any) -> dict:
    artist = track.get("artist")
    return {
        "at": _at(track, "date", "uts") or _at(track, "date", "#text"),
        "track": track.get("mbid"),
        "artist": artist.get("#text") or artist.get("name") if isinstance(artist, dict) else artist,
        "title": track.get("name"),
        "now_playing": _at(track, "@attr", "nowplaying"),
    } | ({"listener": listener} if listener else {})


def _listenbrainz(listen: dict, listener: Any) -> dict:
    track = listen["track_metadata"]
    submitted = _at(track, "additional_info")
    listener = listen.get("user_name") or listener
    return {
        "at": listen.get("listened_at"),
        "track": _at(submitted, "recording_mbid") or _at(track, "mbid_mapping", "recording_mbid"),
        "artist": _at(track, "artist_name"),
        "title": _at(track, "track_name"),
        "duration_ms": _at(submitted, "duration_ms"),
        "duration_s": _at(submitted, "duration"),
        "now_playing": listen.get("playing_now"),
    } | ({"listener": listener} if listener else {})


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
