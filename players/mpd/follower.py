"""Works out what the listener did from the changes of MPD's status."""

import logging
import time
from threading import RLock

import mpd
from msgspec import Struct

from ...schemas.wire import Event
from ..link import Link
from ..playback import Play, Playback, Sighting
from .server import Client, Song, track_of

SLACK_SECONDS = 1.0
BURST_SECONDS = 0.5  # nobody chooses a track so soon after the last change: MPD has merged several skips
MOMENT_SECONDS = 0.3

log = logging.getLogger(__name__)


class Entry(Struct):
    """One of our picks in the queue. MPD gives new ids when it restarts, so the place is kept too."""

    file: str
    place: int
    recommendation: str
    started: bool = False


class Follower:
    """Whoever looks, or edits the queue, holds `lock`."""

    def __init__(self, link: Link) -> None:
        self.lock = RLock()
        self.ours: dict[str, Entry] = link.store.note("picks", dict[str, Entry], {})  # by MPD's id
        self.status: dict[str, str] = {}  # the last; empty while MPD is not watched
        self.in_turn: set[str | None] = set()  # the ids that may come next without a choice
        self.turns = 0  # counts what outdates our picks, such as skips, choices and ratings
        self._link = link
        self._playback = Playback(link.listener, SLACK_SECONDS, link.store.note("play", Play | None))
        self._new = link.store.note("picks", dict) is None  # the connector has never run
        self._passed: str | None = None  # the id of a stream that has been reported
        self._changed = 0.0  # when the last track was seen to start

    def resume(self, client: Client) -> None:
        """Finds our picks again, and what became of the track that was playing."""
        queue = client.playlistinfo() if self.ours else []
        by_id, by_place, before = {song["id"]: song for song in queue}, dict(enumerate(queue)), self.ours
        self.ours = {}
        for key, entry in before.items():
            songs = filter(None, [by_id.get(key), by_place.get(entry.place)])
            if song := next((song for song in songs if song["file"] == entry.file), None):
                self.ours[song["id"]] = entry
        self.look(client)

    def lose(self) -> None:
        """MPD has gone. If it comes back at the same track, that play goes on from here."""
        if self.status and (play := self._playback.play):
            now, last = time.time(), play.seen
            self._playback.update(Sighting(last.key, last.track, now, min(last.position_at(now), last.length), False))
            self.save()
        self.status = {}

    def look(self, client: Client) -> None:
        client.command_list_ok_begin()
        client.status()
        client.currentsong()
        status, song = client.command_list_end()
        now, playback, watched = time.time(), self._playback, bool(self.status)
        seen = self._sighting(status, song, now)
        if seen and playback.play and not watched and playback.play.seen.track.track == seen.track.track:
            playback.play.seen.key = seen.key
        if seen and self._is_between_tracks(seen, status):
            return
        volumes = {each.get("volume", "-1") for each in (status, self.status)}  # -1 while the output is closed
        events = playback.touch("volume", now) if len(volumes) > 1 and "-1" not in volumes else []
        if seen and playback.is_same(seen):
            events += playback.update(seen, watched)
        else:
            events += self._change(client, status, seen, now)
        self.turns += any(each.type == "skip" or (each.type == "start" and each.chosen) for each in events)
        self.status, self.in_turn, self._new = status, {status.get("nextsongid")}, False
        self.save(events)

    def save(self, events: list[Event] | None = None) -> None:
        self._link.record(events or [], {"play": self._playback.play, "picks": self.ours})

    def _change(self, client: Client, status: dict[str, str], seen: Sighting | None, now: float) -> list[Event]:
        last, watched = self._playback.play, bool(self.status)
        # A track that was started in its middle did not start that long ago.
        ended = seen.at - seen.position if seen and last and seen.at - seen.position >= last.seen.at else now
        fade = float(status.get("xfade", 0))
        ran_out = bool(last and last.seen.is_over_at(ended, fade) and not last.seen.is_over_at(ended - 2 - fade, fade))
        if watched:
            failed = last and now - self._changed < BURST_SECONDS and _is_unreadable(client, last.seen.key)
            early = "skip" if last and not failed and self._was_left(client, status, last.seen.key) else "stop"
            events = self._playback.end(ended, early, fade)
        else:  # only a successor that began when it should have shows how it ended
            events = self._playback.end(ended if ran_out or not last else last.seen.at, "stop", fade)
        if not (seen and seen.playing):
            return events
        entry = self.ours.get(seen.key)
        if not watched:
            chosen = self._new and not entry  # what is playing at the very first look is all that we know of them
        elif self.status["state"] == "stop":
            chosen = not entry or seen.key not in {self.status.get("songid"), *self.in_turn}
        else:
            hurried = entry and ended - self._changed < BURST_SECONDS
            chosen = not (seen.key in self.in_turn or seen.key == self.status.get("songid") or ran_out or hurried)
        if chosen and watched and (place := int(status["song"])):  # MPD passes over a file that it cannot read
            passed = self.in_turn | {self.status.get("songid")}
            chosen = not any(key and _is_unreadable(client, key, place - 1) for key in passed)
        if entry:
            entry.started = True
        self._changed = now
        return events + self._playback.start(seen, chosen, entry.recommendation if entry else None)

    def _is_between_tracks(self, seen: Sighting, status: dict[str, str]) -> bool:
        """For a moment after a track ends, MPD gives the next one's position with the last one's id."""
        last = self._playback.play.seen if self._playback.play and self.status else None
        ended = last and last.key == seen.key and last.is_over_at(seen.at, float(status.get("xfade", 0)))
        return bool(ended and seen.position < MOMENT_SECONDS and status.get("nextsongid") != seen.key)

    def _was_left(self, client: Client, status: dict[str, str], key: str) -> bool:
        """For another track or the end of the queue, and not stopped, cleared away or unreadable."""
        if status["state"] != "stop":
            return True
        if "songid" in status or "error" in status:
            return False
        return any(song["id"] == key for song in client.plchangesposid(0))

    def _sighting(self, status: dict[str, str], song: Song, now: float) -> Sighting | None:
        if status["state"] == "stop" or not song:
            return None
        track = track_of(song)
        if "://" in song["file"] or not track.duration_ms:
            if self._passed != song["id"]:
                log.warning("a stream, or a file with no length, is playing: it is not reported")  # a URL may be secret
            self._passed = song["id"]
            return None
        return Sighting(song["id"], track, now, float(status.get("elapsed", 0)), status["state"] == "play")


def _is_unreadable(client: Client, key: str, place: int | None = None) -> bool:
    """Whether the queue has this entry, at that place if one is given, and MPD cannot open its file."""
    songs = []
    try:
        songs = client.playlistid(key)
        for song in songs:
            if place in (None, int(song["pos"])) and "://" not in song["file"]:
                client.readcomments(song["file"])
    except mpd.CommandError:
        return bool(songs)
    return False
