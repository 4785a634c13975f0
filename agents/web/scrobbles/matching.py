"""Finds the track that a scrobbler names. It sends an artist and a title, and never the ids of its library."""

import unicodedata
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from xxhash import xxh3_64_hexdigest

from ....models.catalogue.naming import credits_of, song_of, split_credit
from ....models.catalogue.search import plain
from ....models.catalogue.songs import FORM, PLAIN_RATIO
from ....models.catalogue.tracks import Catalogue
from ....schemas.listenbrainz import TrackMetadata
from ....schemas.wire import MAX_CREDITS, MAX_NAME, MAX_TEXT, Track

SEARCHED = 20  # tracks


def stated_track(metadata: TrackMetadata) -> Track:
    """What a listen says of its track, under the id that the same listen would get in a log."""
    info = metadata.additional_info or {}
    artist, title = _text(metadata.artist_name), _text(metadata.track_name)
    track = Track(recording_id(info.get("recording_mbid")) or _named(artist, title), artist, title)
    track.album = _text(metadata.release_name or "") or None
    track.duration_ms = milliseconds_in(info, "duration_ms", "duration") or None
    track.disc_number = _position(info.get("discnumber"))
    track.track_number = _position(info.get("tracknumber", info.get("track_number")))
    if isinstance(names := info.get("artist_names"), list):
        track.artists = [_text(name) for name in names[:MAX_CREDITS] if isinstance(name, str) and name.strip()] or None
    return track


def match(catalogue: Catalogue, stated: Track) -> str:
    """The id of the catalogue's best track for these names. If it has none, the stated id, which an event then adds."""
    own = _named(stated.artist or "", stated.title or "")
    if stated.track != own and stated.track in catalogue.rows:  # by its MBID
        return stated.track
    found = [track for track in _same_song(catalogue, stated) + _same_words(catalogue, stated) if _fits(stated, track)]

    def fitness(track: Track) -> tuple[bool, bool, bool, int]:
        apart = abs((track.duration_ms or 0) - (stated.duration_ms or 0))
        return _alike(track.title, stated.title), track.track != own, _alike(track.album, stated.album), -apart

    return max(sorted(found, key=lambda track: track.track), key=fitness, default=stated).track


def same_names(one: Track, other: Track) -> bool:
    return _alike(one.artist, other.artist) and _alike(one.title, other.title)


def recording_id(value: Any) -> str | None:
    """An MBID or an MSID in its usual spelling."""
    try:
        return str(UUID(value)) if isinstance(value, str) else None
    except ValueError:
        return None


def msid_of(track: str) -> str:
    return str(uuid5(NAMESPACE_URL, f"skipwise:{track}"))


def milliseconds_in(info: dict[str, Any], in_ms: str, in_seconds: str) -> int | None:
    for name, unit in ((in_ms, 1), (in_seconds, 1000)):
        if (value := _number(info.get(name), unit)) is not None:
            return value
    return None


def _same_song(catalogue: Catalogue, stated: Track) -> list[Track]:
    """The artist's versions of the song, whatever guests and endings their titles have."""
    found = []
    for credit in (stated, Track("", stated.artist)):
        for key, name in list(credits_of(credit).items())[:1]:
            if artist := catalogue.find_artist(name):
                rows = catalogue.by_artist.members_of(artist)
                rows = rows[(catalogue.table["song"][rows] == song_of(stated, key)[0])]
                found += catalogue.details(rows[catalogue.table["retired"][rows] == 0])
    return found


def _same_words(catalogue: Catalogue, stated: Track) -> list[Track]:
    """Those whose names differ only in accents and punctuation."""
    main = _main_artist(stated)
    _, tracks = catalogue.search(f"{main} {stated.title}", SEARCHED)
    by_them = (track for track in tracks if _alike(_main_artist(track), main) or _alike(track.artist, stated.artist))
    return [track for track in by_them if _alike(track.title, stated.title)]


def _fits(stated: Track, track: Track) -> bool:
    """Lengths that are far apart tell two pieces of one title apart, as do the albums of an "Intro" or a "Prelude"."""
    if _alike(stated.album, track.album) and _alike(stated.title, track.title):
        return True
    if stated.album and track.album and song_of(stated, 1)[1] & FORM:
        return False
    shorter, longer = sorted((stated.duration_ms or 0, track.duration_ms or 0))
    return not shorter or longer <= PLAIN_RATIO * shorter


def _main_artist(track: Track) -> str:
    return next(iter(track.artists or split_credit(track.artist or "")), "")


def _alike(one: str | None, other: str | None) -> bool:
    return bool(one and other) and plain(one or "") == plain(other or "")


def _named(artist: str, title: str) -> str:
    """As `track_names` in streams/logs/identity.py, which would make a worker import Polars."""
    name = f"{artist.replace('—', '——')} — {title}"
    return name if len(name) <= MAX_NAME else name[: MAX_NAME - 16] + xxh3_64_hexdigest(name.encode())


def _text(value: str) -> str:
    return unicodedata.normalize("NFC", value.strip())[:MAX_TEXT]


def _position(value: Any) -> int | None:
    """From a number, or from a tag such as "3/12"."""
    number = _number(value.partition("/")[0] if isinstance(value, str) else value, 1)
    return number if number and number < 2**15 else None


def _number(value: Any, unit: int) -> int | None:
    try:
        number = round(float(value) * unit)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 2**31 else None
