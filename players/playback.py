"""Turns looks at one player into events. A player says only where it is, so what happened in between is inferred."""

import uuid
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from ..schemas.wire import Event, Track

PLAYED_SHARE = 0.9  # as for logs: a track that is left later than this has been played
END_SECONDS = 0.75  # and so has a short one that is this near its end, since positions are no more exact
TOUCH_SECONDS = 1.0  # one drag of a slider is many changes, and one touch


class Sighting(Struct):
    """A track in a player at one moment. `key` tells two entries of one track apart. Times are in seconds."""

    key: str
    track: Track
    at: float
    position: float
    playing: bool
    speed: float = 1.0

    @property
    def length(self) -> float:
        return (self.track.duration_ms or 0) / 1000

    def position_at(self, moment: float) -> float:
        return self.position + max(moment - self.at, 0) * self.speed * self.playing

    def is_over_at(self, moment: float, margin: float = 0) -> bool:
        return self.position_at(moment) >= max(self.length - END_SECONDS - margin, self.length / 2)

    def is_played_at(self, moment: float, margin: float = 0) -> bool:
        return self.is_over_at(moment, margin) or self.position_at(moment) >= PLAYED_SHARE * self.length


class Play(Struct):
    """A track that has started, and has no outcome yet."""

    seen: Sighting  # last
    started: float
    chosen: bool
    recommendation: str | None
    heard: float  # up to the last sighting


class Playback:
    """`slack` is how far, in seconds, a position may be from the expected one without a seek."""

    def __init__(self, listener: str, slack: float, play: Play | None = None) -> None:
        self.play = play
        self._listener, self._slack = listener, slack
        self._touched: dict[str, float] = {}

    def start(self, seen: Sighting, chosen: bool, recommendation: str | None) -> list[Event]:
        self.play = Play(seen, seen.at - seen.position / seen.speed, chosen, recommendation, seen.position)
        return [self._about(self.play, "start")]

    def is_same(self, seen: Sighting) -> bool:
        """Not so for a track on repeat, which has come to its end and is at its start again."""
        if not self.play or (last := self.play.seen).key != seen.key:
            return False
        expected = last.position_at(seen.at)
        at_start = seen.position <= min(max(expected - last.length, 0) + self._slack, expected - last.length / 2)
        return not (at_start and last.is_played_at(seen.at - seen.position))

    def update(self, seen: Sighting, watched: bool = True) -> list[Event]:
        """The same play goes on. Unless it was `watched` since the last sighting, a jump proves no seek."""
        assert self.play
        last = self.play.seen
        expected = last.position_at(seen.at)
        jumped = abs(seen.position - min(expected, last.length)) > self._slack * last.speed
        self.play.heard += max((expected if jumped and watched else seen.position) - last.position, 0)
        self.play.seen = seen
        return self.touch("seek", seen.at) if jumped and watched else []

    def touch(self, control: str, at: float) -> list[Event]:
        before, self._touched[control] = self._touched.get(control, 0), at
        if not self.play or at - before < TOUCH_SECONDS:
            return []
        return [event(self._listener, self.play.seen.track, "touch", at)]

    def end(self, at: float, early: str, overlap: float = 0) -> list[Event]:
        """A play if it got near its end, or else of the type `early`. The next track may start `overlap` before."""
        play, self.play = self.play, None
        if not play:
            return []
        last = play.seen
        position = min(last.position_at(at), last.length)
        heard = min(play.heard + max(position - last.position, 0), last.length)
        return [self._about(play, "play" if last.is_played_at(at, overlap) else early, played_ms=round(1000 * heard))]

    def _about(self, play: Play, kind: str, **more: Any) -> Event:
        track, origin = play.seen.track, {"chosen": play.chosen, "recommendation": play.recommendation}
        return event(self._listener, track, kind, play.started, duration_ms=track.duration_ms, **origin, **more)


def event(listener: str, track: Track, kind: Any, at: float, **more: Any) -> Event:
    moment = datetime.fromtimestamp(round(at, 3), UTC)
    return Event(uuid.uuid4().hex, listener, track.track, kind, moment, track.artist, track.title, **more)
