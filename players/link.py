"""Keeps Skipwise up to date with a player: its library, its ratings and its events."""

import logging
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from ..schemas.players import Connector
from ..schemas.web import MAX_BODY_BYTES
from ..schemas.wire import Event, Filters, Mix, Query, Recommendation, Track
from .api import Api
from .faults import Fault
from .playback import event
from .store import Store
from .tracks import label

EVENTS_AT_ONCE = 50  # within the limit on a body, however long their names are
ARRIVAL_SECONDS = 30  # for which tracks that Skipwise has accepted are waited for in its catalogue
DAY = 86_400

log = logging.getLogger(__name__)


class Rating(NamedTuple):
    kind: Literal["like", "dislike"]
    at: float | None = None  # if the player knows when it was given


def rating_of(stars: float) -> Rating | None:
    """Out of five. A dislike bars a song for good, so only one star is taken for that."""
    return Rating("like") if stars >= 4 else Rating("dislike") if 0 < stars <= 1 else None


class Link:
    """Each track carries the library's tag, and lists require it, so that the player can play every pick."""

    def __init__(self, settings: Connector, store: Store) -> None:
        self._api, self.store, self.listener = Api(settings), store, settings.listener
        self.tracks: dict[str, Track] = {}
        self.ratings: dict[str, str] | None = store.note("ratings", dict[str, str] | None)  # as Skipwise has been told
        self._tag = f"library:{settings.library_name}"
        self._after: str | None = None  # the last event sent, until a list has waited for it
        self._synced = self._checked = False
        self._may_put = True

    def set_library(self, tracks: Iterable[Track]) -> None:
        found = {track.track: replace(track, tags=[*(track.tags or ()), self._tag]) for track in tracks}
        if not found:  # as when a disk is not mounted
            raise Fault("the player has no tracks: let it scan its music folder")
        if found != self.tracks:
            for lack, odd in (
                ("artist", [track for track in found.values() if not track.artist]),
                ("length", [track for track in found.values() if not track.duration_ms]),
            ):
                if new := [track for track in odd if self.tracks.get(track.track) != track]:
                    log.warning("%d of the tracks have no %s, such as %s", len(new), lack, label(new[0]))
            self.tracks, self._synced = found, False

    def set_ratings(self, ratings: Mapping[str, Rating]) -> bool:
        """Makes an event of each change, and says whether there was any."""
        now, before = time.time(), self.ratings or {}
        # Those that were there before the first look say nothing of what the listener wants to hear today.
        undated = now - DAY if self.ratings is None else now
        changes = {track: ("unrate", now) for track in before if track not in ratings}
        for track, (kind, at) in ratings.items():
            if before.get(track) != kind:
                changes[track] = kind, min(at, now) if at and self.ratings is None else undated
        events = [event(self.listener, self.tracks[key], *changes[key]) for key in changes if key in self.tracks]
        if events or self.ratings is None:
            told = before | {each.track: each.type for each in events}
            self.ratings = {track: kind for track, kind in told.items() if kind != "unrate"}
            self.record(sorted(events, key=lambda each: each.at), {"ratings": self.ratings})
        return bool(events)

    def record(self, events: list[Event], notes: Mapping[str, object]) -> None:
        self.store.save(notes, events)
        told = [each for each in events if each.type not in ("start", "touch")]
        for each in told[:5]:
            log.info("%s: %s", each.type, label(Track(each.track, each.artist, each.title)))
        if len(told) > 5:
            log.info("and %d more", len(told) - 5)

    def flush(self) -> bool:
        """Sends what Skipwise lacks, and says whether it lacked anything."""
        try:
            return self._send_library() | self._send_events()
        except Fault:
            self._checked = False  # it may come back with another catalogue
            raise

    def ask(self, query: Query) -> Recommendation:
        """A list that follows all events sent so far, of tracks that the player has."""
        found = self._api.next(replace(query, require_tags=[self._tag], at=query.at or datetime.now(UTC)), self._after)
        self._after = None
        found.tracks = [pick for pick in found.tracks if pick.track in self.tracks]
        self._checked &= bool(found.tracks)
        return found

    def mixes(self, count: int) -> list[Mix]:
        found, self._after = self._api.mixes(Filters(count, require_tags=[self._tag]), self._after), None
        return [replace(mix, tracks=[pick for pick in mix.tracks if pick.track in self.tracks]) for mix in found]

    def _send_events(self) -> bool:
        sent, most = False, EVENTS_AT_ONCE
        while rows := self.store.unsent(most):
            try:
                self._api.send_events([body for _, _, body in rows])
                self._after, sent = rows[-1][1], True
            except Fault as fault:
                if fault.code != 400:
                    raise
                if len(rows) > 1:  # one of them is bad, and must not hold up the others
                    most = 1
                    continue
                log.warning("an event is dropped: %s", fault)
            self.store.forget(rows[-1][0])
        return sent

    def _send_library(self) -> bool:
        if (self._synced and self._checked) or not (self._may_put and self.tracks):
            return False
        sent: dict[str, int] = self.store.note("tracks", dict[str, int], {})
        self._api.check_ready()
        if sent and not any(map(self._is_held, list(sent)[:: len(sent) // 3 + 1])):
            sent, self.ratings = {}, None  # its folder is new
            self.store.save({"tracks": {}, "ratings": None})
        bodies = {name: msgspec.json.encode(track) for name, track in self.tracks.items()}
        digests = {name: zlib.crc32(body) for name, body in bodies.items()}
        changed, gone = [name for name in digests if digests[name] != sent.get(name)], sent.keys() - digests.keys()
        try:
            for batch in _batches(bodies[name] for name in changed):
                self._api.put_tracks(batch)
            for name in gone:
                self._api.retire_track(name)
        except Fault as fault:
            if fault.code != 403 or "token" not in str(fault):
                raise
            log.warning("this token may not send the library: make one that may with `skipwise token --library`")
            self._may_put = False
            return False
        self.store.save({"tracks": digests})
        deadline = time.monotonic() + ARRIVAL_SECONDS
        while changed and not self._is_held(changed[-1]) and time.monotonic() < deadline:
            time.sleep(0.1)
        if changed or gone:
            log.info("the library has %d tracks: sent %d, retired %d", len(digests), len(changed), len(gone))
        self._synced = self._checked = True
        return bool(changed or gone)

    def _is_held(self, name: str) -> bool:
        return bool((track := self._api.track(name)) and self._tag.casefold() in map(str.casefold, track.tags or ()))


def _batches(bodies: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch, size = [], 0
    for body in bodies:
        if batch and size + len(body) > MAX_BODY_BYTES // 4:
            yield batch
            batch, size = [], 0
        batch.append(body)
        size += len(body) + 1
    if batch:
        yield batch
