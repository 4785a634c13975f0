"""One thread watches MPD. The other talks to Skipwise, which may be slow or away, and edits the queue."""

import logging
import time
from threading import Event
from typing import NoReturn

from ...schemas.players import Mpd
from ..faults import Attempts, run_together
from ..link import Link
from .follower import Follower
from .radio import Radio
from .server import Server, read_library, read_ratings

SUBSYSTEMS = ("player", "mixer", "playlist", "options", "sticker", "database")

log = logging.getLogger(__name__)


class MpdConnector:
    def __init__(self, server: Server, settings: Mpd, link: Link) -> None:
        self._server, self._settings, self._link = server, settings, link
        self._follower = Follower(link)
        self._radio = Radio(settings, link, self._follower)
        self._news = Event()
        self._unread: set[str] = set()  # of "database" and "sticker"
        self._stickers = True

    def run(self) -> NoReturn:
        run_together(self._watch, self._work)

    def _watch(self) -> NoReturn:
        attempts, follower = Attempts("follow MPD"), self._follower
        while True:
            with attempts.attempt(), self._server.connected() as client:
                with follower.lock:
                    follower.resume(client)
                attempts.succeeded()
                log.info("following MPD at %s for %s", self._server.address, self._link.listener)
                changed = SUBSYSTEMS
                while True:
                    self._unread |= {"database", "sticker"}.intersection(changed)
                    self._news.set()
                    changed = client.idle(*SUBSYSTEMS)
                    with follower.lock:
                        follower.look(client)
            with follower.lock:
                follower.lose()
            time.sleep(attempts.pause)

    def _work(self) -> NoReturn:
        jobs = [
            (self._read, Attempts("read MPD's library")),
            (self._tend, queue := Attempts("fill the queue")),
            (self._talk, Attempts("reach Skipwise, so events wait here")),
            (self._tend, queue),
        ]
        while True:
            self._news.clear()
            for job, attempts in jobs:
                if attempts.due:
                    with attempts.attempt():
                        job()
            self._news.wait(min((attempts.pause for _, attempts in jobs if attempts.pause), default=None))

    def _read(self) -> None:
        if not (self._follower.status and self._unread):
            return
        unread, self._unread = self._unread, set()
        try:
            with self._server.connected() as client:
                if "database" in unread:
                    library = dict(read_library(client))
                    self._link.set_library(library.values())
                    self._radio.files = {track.track: file for file, track in library.items()}
                ratings = read_ratings(client, self._settings.rating_scale)
        except BaseException:
            self._unread |= unread
            raise
        if ratings is not None:
            self._radio.outdated |= self._link.set_ratings(ratings)
        elif self._stickers:
            log.info("MPD has no sticker_file, so there are no ratings")
        self._stickers = ratings is not None

    def _talk(self) -> None:
        turns = self._follower.turns
        self._link.flush()
        if self._link.ratings is None and self._stickers and self._link.tracks:  # Skipwise has started anew
            self._unread.add("sticker")
            self._news.set()
        if self._link.tracks and self._radio.wants_list:
            self._radio.renew(turns)

    def _tend(self) -> None:
        if self._follower.status:
            with self._server.connected() as client:
                self._radio.tend(client)
