"""The sessions step: drops repeats, keeps each listener's session, and expires sessions by event time."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from ...schemas.internal import pack, unpack
from ...schemas.wire import Event, Listener
from ..clock import SESSION_GAP_MS, Clock
from ..listeners.cache import ListenerCache, ListenerWrites, Load, Writes, nothing_stored, table_key
from ..listeners.history import FULL
from ..listeners.profile import pack_profile
from ..rows import ACTION, END, FORGET, KINDS, PLAY, SKIP, key_of
from ..shared import Shared

PAGE = 64  # event ids are stored in pages, so that an event rewrites only the last one
PAGES = 16  # full pages kept: a listener's window holds their last 1,024 ids or a few more
USUAL_DURATION_MS = 210_000
HOME = b"home"  # the kind of record that holds a listener's id, by which `restore` finds their partition
_ID_BYTES = 8
_PAGE_BYTES = PAGE * _ID_BYTES
_FIRST_TAG, _TAGS = 0x10000, 0x100000


class Rated(NamedTuple):
    """A like or a dislike."""

    position: int  # how many of the answered events came before it
    listener: int
    track: int  # key
    liked: bool
    at: int


class Actions(NamedTuple):
    """ACTION rows: first one for each of `events`, which are to be answered, then sessions that have ended."""

    rows: np.ndarray
    events: list[Event]
    clock: int
    ratings: Sequence[Rated] = ()


class Session(msgspec.Struct, array_like=True, gc=False):
    """A listener's value in the session table. It outlives the session."""

    offset: int = -1  # of the last event looked at
    plays: int = 0
    skips: int = 0
    profile: int = 0
    until: int = 0  # the time of the session's latest track; 0 before the first
    streak: int = 0
    skipped: bool = False  # the last track
    touched: int = 0  # the time of a like or touch since the last track
    seen: int = 0  # ids ever noted
    horizon: int = 0  # the latest time of any event whose id has left the window
    page_times: list[int] = []  # the latest time in each page of the window


class _State:
    __slots__ = ("ids", "name", "name_saved", "saved", "session", "tags")

    def __init__(self, session: Session, ids: bytes = b"") -> None:
        self.session = session
        self.ids = bytearray(ids)
        # One character for each id. Looking for a character is ten times as fast as looking for eight bytes.
        self.tags = "".join(map(chr, (np.frombuffer(ids, ">u8") % _TAGS + _FIRST_TAG).tolist()))
        self.saved = session.seen
        self.name, self.name_saved = "", False


