"""The sessions step: drops repeats, keeps each listener's session, and expires sessions by event time."""

from collections import Counter, OrderedDict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from ...schemas.internal import pack, unpack
from ...schemas.wire import Event, Listener
from ..clock import LONG_TRACK_MS, SESSION_GAP_MS, Clock
from ..listeners.cache import ListenerCache, ListenerWrites, Load, Writes, nothing_stored, table_key
from ..listeners.history import FULL
from ..listeners.known_ids import KnownIds, fingerprint
from ..listeners.profile import pack_profile
from ..rows import END, FORGET, KINDS, LONGEST, PLAY, SKIP, actions_of, key_of
from ..shared import Shared

USUAL_DURATION_MS = 210_000
HOME = b"home"  # the kind of record that holds a listener's id, by which `restore` finds their partition
MAX_CACHED_IDS = 1_500_000  # in one partition's memory, at 21 bytes each
TOO_OLD = "too old: the listener's history no longer reaches back so far, and it cannot be told from a repeat"
DROPS = {
    "repeated": "a repeat of an event that was applied before",
    "too_old": TOO_OLD,
    "erased": "from before its listener's erasure",
}


class Rated(NamedTuple):
    """A like or a dislike."""

    position: int  # how many of the answered events came before it
    listener: int
    track: int  # key
    liked: bool
    at: int


class Actions(msgspec.Struct):
    """ACTION rows: first one for each of `events`, which are to be answered, then sessions that have ended."""

    rows: np.ndarray
    events: list[Event]
    clock: int
    ratings: Sequence[Rated] = ()
    too_old: Collection[int] = ()  # the offsets of events that could not be applied


class Session(msgspec.Struct, array_like=True, gc=False):
    """A listener's value in the session table. It outlives the session."""

    offset: int = -1  # of the last event looked at
    plays: int = 0
    skips: int = 0
    profile: int = 0
    until: int = 0  # the time of the session's latest track; 0 before the first
    streak: int = 0  # only in format 1
    skipped: bool = False  # the last track
    touched: int = 0  # the time of a like or touch since the last track
    seen: int = 0  # known ids
    horizon: int = 0  # the latest time of any track that has left the history
    page_times: list[int] = []  # only in format 1
    lasts: int = 0  # the latest track's, as in ACTION
    touched_late: int = 0  # the time of a late like or touch since the last late track
    fingerprinted: int = 0  # up to this time, format 1 had lost the ids of tracks that are in the history
    ended: int = 0  # when the latest track did, if that is known


class _State:
    __slots__ = ("ids", "name", "name_saved", "session", "size")

    def __init__(self, session: Session, ids: KnownIds) -> None:
        self.session, self.ids = session, ids
        self.name, self.name_saved = "", False
        self.size = 0  # its part of `_cached_ids`


