"""Makes a valid track of whatever a player says of it."""

import hashlib
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ..schemas.amending import MAX_TAGS
from ..schemas.wire import MAX_CREDITS, MAX_NAME, MAX_PATH, MAX_TAG, MAX_TEXT, Track


def track_id(name: str) -> str:
    """The player's own name for it, unless that is too long."""
    if len(name) <= MAX_NAME:
        return name
    return f"{name[: MAX_NAME - 17]}#{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def make_track(
    name: str,
    *,
    title: str,
    artists: Sequence[str],
    seconds: object,
    credit: str = "",
    album: str = "",
    album_artist: str = "",
    disc: object = "",
    number: object = "",
    date: object = "",
    genres: Iterable[str] = (),
    path: str = "",
) -> Track:
    """What cannot be read is left out, and what is too long is cut."""
    credited = [text for text in dict.fromkeys(map(_text, artists)) if text][:MAX_CREDITS]
    tags = (tag.strip()[:MAX_TAG] for genre in genres for tag in re.split("[;,|]", genre))
    return Track(
        track_id(name),
        artist=_text(credit or "; ".join(credited)),
        artists=credited if len(credited) > 1 else None,
        title=_text(title),
        duration_ms=_milliseconds(seconds),
        album=_text(album),
        album_artist=_text(album_artist),
        disc_number=_position(disc),
        track_number=_position(number),
        released=int(year[0]) if (year := re.match(r"[12]\d{3}", str(date))) else None,
        tags=[tag for tag in dict.fromkeys(tags) if tag][: MAX_TAGS - 1],  # the library's own tag follows
        path=path if 0 < len(path) <= MAX_PATH else None,
    )


def label(track: Track) -> str:
    return " — ".join(filter(None, [track.artist, track.title])) or track.track


def _text(text: str) -> str | None:
    return text.strip()[:MAX_TEXT] or None


def _milliseconds(seconds: object) -> int | None:
    with suppress(ValueError):
        if math.isfinite(length := 1000 * float(str(seconds))) and 1 <= length < 2**31 - 1:
            return round(length)
    return None


def _position(value: object) -> int | None:
    """As in "4", or "4/12"."""
    found = re.match(r"\s*([0-9]{1,4})(?![0-9])", str(value))
    return int(found[1]) or None if found else None