class Sessions:
    """One partition's sessions. `counters` has the events `applied`, and those dropped as `repeated` (a known id),
    `too_old` (older than the listener's window of ids) or `replayed` (already in the state after a restart)."""

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored) -> None:
        self.partition = partition
        self.counters: Counter[str] = Counter()
        self._catalogue = shared.catalogue
        self._load = load
        self._listeners = ListenerCache(load, self._read, self._write)
        self._open: OrderedDict[int, Session] = OrderedDict()
        self._clock = Clock()

    def step(self, events: Sequence[Event], offsets: Sequence[int]) -> Actions:
        rows, answered, ratings = [], [], []
        states: dict[str, tuple[int, _State]] = {}
        sight, names, dropped = self._catalogue.sight, self._catalogue.names, self.counters.total()
        for event, offset in zip(events, offsets, strict=True):
            found = states.get(event.listener)
            if found is None:
                key = key_of(event.listener)
                found = states[event.listener] = key, self._listeners.get(key)
                found[1].name = event.listener
                self._listeners.changed(key)
            key, state = found
            at = round(event.at.timestamp() * 1000)
            seed = self._admit(state, event.id, offset, at)
            if seed is None:
                continue
            session, kind, track = state.session, KINDS.get(event.type), sight(event)
            if kind is None:  # no track has ended, but somebody is there
                if event.type != "touch":
                    ratings.append(Rated(len(rows), key, key_of(event.track), event.type == "like", at))
                session.touched, session.streak = max(session.touched, at), 0
                continue
            opens = at - session.until > SESSION_GAP_MS
            if opens or event.chosen:
                session.streak, session.skipped = 0, False
            present = event.chosen or session.skipped or at - session.touched <= SESSION_GAP_MS
            ours = event.recommendation is not None
            share = self._share(event, track) if kind == SKIP and event.played_ms else 0
            row = key, offset, at, session.profile, session.streak, kind, opens, present, ours, seed, track, len(names)
            rows.append((*row, event.chosen, share))
            answered.append(event)
            session.until = max(session.until, at)
            session.skipped, session.touched = kind == SKIP, 0
            session.streak = session.streak + 1 if kind == PLAY else 0 if kind == SKIP else session.streak
            session.plays += kind == PLAY
            session.skips += kind == SKIP
        self.counters["applied"] += len(events) - (self.counters.total() - dropped)
        for key, state in states.values():
            self._open[key] = state.session
            self._open.move_to_end(key)
        self._clock.advance(row[2] for row in rows[-9:])
        rows += self._expire()
        return Actions(np.array(rows, ACTION), answered, self._clock.now, ratings)

    def set_profile(self, profile: Listener) -> None:
        """A profile with only its id clears the old one, and creates no state for an unknown listener."""
        key = key_of(profile.listener)
        state, packed = self._listeners.get(key), pack_profile(profile)
        if state.session.profile != packed or profile != Listener(profile.listener):
            state.name, state.session.profile = profile.listener, packed
            self._listeners.changed(key)

    def forget(self, listener: str, offset: int) -> Actions:
        """Erases a listener here. The actions carry the erasure on to relevance and attention."""
        key = key_of(listener)
        state = self._listeners.get(key)
        pages = {*_pages(state.saved), *_pages(state.session.seen)}
        keys = [table_key(key, b"session"), table_key(key, HOME), *(table_key(key, b"ids", page) for page in pages)]
        self._listeners.erase(key, keys, _State(Session()))
        self._open.pop(key, None)
        return Actions(np.array([_notice(key, offset, FORGET)], ACTION), [], self._clock.now)

    def counts(self, listener: str) -> tuple[int, int]:
        """The listener's plays and skips."""
        session = self._listeners.get(key_of(listener)).session
        return session.plays, session.skips

    def has_seen(self, listener: str, event_id: str) -> bool:
        return _digest(event_id) in self._listeners.get(key_of(listener)).ids

    def changes(self) -> ListenerWrites:
        return self._listeners.changes()

    def _share(self, event: Event, track: int) -> int:
        """How much of the track was played. With no length known, it cannot be said to have been finished."""
        played = event.played_ms or 0
        if duration := event.duration_ms or self._catalogue.duration_ms(track):
            return min(FULL * played // duration, FULL)
        return min(FULL * played // USUAL_DURATION_MS, FULL * 3 // 4)

    def _admit(self, state: _State, event_id: str, offset: int, at: int) -> int | None:
        """Notes a new event in the listener's window, and returns a seed made from its id."""
        session = state.session
        if offset <= session.offset:
            self.counters["replayed"] += 1
            return None
        session.offset = offset
        digest = _digest(event_id)
        seed = int.from_bytes(digest)
        tag = chr(seed % _TAGS + _FIRST_TAG)
        if tag in state.tags and digest in state.ids:
            self.counters["repeated"] += 1
            return None
        if at <= session.horizon:
            self.counters["too_old"] += 1
            return None
        times = session.page_times
        if session.seen % PAGE == 0:
            times.append(at)
            if len(times) > PAGES + 1:
                session.horizon = max(session.horizon, times.pop(0))
                del state.ids[:_PAGE_BYTES]
                state.tags = state.tags[PAGE:]
        elif at > times[-1]:
            times[-1] = at
        state.ids += digest
        state.tags += tag
        session.seen += 1
        return seed

    def _expire(self) -> list[tuple[int, ...]]:
        """Expiry only frees memory and hands the session over for training. Whether an event continues a session
        depends on the listener's own times alone, so one listener's dates cannot end another's session."""
        ended, limit = [], self._clock.now - SESSION_GAP_MS
        for _ in range(len(self._open)):
            key, session = next(iter(self._open.items()))
            if session.until > self._clock.now + SESSION_GAP_MS:
                self._open.move_to_end(key)  # dated far ahead of the others, it must not hold up their expiry
            elif session.until < limit:
                ended.append(_notice(key, self._open.pop(key).offset, END))
            else:
                break
        return ended

    def _read(self, key: int) -> _State:
        stored = self._load(table_key(key, b"session"))
        if stored is None:
            return _State(Session())
        session: Session = unpack(stored, Session)
        pages = (self._load(table_key(key, b"ids", page)) for page in _pages(session.seen))
        return _State(session, b"".join(unpack(page, bytes) for page in pages if page))

    def _write(self, key: int, state: _State) -> Writes:
        pages = _pages(state.session.seen)
        writes: Writes = {table_key(key, b"ids", page): None for page in _pages(state.saved) if page not in pages}
        if state.session.seen > state.saved:
            for page in range(max(pages.start, state.saved // PAGE), pages.stop):
                start = (page - pages.start) * _PAGE_BYTES
                writes[table_key(key, b"ids", page)] = pack(state.ids[start : start + _PAGE_BYTES])
        writes[table_key(key, b"session")] = pack(state.session)
        if state.name and not state.name_saved:
            writes[table_key(key, HOME)], state.name_saved = pack(state.name), True
        state.saved = state.session.seen
        return writes


def _digest(event_id: str) -> bytes:
    return xxhash.xxh3_64_digest(event_id.encode())


def _pages(seen: int) -> range:
    stop = -(-seen // PAGE)
    return range(max(0, stop - PAGES - 1), stop)


def _notice(key: int, offset: int, kind: int) -> tuple[int, ...]:
    return key, offset, 0, 0, 0, kind, 0, 0, 0, 0, 0, 0, 0, 0
