"""One thread watches MPD, one edits its queue, and one talks to Skipwise, which may be slow or away."""

import logging
import time
from threading import Event
from typing import NoReturn

from ...schemas.players import Mpd
from ..faults import Attempts, Fault, run_together
from ..link import Link
from .follower import Follower
from .radio import Radio
from .server import Server, read_library, read_ratings

SUBSYSTEMS = ("player", "mixer", "playlist", "options", "sticker", "database")
PATIENCE_SECONDS = 0.5  # for a new list, before the queue is topped up from the old one

log = logging.getLogger(__name__)


class MpdConnector:
    def __init__(self, server: Server, settings: Mpd, link: Link) -> None:
        self._server, self._settings, self._link = server, settings, link
        self._follower = Follower(link)
        self._radio = Radio(settings, link, self._follower)
        self._to_tend, self._to_talk, self._talked = Event(), Event(), Event()
        self._unread: set[str] = set()  # of "database" and "sticker"
        self._stickers = True

    def run(self) -> NoReturn:
        run_together(self._watch, self._tend, self._talk)

    def _watch(self) -> NoReturn:
        attempts, follower = Attempts("follow MPD"), self._follower
        while True:
            with attempts.attempt(), self._server.connected() as client:
                with follower.lock:
                    follower.resume(client)
                attempts.succeeded()
                log.info("following MPD at %s for %s", self._server.address, self._link.listener)
                if follower.status["state"] == "stop" and self._settings.picks and not self._settings.play:
                    log.info("put on any track, and the radio goes on from it")
                changed = SUBSYSTEMS
                while True:
                    self._unread.update({"database", "sticker"}.intersection(changed))
                    self._to_tend.set()
                    self._to_talk.set()
                    changed = client.idle(*SUBSYSTEMS)
                    with follower.lock:
                        follower.look(client)
            with follower.lock:
                follower.lose()
            time.sleep(attempts.pause)

    def _tend(self) -> NoReturn:
        attempts = Attempts("fill the queue")
        while True:
            self._to_tend.wait(attempts.pause or None)
            self._to_tend.clear()
            if not self._follower.status:
                continue
            with attempts.attempt(), self._server.connected() as client:
                self._radio.tend(client, patient=True)
                if self._radio.wish:
                    self._talked.clear()
                    self._to_talk.set()
                    self._talked.wait(PATIENCE_SECONDS)
                    self._radio.tend(client, patient=False)
                    self._to_talk.set()

    def _talk(self) -> NoReturn:
        jobs = {
            self._read: Attempts("read MPD's library"),
            self._send: Attempts("send to Skipwise"),
            self._ask: Attempts("get new picks"),
        }
        while True:
            self._to_talk.wait(min((each.pause for each in jobs.values() if each.pause), default=None))
            self._to_talk.clear()
            for job, attempts in jobs.items():
                if attempts.due and not (job == self._ask and jobs[self._send].pause):
                    with attempts.attempt():
                        job()

    def _read(self) -> None:
        if not (self._follower.status and self._unread):
            return
        unread = set(self._unread)
        self._unread.difference_update(unread)
        try:
            with self._server.connected() as client:
                if "database" in unread:
                    library = dict(read_library(client))
                    self._link.set_library(library.values())
                    self._radio.files = {track.track: file for file, track in library.items()}
                    self._to_tend.set()
                ratings = read_ratings(client, self._settings.rating_scale)
        except Fault:
            self._unread.update(unread)
            raise
        if ratings is None and self._stickers:
            log.info("MPD has no sticker_file, so there are no ratings")
        self._stickers = ratings is not None
        if ratings is not None and self._link.set_ratings(ratings):
            with self._follower.lock:
                self._follower.turns += 1
            self._to_tend.set()

    def _send(self) -> None:
        self._link.flush()
        if self._link.ratings is None and self._stickers and self._link.tracks:  # Skipwise has started anew
            self._unread.add("sticker")
            self._to_talk.set()

    def _ask(self) -> None:
        if self._link.tracks and (wish := self._radio.wish):
            self._link.flush()  # all that led to the wish
            self._radio.renew(wish)
            self._talked.set()
            self._to_tend.set()
