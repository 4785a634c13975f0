"""Calls a Subsonic server as one user."""

import hashlib
import logging
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from ...schemas.players import Subsonic, is_private
from ...schemas.wire import Track
from ..faults import Fault
from ..tracks import make_track
from ..transport import request

PAGE = 500
MISSING_PARAMETER, WRONG_LOGIN, NO_TOKENS, NO_SUCH_LOGIN = 10, 40, 41, 42

T = TypeVar("T")
Text = str | int | float | None

log = logging.getLogger(__name__)


class Named(Struct):
    name: str = ""


class Song(Struct, rename="camel"):
    """Some servers write a number for an id, or for a title such as 1999."""

    id: str | int
    title: Text = None
    artist: Text = None
    album: Text = None
    genre: Text = None
    path: str | None = None
    duration: Any = None
    track: Any = None
    disc_number: Any = None
    year: Any = None
    starred: Any = None
    user_rating: float | None = None
    is_video: bool = False
    artists: list[Named] | None = None  # this and the next four are OpenSubsonic's
    genres: list[Named] | None = None
    moods: list[str] | None = None
    display_album_artist: str | None = None
    explicit_status: str | None = None

    @property
    def starred_at(self) -> float | None:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(str(self.starred))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year >= 2000 else None
        return None

    def as_track(self) -> Track:
        # What Navidrome and Supysonic put for a missing tag would make one artist of all such tracks.
        artist, album = (
            "" if (text := str(value or "")).lower() in ("[unknown artist]", "[unknown album]", "[unknown]") else text
            for value in (self.artist, self.album)
        )
        genres = [genre.name for genre in self.genres or ()] or [str(self.genre or "")]
        return make_track(
            str(self.id),
            title=str(self.title or PurePosixPath(self.path or "").stem),
            credit=artist,
            artists=[each.name for each in self.artists or () if artist],
            seconds=self.duration,
            album=album,
            album_artist=self.display_album_artist or "",
            disc=self.disc_number,
            number=self.track,
            date=self.year,
            genres=[*genres, *(self.moods or ()), *(["explicit"] if self.explicit_status == "explicit" else ())],
        )


class Server:
    def __init__(self, settings: Subsonic, cleartext: bool) -> None:
        self.url, self.user = settings.server, settings.user
        self._password = settings.subsonic_password.encode(errors="surrogateescape")
        self._may_send_password = cleartext or is_private(self.url)
        self._sends_password: bool | None = None  # unknown until a call has gone well
        self._said: set[str] = set()

    def call(self, name: str, /, **parameters: Any) -> dict[str, Any]:
        """A salted hash of the password is tried first. Parameters go in the body, which servers do not log."""
        try:
            reply = self._post(name, parameters, bool(self._sends_password))
        except Fault as fault:
            if self._sends_password is not None or fault.code not in (MISSING_PARAMETER, NO_TOKENS, NO_SUCH_LOGIN):
                raise
            if not self._may_send_password:
                advice = "use https:// in --server or, on a network that you trust, --cleartext"
                raise Fault(f"{self.url} needs the password itself: {advice}", denied=True) from None
            reply, self._sends_password = self._post(name, parameters, True), True
        self._sends_password = bool(self._sends_password)
        return reply

    def listed(self, name: str, outer: str, inner: str, kind: type[T], **parameters: Any) -> list[T]:
        return self._usable(name, self._items(name, outer, inner, parameters), kind)

    def songs(self) -> list[Song]:
        """All of them. A page may be shorter than was asked for, so only an empty one ends the list."""
        found: dict[str, Song] = {}
        offset, query = 0, {"query": "", "artistCount": 0, "albumCount": 0, "songCount": PAGE}
        while page := self._items("search3", "searchResult3", "song", query | {"songOffset": offset}):
            songs = {str(song.id): song for song in self._usable("search3", page, Song) if str(song.id)}
            if offset and songs.keys() <= found.keys() and (songs or len(page) >= PAGE):
                break  # the server pays no heed to the offset
            found |= songs
            offset += len(page)
        return [song for song in found.values() if not song.is_video]

    def _items(self, name: str, outer: str, inner: str, parameters: dict[str, Any]) -> list[Any]:
        holder = self.call(name, **parameters).get(outer) or {}
        items = holder.get(inner) or [] if isinstance(holder, dict) else None
        if not isinstance(items, list | dict):
            raise Fault(f"the reply of {self.url} to {name} has no list")
        return items if isinstance(items, list) else [items]

    def _usable(self, name: str, items: Iterable[Any], kind: type[T]) -> list[T]:
        usable = []
        for item in items:
            try:
                usable.append(msgspec.convert(item, kind, strict=False))
            except msgspec.ValidationError as error:
                if (line := f"an entry of {name} is left out: {error}") not in self._said:
                    self._said.add(line)
                    log.warning("%s, in %.100r", line, item)
        return usable

    def _post(self, name: str, parameters: dict[str, Any], with_password: bool) -> dict[str, Any]:
        salt = secrets.token_hex(8)
        hashed = {"t": hashlib.md5(self._password + salt.encode(), usedforsecurity=False).hexdigest(), "s": salt}
        login = {"u": self.user, **({"p": f"enc:{self._password.hex()}"} if with_password else hashed)}
        body = urlencode(login | {"v": "1.13.0", "c": "Skipwise", "f": "json"} | parameters, doseq=True).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        status, text = request(self.url, "POST", f"/rest/{name}.view", body, headers)
        try:
            reply = msgspec.json.decode(text.decode(errors="replace"))["subsonic-response"]
            if reply["status"] == "ok":
                return reply
            code, message = int(reply["error"]["code"]), str(reply["error"].get("message", ""))
        except (msgspec.DecodeError, RecursionError, LookupError, TypeError, ValueError):
            raise Fault(f"the reply of {self.url} is not Subsonic's JSON (status {status})", status) from None
        if code == WRONG_LOGIN:
            raise Fault(f"{self.url} refuses the login: check --user and SKIPWISE_SUBSONIC_PASSWORD", code, True)
        raise Fault(f"{self.url} answers {name} with error {code}: {message:.200}", code)