class Sessions:
    """One partition's sessions. `counters` has the events `applied`, and those dropped as `repeated` (a known id),
    `too_old` (older than the listener's history), `erased` or `replayed` (already in the state after a restart)."""

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored) -> None:
        self.partition = partition
        self.counters: Counter[str] = Counter()
        self.erasing: dict[int, int] = {}  # by listener, the times of erasures that `shared.erasures` may not have yet
        self._erasures = shared.erasures
        self._catalogue = shared.catalogue
        self._load = load
        self._listeners = ListenerCache(load, self._read, self._write, self._release)
        self._cached_ids = 0
        self._open: OrderedDict[int, Session] = OrderedDict()
        self._clock = Clock()

    def step(self, events: Sequence[Event], offsets: Sequence[int], sizes: Sequence[int] = ()) -> Actions:
        """`sizes`, if the catalogue has run ahead of these events, is how far it had grown by each."""
        rows, answered, ratings, too_old = [], [], [], set()
        states: dict[str, tuple[int, _State]] = {}
        times: list[int] = []
        sight, duration_ms, size = self._catalogue.sight, self._catalogue.duration_ms, len(self._catalogue)
        applied, erasures = len(events), bool(self._erasures or self.erasing)
        for event, offset, known in zip(events, offsets, sizes or [0] * len(events), strict=True):
            at = round(event.at.timestamp() * 1000)
            if erasures and at <= self.erased_at(event.listener):  # first, so that the event leaves no state
                self.counters["erased"] += 1
                applied -= 1
                continue
            found = states.get(event.listener)
            if found is None:
                key = key_of(event.listener)
                found = states[event.listener] = key, self._listeners.get(key)
                found[1].name = event.listener
                self._listeners.changed(key)
            key, state = found
            session, kind = state.session, KINDS.get(event.type)
            seed = _hashed(event.id)
            if cause := self._admit(state, event, seed, offset, at, kind):
                self.counters[cause] += 1
                applied -= 1
                if cause == "too_old":
                    too_old.add(offset)
                continue
            track, late = sight(event), at < session.until
            size = known or max(size, track + 1)
            if kind is None:  # no track has ended, but somebody is there
                if event.type != "touch":
                    ratings.append(Rated(len(rows), key, key_of(event.track), event.type == "like", at))
                if late:
                    session.touched_late = at
                else:
                    session.touched = max(session.touched, at)
                continue
            played = event.played_ms
            if played is None:
                played = (event.duration_ms or duration_ms(track)) if kind == PLAY else 0
            lasts = min(played // 1000, LONGEST) if played > LONG_TRACK_MS else 0
            opens, present, touched = (_join_late if late else _join)(session, event, at, kind, lasts)
            silence = 0
            if not late:
                if 0 < session.ended < at:
                    silence = min((at - session.ended) // 1000, LONGEST)
                session.ended = played and at + played
            ours = event.recommendation is not None
            share = self._share(event, track) if kind == SKIP and event.played_ms else 0
            row = key, offset, at, session.profile, 0, kind, opens, present, ours, seed, track, size
            rows.append((*row, event.chosen, share, touched, lasts, late, silence))
            answered.append(event)
            times.append(at)
            session.plays += kind == PLAY
            session.skips += kind == SKIP
        self.counters["applied"] += applied
        for key, state in states.values():
            self._open[key] = state.session
            self._open.move_to_end(key)
        self._clock.advance(times)
        now = self._clock.now
        return Actions(actions_of(rows + self._expire(now)), answered, now, ratings, too_old)

    def set_profile(self, profile: Listener, amend: bool = False) -> None:
        """Unless it is to `amend` the old one, a profile with only its id clears that. It creates no state for an
        unknown listener."""
        key = key_of(profile.listener)
        state = self._listeners.get(key)
        packed = pack_profile(profile, state.session.profile * amend)
        if state.session.profile != packed or profile != Listener(profile.listener):
            state.name, state.session.profile = profile.listener, packed
            self._listeners.changed(key)

    def has_profile(self, listener: str) -> bool:
        return self._listeners.get(key_of(listener)).session.profile != 0

    def erased_at(self, listener: str) -> int:
        """The time of the listener's latest erasure, or 0."""
        key = key_of(listener)
        return max(self._erasures.time_of(key), self.erasing.get(key, 0))

    def erasure_time(self, listener: str, now: int) -> int:
        """The time for an erasure asked for `now`: later, if a clock that ran ahead has dated an event later."""
        state = self._listeners.get(key_of(listener))
        second = state.ids.latest_second()
        return max(now, state.session.until, 1000 * second + 999 if second > now // 1000 else 0)

    def forget(self, listener: str, offset: int) -> Actions:
        """Erases a listener here. The actions carry the erasure on to relevance and attention."""
        key = key_of(listener)
        keys = [table_key(key, b"session"), table_key(key, HOME), *self._listeners.get(key).ids.keys(key)]
        self._listeners.erase(key, keys, _State(Session(), KnownIds()))
        self._open.pop(key, None)
        return Actions(actions_of([_notice(key, offset, FORGET)]), [], self._clock.now)

    def counts(self, listener: str) -> tuple[int, int]:
        """The listener's plays and skips."""
        session = self._listeners.get(key_of(listener)).session
        return session.plays, session.skips

    def has_seen(self, listener: str, event_id: str) -> bool:
        return _hashed(event_id) in self._listeners.get(key_of(listener)).ids

    def second_of(self, listener: str, event_id: str) -> int | None:
        """The Unix time of an event that has been applied."""
        return self._listeners.get(key_of(listener)).ids.second_of(_hashed(event_id))

    def changes(self) -> ListenerWrites:
        return self._listeners.changes(lambda: self._cached_ids > MAX_CACHED_IDS)

    def _share(self, event: Event, track: int) -> int:
        """How much of the track was played. With no length known, it cannot be said to have been finished."""
        played = event.played_ms or 0
        if duration := event.duration_ms or self._catalogue.duration_ms(track):
            return min(FULL * played // duration, FULL)
        return min(FULL * played // USUAL_DURATION_MS, FULL * 3 // 4)

    def _admit(self, state: _State, event: Event, hashed: int, offset: int, at: int, kind: int | None) -> str | None:
        """Notes a new event's id, or says why the event is dropped. A like or a touch does no harm by coming twice,
        so it is never too old."""
        session, ids = state.session, state.ids
        if offset <= session.offset:
            return "replayed"
        session.offset = offset
        if hashed in ids:
            return "repeated"
        if kind is not None:
            if at <= session.fingerprinted and fingerprint(key_of(event.track), at // 1000, kind) in ids:
                return "repeated"
            if at <= session.horizon:
                return "too_old"
        if dropped := ids.add(hashed, at, kind is not None):
            session.horizon = max(session.horizon, dropped)
        return None

    def _expire(self, now: int) -> list[tuple[int, ...]]:
        """Expiry only frees memory and hands the session over for training. Whether an event continues a session
        depends on the listener's own times alone, so one listener's dates cannot end another's session."""
        ended, limit = [], now - SESSION_GAP_MS
        for _ in range(len(self._open)):
            key, session = next(iter(self._open.items()))
            if session.until > now + SESSION_GAP_MS:
                self._open.move_to_end(key)  # dated far ahead of the others, it must not hold up their expiry
            elif session.until + 1000 * session.lasts < limit:
                ended.append(_notice(key, self._open.pop(key).offset, END))
            else:
                break
        return ended

    def _read(self, key: int) -> _State:
        stored = self._load(table_key(key, b"session"))
        session: Session = Session() if stored is None else unpack(stored, Session)
        if session.page_times:
            ids, horizon = KnownIds.migrate(self._load, key, session.seen)
            session.fingerprinted, session.horizon, session.page_times = session.horizon, horizon, []
        else:
            ids = KnownIds.read(self._load, key, session.seen)
        state = _State(session, ids)
        self._resize(state, len(ids))
        return state

    def _write(self, key: int, state: _State) -> Writes:
        state.session.seen = len(state.ids)
        self._resize(state, len(state.ids))
        writes = state.ids.writes(key) | {table_key(key, b"session"): pack(state.session)}
        if state.name and not state.name_saved:
            writes[table_key(key, HOME)], state.name_saved = pack(state.name), True
        return writes

    def _release(self, state: _State) -> None:
        self._resize(state, 0)

    def _resize(self, state: _State, size: int) -> None:
        self._cached_ids += size - state.size
        state.size = size


def _join(session: Session, event: Event, at: int, kind: int, lasts: int) -> tuple[bool, bool, bool]:
    """Moves the live session on by a track. Returns the track's `opens`, `present` and `touched`."""
    opens = at - session.until - 1000 * session.lasts > SESSION_GAP_MS
    touched = event.chosen or at - session.touched <= SESSION_GAP_MS
    present = touched or (session.skipped and not opens)
    session.until, session.lasts, session.skipped, session.touched = at, lasts, kind == SKIP, 0
    return opens, present, touched


def _join_late(session: Session, event: Event, at: int, *_: int) -> tuple[bool, bool, bool]:
    """The same for a late track, of which only `touched` is known without the history."""
    touched, session.touched_late = event.chosen or abs(at - session.touched_late) <= SESSION_GAP_MS, 0
    return False, False, touched


def _hashed(event_id: str) -> int:
    return xxhash.xxh3_64_intdigest(event_id.encode())


def _notice(key: int, offset: int, kind: int) -> tuple[int, ...]:
    return key, offset, 0, 0, 0, kind, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0
