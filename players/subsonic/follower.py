"""Follows the user's players through `getNowPlaying`, where the server gives positions."""

import logging
import time
from collections.abc import Callable

from ...schemas.wire import Event
from ..faults import Fault
from ..link import Link
from ..playback import Play, Playback, Sighting
from .server import Server, Song

NOT_IMPLEMENTED = (70, 404, 410, 501)  # Subsonic's code for "not found", and HTTP's
SILENCE_SECONDS = 300  # a track that follows so long a silence was put on by hand

log = logging.getLogger(__name__)


class Playing(Song, rename="camel"):
    username: str = ""
    player_name: str | None = None  # `playerId` is only the entry's place in Navidrome's list
    state: str | None = None
    position_ms: float | None = None
    playback_rate: float | None = None


class Follower:
    """`list_of` names a playlist of ours that holds all the given tracks."""

    def __init__(self, server: Server, link: Link, interval: float, list_of: Callable[[set[str]], str | None]) -> None:
        self.possible = True
        self._server, self._link, self._interval, self._list_of = server, link, interval, list_of
        self._slack = interval + 3  # players report late, and in whole seconds
        plays: dict[str, Play] = link.store.note("plays", dict[str, Play], {})
        self._players = {name: Playback(link.listener, self._slack, play) for name, play in plays.items()}
        self._missed: set[str] = set()
        self._looked = self._heard = 0.0

    def look(self) -> bool:
        """Whether there are new events."""
        entries, now, events = self._entries(), time.time(), []
        watched, self._looked = now - self._looked < 3 * self._slack, now
        for name in entries.keys() | self._players.keys():
            playback = self._players.setdefault(name, Playback(self._link.listener, self._slack))
            seen = _sighting(entries[name], now) if name in entries else None
            if seen and playback.is_same(seen):
                # A pause or its end came at some time since the last look, which the slack allows for.
                events += playback.update(seen, watched)
            elif seen and seen.playing:
                events += self._change(playback, seen, watched)
            elif playback.play and name not in self._missed:
                self._missed.add(name)  # a player is not listed for a moment between two tracks
                continue
            elif play := playback.play:
                events += playback.end(play.seen.at + self._interval / 2, "stop", self._interval / 2)
            self._missed.discard(name)
            self._heard = now if seen and seen.playing else self._heard
        if self._players:
            self._players = {name: playback for name, playback in self._players.items() if playback.play}
            self._link.record(events, {"plays": {name: each.play for name, each in self._players.items()}})
        return bool(events)

    def _change(self, playback: Playback, seen: Sighting, watched: bool) -> list[Event]:
        last, began = playback.play, seen.at - seen.position / seen.speed
        tracks = {seen.track.track, *([last.seen.track.track] if last else ())}
        events = []
        if last:
            ended = max(began, last.seen.at) if watched else last.seen.at
            events = playback.end(ended, "skip" if watched else "stop")
        chosen = not last and seen.at - self._heard > SILENCE_SECONDS
        return events + playback.start(seen, chosen, self._list_of(tracks))

    def _entries(self) -> dict[str, Playing]:
        """By player. The newest come first, and two tabs of one browser have one name."""
        try:
            listed = self._server.listed("getNowPlaying", "nowPlaying", "entry", Playing)
        except Fault as fault:
            if fault.code not in NOT_IMPLEMENTED:
                raise
            return self._give_up()
        own = [entry for entry in listed if entry.username.casefold() == self._server.user.casefold()]
        if any(entry.position_ms is None for entry in own):
            return self._give_up()
        return {entry.player_name or "": entry for entry in reversed(own)}

    def _give_up(self) -> dict[str, Playing]:
        if self.possible:
            log.warning("this server gives no positions: for plays and skips, point a scrobbler at Skipwise")
        self.possible = False
        return {}


def _sighting(entry: Playing, now: float) -> Sighting | None:
    track = entry.as_track()
    if not (track.track and track.duration_ms) or entry.state not in ("starting", "playing", "paused"):
        return None
    speed = entry.playback_rate if entry.playback_rate and 0.1 <= entry.playback_rate <= 10 else 1.0
    position = min(max(0, entry.position_ms or 0), track.duration_ms) / 1000
    return Sighting(track.track, track, now, position, entry.state != "paused", speed)
