"""Turns what a scrobbler says into events, given the listener's session so far.

A scrobbler says what is playing, and which tracks were heard for long enough. It never says that one was skipped.
"""

from datetime import datetime, timedelta
from uuid import uuid4

from xxhash import xxh3_128_hexdigest

from ....models.catalogue.search import plain
from ....models.clock import SESSION_GAP_MS
from ....models.listeners.history import FINISHED
from ....models.steps.open_starts import USUAL_DURATION_MS
from ....schemas.web import Session
from ....schemas.wire import Event, EventType, Track

SHORTEST_PLAY_MS = 60_000  # of a track of unknown length
SKEW = timedelta(seconds=30)  # between a scrobbler's clock and ours
EARLY_MS = 2000  # a track on repeat may be announced so long before its length is over


def playing_now(session: Session, track: Track, now: datetime) -> list[Event]:
    """A start, unless the track is known to be playing; before it, a skip of any track that it cuts short."""
    start = _event(session.listener, f"lb-{uuid4().hex}", track, "start", now)
    if not session.steps:
        return [start]
    *earlier, last = session.steps
    elapsed = max(round((now - last.at).total_seconds() * 1000), 0)
    length = session.tracks.get(last.track, Track("")).duration_ms
    if last.track == track.track:  # It is announced again on resume, and by some players each minute.
        usual = length or USUAL_DURATION_MS
        lasts = {"start": usual + SESSION_GAP_MS, "play": usual - EARLY_MS}  # a listen may be sent half-way through
        return [] if elapsed < lasts.get(last.type, 0) else [start]
    # What looks like a second play may be the rest of the first, after a long pause.
    resumed = bool(earlier) and (earlier[-1].track, earlier[-1].type) == (last.track, "play")
    if last.type != "start" or resumed or not _is_cut_short(elapsed, length):
        return [start]
    name = _id("skip", last.at.timestamp(), last.track)
    return [Event(name, session.listener, last.track, "skip", last.at, played_ms=elapsed, duration_ms=length), start]


def listened(session: Session, track: Track, at: datetime, played_ms: int | None) -> list[Event]:
    """A play, or a skip if the time played says so. Nothing, if that hearing has been counted as a skip already."""
    places = [place for place, step in enumerate(session.steps) if step.track == track.track and step.at <= at + SKEW]
    if places and places[-1] + 1 < len(session.steps):
        own, following = session.steps[places[-1] : places[-1] + 2]
        if own.type == "skip" and at <= following.at + SKEW:  # some players date a listen by its end
            return []
    skipped = played_ms is not None and _is_cut_short(played_ms, track.duration_ms)
    name = _id("listen", int(at.timestamp()), plain(track.artist or "") + "\0" + plain(track.title or ""))
    event = _event(session.listener, name, track, "skip" if skipped else "play", at)
    event.played_ms = played_ms
    return [event]


def _is_cut_short(played_ms: int, length_ms: int | None) -> bool:
    return played_ms < (FINISHED * length_ms if length_ms else SHORTEST_PLAY_MS)


def _id(kind: str, second: float, track: str) -> str:
    """The same whenever it is sent again."""
    return "lb-" + xxh3_128_hexdigest(f"{kind} {second} {track}".encode())


def _event(listener: str, name: str, track: Track, kind: EventType, at: datetime) -> Event:
    event = Event(name, listener, track.track, kind, at, track.artist, track.title, duration_ms=track.duration_ms)
    event.artists, event.album = track.artists, track.album
    event.disc_number, event.track_number = track.disc_number, track.track_number
    return event
