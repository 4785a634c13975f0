"""Connects to MPD, and reads its library and its stickers."""

import itertools
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any

import mpd

from ...schemas.errors import SkipwiseError
from ...schemas.players import Mpd
from ...schemas.wire import Track
from ..faults import Fault
from ..link import Rating, rating_of
from ..tracks import make_track, track_id

Client = Any  # python-mpd2 makes its methods at run time
Song = dict[str, Any]  # a tag that occurs twice is a list

PAGE = 2000  # songs; MPD drops a client whose reply is over 8 MB
TIMEOUT_SECONDS = 30
_DENIED = (mpd.FailureResponseCode.PASSWORD, mpd.FailureResponseCode.PERMISSION)


class Server:
    """MPD_HOST may be PASSWORD@HOST, as for mpc."""

    def __init__(self, settings: Mpd) -> None:
        password, host = "", settings.mpd or os.environ.get("MPD_HOST") or "127.0.0.1"
        if "@" in host and not host.startswith(("@", "/")):
            if settings.mpd:
                raise SkipwiseError("others can read a command line: put MPD's password in SKIPWISE_MPD_PASSWORD")
            password, host = host.split("@", 1)
        self._password = settings.mpd_password or password
        if "\n" in self._password:
            raise SkipwiseError("MPD's password cannot hold a line break: check SKIPWISE_MPD_PASSWORD")
        self.address, self._host, self._port = host, host, None
        if not host.startswith(("@", "/")):
            named = host.count(":") == 1 or "]:" in host
            host, _, port = host.rpartition(":") if named else (host, "", os.environ.get("MPD_PORT") or "6600")
            if not (host and port.isascii() and port.isdecimal() and 0 < int(port[:6]) < 65536):
                raise SkipwiseError("--mpd must be HOST:PORT or a socket's path, as in 127.0.0.1:6600")
            self.address, self._host, self._port = f"{host}:{port}", host.strip("[]"), int(port)

    @contextmanager
    def connected(self) -> Iterator[Client]:
        client: Client = mpd.MPDClient()
        client.timeout = TIMEOUT_SECONDS
        try:
            client.connect(self._host, self._port)
            if self._port:
                _notice_silence(client)
            if self._password:
                client.password(self._password)
            yield client
        except mpd.CommandError as error:
            denied = error.errno in _DENIED
            advice = "; check SKIPWISE_MPD_PASSWORD" if denied else ""
            raise Fault(f"MPD at {self.address} says: {error.msg or error!s:.200}{advice}", denied=denied) from None
        except (mpd.ConnectionError, OSError):
            raise Fault(f"MPD at {self.address} does not answer") from None
        except (mpd.MPDError, ValueError, LookupError, TypeError):
            raise Fault(f"the reply of {self.address} is not one of MPD's: check --mpd") from None
        finally:
            with suppress(OSError):
                client.disconnect()


def _notice_silence(client: Client) -> None:
    """A client that waits for news would otherwise miss for two hours that MPD's machine has lost power."""
    with socket.socket(fileno=os.dup(client.fileno())) as same:
        for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3)):
            if hasattr(socket, name):
                same.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def track_of(song: Song) -> Track:
    def every(tag: str) -> list[str]:
        return value if isinstance(value := song.get(tag, []), list) else [value]

    def first(*tags: str) -> str:
        return next((value for tag in tags for value in every(tag)), "")

    return make_track(
        song["file"],
        title=first("title") or PurePosixPath(song["file"]).stem,
        artists=every("artist") or every("albumartist"),
        seconds=first("duration", "time"),
        album=first("album"),
        album_artist=first("albumartist"),
        disc=first("disc"),
        number=first("track"),
        date=first("originaldate", "date"),
        genres=[*every("genre"), *every("mood")],
        path=song["file"],
    )


def read_library(client: Client) -> Iterator[tuple[str, Track]]:
    """Each file with its track."""
    for start in itertools.count(0, PAGE):
        songs = client.find('(file != "")', "window", (start, start + PAGE))
        yield from ((song["file"], track_of(song)) for song in songs)
        if len(songs) < PAGE:
            return


def read_ratings(client: Client, scale: int) -> dict[str, Rating] | None:
    """None if MPD keeps no stickers. `like` is myMPD's: 0 is a dislike, 2 a like, and 1 leaves it to `rating`."""
    if "sticker" not in client.commands():
        return None
    rated = {track: rating_of(5 * value / scale) for track, value in _stickers(client, "rating")}
    rated |= {track: Rating("like" if value else "dislike") for track, value in _stickers(client, "like") if value != 1}
    return {track: rating for track, rating in rated.items() if rating}


def _stickers(client: Client, name: str) -> Iterator[tuple[str, float]]:
    for found in client.sticker_find("song", "", name):
        with suppress(ValueError):  # another client's use of the same name
            yield track_id(found["file"]), float(found["sticker"].partition("=")[2])
