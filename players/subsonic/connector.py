"""One thread watches what plays. The other reads the library, talks to Skipwise and writes the playlists."""

import logging
import time
from threading import Event
from typing import NoReturn

from ...schemas.players import Subsonic
from ..faults import Attempts, run_together
from ..link import Link, Rating, rating_of
from ..tracks import track_id
from .follower import Follower
from .playlists import Playlists
from .server import Server, Song

# In looks at what is playing: by default, stars are read every 30 seconds and playlists checked every five minutes.
STAR_LOOKS, PLAYLIST_LOOKS = 15, 150
REST_LOOKS = 50  # after each second that reading the library took: by default it takes a hundredth of the time

log = logging.getLogger(__name__)


class SubsonicConnector:
    def __init__(self, settings: Subsonic, cleartext: bool, link: Link) -> None:
        self._settings, self._link, self._server = settings, link, Server(settings, cleartext)
        self._playlists = Playlists(self._server, link, settings.mixes)
        self._follower = Follower(self._server, link, settings.poll_seconds, self._playlists.list_of)
        self._news, self._reached = Event(), Event()
        self._rated: dict[str, Rating] = {}  # by their stars out of five, which only the whole library shows
        self._due: dict[str, float] = dict.fromkeys(("library", "stars", "playlists"), 0.0)

    def run(self) -> NoReturn:
        run_together(self._work, *([self._watch] if self._settings.follow else []))

    def _watch(self) -> NoReturn:
        attempts = Attempts("see what is playing")
        self._reached.wait()  # a wrong address or password is reported once
        while True:
            with attempts.attempt():
                if self._follower.look():
                    self._news.set()
            looks = 1 if self._follower.possible else PLAYLIST_LOOKS
            time.sleep(max(looks * self._settings.poll_seconds, attempts.pause))

    def _work(self) -> NoReturn:
        reading, sending, writing = map(Attempts, ("read the library", "send to Skipwise", "renew the playlists"))
        while True:
            self._news.clear()
            if reading.due and self._is_due("stars"):
                with reading.attempt():
                    self._read()
            if sending.due:
                with sending.attempt():
                    if self._link.flush() and not self._playlists.has_mixes:
                        self._due["playlists"] = 0
            if writing.due and self._is_due("playlists") and self._link.tracks and not (reading.pause or sending.pause):
                with writing.attempt():
                    self._playlists.renew()
                    self._postpone("playlists", PLAYLIST_LOOKS)
            self._news.wait(self._settings.poll_seconds)

    def _read(self) -> None:
        if self._is_due("library"):
            started, songs = time.monotonic(), self._server.songs()
            before, taken = self._link.tracks, time.monotonic() - started
            self._link.set_library(song.as_track() for song in songs)
            ratings = ((song, rating_of(song.user_rating or 0)) for song in songs)
            self._rated = {track_id(str(song.id)): rating for song, rating in ratings if rating}
            self._postpone("library", REST_LOOKS * taken)
            if self._link.tracks is not before:
                self._due["playlists"] = 0
        starred = self._server.listed("getStarred2", "starred2", "song", Song)
        likes = {track_id(str(song.id)): Rating("like", song.starred_at) for song in starred}
        if self._link.set_ratings(self._rated | likes):
            self._due["playlists"] = 0
        self._postpone("stars", STAR_LOOKS)
        if not self._reached.is_set():
            log.info("following %s at %s for %s", self._server.user, self._server.url, self._link.listener)
            self._reached.set()

    def _is_due(self, job: str) -> bool:
        return time.monotonic() >= self._due[job]

    def _postpone(self, job: str, looks: float) -> None:
        self._due[job] = time.monotonic() + looks * self._settings.poll_seconds
