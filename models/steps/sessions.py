"""The sessions step: drops repeats, keeps each listener's session, and expires sessions by event time."""

from collections import Counter, OrderedDict
from collections.abc import Iterable, Sequence

import xxhash

from ...schemas.internal import pack
from ...schemas.wire import ANSWERED, Event, Listener
from ..clock import SESSION_GAP_MS, Clock
from ..listeners.cache import ListenerCache, ListenerWrites, Load, Writes, nothing_stored, table_key
from ..listeners.history import FULL
from ..listeners.known_ids import KnownIds, dated, fingerprint
from ..listeners.opening import read_ids, read_session
from ..listeners.playing import NOTHING, playing_rows
from ..listeners.profile import pack_profile
from ..listeners.session import Session, lasting, session_key
from ..rows import ASK, END, FORGET, KINDS, LONGEST, PLAY, SKIP, actions_of, key_of
from ..shared import Shared
from . import open_starts
from .actions import Actions, Rated
from .forwarding import forward
from .open_starts import USUAL_DURATION_MS

HOME = b"home"  # the kind of record that holds a listener's id, by which `restore` finds their partition
MAX_CACHED_IDS = 1_500_000  # in one partition's memory, at 21 bytes each
TOO_OLD = "too old: the listener's history no longer reaches back so far, and it cannot be told from a repeat"
DROPS = {
    "repeated": "a repeat of an event that was applied before",
    "too_old": TOO_OLD,
    "erased": "from before its listener's erasure",
}
_LIKED = {"like": True, "dislike": False, "unrate": None}


class State:
    """What this step has of one listener."""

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
        self.clock = Clock()

    def step(self, events: Sequence[Event], offsets: Sequence[int], sizes: Sequence[int] = ()) -> Actions:
        """`sizes`, if the catalogue has run ahead of these events, is how far it had grown by each."""
        rows, actions = [], Actions(NOTHING, [], 0)
        states: dict[str, tuple[int, State]] = {}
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
                if found[1].session.starts:
                    actions.playing[key] = NOTHING
            key, state = found
            session, kind = state.session, KINDS.get(event.type)
            seed = _hashed(event.id)
            if cause := self._admit(state, event, seed, offset, at, kind):
                self.counters[cause] += 1
                applied -= 1
                if cause == "too_old":
                    actions.too_old.add(offset)
                continue
            if session.into:
                if moved := forward(event, at, session, self.erased_at(session.into)):
                    actions.moved.append(moved)
                if session.into:  # the event has not ended the merge
                    self.counters.update(() if moved else ["erased"])
                    applied -= 1
                    continue
            track = sight(event)
            size = known or max(size, track + 1)
            if event.type == "start":
                open_starts.begin(self._catalogue, actions, key, session, event, at, track)
                rows.append(_notice(key, offset, ASK, max(at, session.until), session.profile, seed, track, size))
                actions.events.append(event)
                continue
            if kind is None:  # no track has ended, but somebody is there
                if event.type != "touch":
                    actions.asides.append(Rated(len(rows), key, key_of(event.track), _LIKED[event.type], at))
                if at < session.until:
                    session.touched_late = at
                else:
                    session.touched = max(session.touched, at)
                continue
            chosen, ours, unstarted = event.chosen, event.recommendation is not None, key_of(event.track)
            start, late = None, at < session.until
            if session.starts or session.unended:
                start, late = open_starts.end(self._catalogue, actions, key, session, unstarted, at, kind)
            if start:
                at, chosen, ours, unstarted = start.at, chosen or start.chosen, ours or start.ours, 0
            played = event.played_ms
            if played is None:
                played = (event.duration_ms or duration_ms(track)) if kind == PLAY else 0
            lasts, silence = lasting(played), 0
            if late:
                opens, present, touched = session.join_late(at, chosen)
            else:
                opens, present, touched = session.join(at, kind, lasts, chosen)
                if 0 < session.ended < at:
                    silence = min((at - session.ended) // 1000, LONGEST)
                session.ended, session.unstarted = played and at + played, unstarted
            share = self._share(event, track) if kind == SKIP and event.played_ms else 0
            row = key, offset, at, session.profile, 0, kind, opens, present, ours, seed, track, size
            rows.append((*row, chosen, share, touched, lasts, late, silence))
            actions.events.append(event)
            times.append(at)
            session.plays += kind == PLAY
            session.skips += kind == SKIP
        self.counters["applied"] += applied
        for key, state in states.values():
            self._open[key] = state.session
            self._open.move_to_end(key)
            if state.session.starts:
                actions.playing[key] = playing_rows(key, state.session, self._catalogue)
        self.clock.advance(times)
        actions.clock = self.clock.now
        actions.rows = actions_of(rows + self._expire(actions.clock))
        return actions

    def set_profile(self, profile: Listener, amend: bool = False) -> None:
        """Unless it is to `amend` the old one, a profile with only its id clears that. It creates no state for an
        unknown listener."""
        key = key_of(profile.listener)
        state = self._listeners.get(key)
        packed = pack_profile(profile, state.session.profile * amend)
        if state.session.profile != packed or profile != Listener(profile.listener):
            state.name, state.session.profile = profile.listener, packed
            self._listeners.changed(key)

    def edit(self, listener: str) -> State:
        """The listener's state, which will be saved."""
        state = self._listeners.get(key := key_of(listener))
        state.name = listener
        self._listeners.changed(key)
        return state

    def merged_into(self, listener: str) -> str:
        """Their account, or "" if they have none, or it has been erased since."""
        session = self._peek(listener)
        return session.into if session.into and self.erased_at(session.into) < session.merged_at else ""

    def merged(self, listener: str) -> dict[str, int]:
        """Who has been merged into an account, and when; but for those who have been erased since."""
        return {name: at for name, at in self._peek(listener).merged.items() if self.erased_at(name) < at}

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
        keys = [session_key(key), table_key(key, HOME), *self._listeners.get(key).ids.keys(key)]
        self._listeners.erase(key, keys, State(Session(), KnownIds()))
        self._open.pop(key, None)
        return Actions(actions_of([_notice(key, offset, FORGET)]), [], self.clock.now)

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

    def open_listeners(self) -> list[int]:
        """The keys of those whose sessions have not expired, the next to expire first."""
        return list(self._open)

    def reopen(self, listeners: Iterable[int]) -> None:
        self._open.update((key, self._listeners.get(key).session) for key in listeners)

    def _peek(self, listener: str) -> Session:
        """It leaves nothing in memory of a stranger."""
        if state := self._listeners.peek(key := key_of(listener)):
            return state.session
        return read_session(self._load, key)

    def _share(self, event: Event, track: int) -> int:
        """How much of the track was played. With no length known, it cannot be said to have been finished."""
        played = event.played_ms or 0
        if duration := event.duration_ms or self._catalogue.duration_ms(track):
            return min(FULL * played // duration, FULL)
        return min(FULL * played // USUAL_DURATION_MS, FULL * 3 // 4)

    def _admit(self, state: State, event: Event, hashed: int, offset: int, at: int, kind: int | None) -> str | None:
        """Notes a new event's id, or says why the event is dropped. A rating or a touch does no harm by coming twice,
        so it is never too old."""
        session, ids = state.session, state.ids
        if offset <= session.offset:
            return "replayed"
        session.offset = offset
        if hashed in ids or (session.merged and dated(hashed, at) in ids):
            return "repeated"
        if (
            at <= session.fingerprinted
            and kind is not None
            and fingerprint(key_of(event.track), at // 1000, kind) in ids
        ):
            return "repeated"
        if at <= session.horizon and event.type in ANSWERED:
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

    def _read(self, key: int) -> State:
        session = read_session(self._load, key)
        state = State(session, read_ids(self._load, key, session))
        self._resize(state, len(state.ids))
        return state

    def _write(self, key: int, state: State) -> Writes:
        state.session.seen = len(state.ids)
        self._resize(state, len(state.ids))
        writes = state.ids.writes(key) | {session_key(key): pack(state.session)}
        if state.name and not state.name_saved:
            writes[table_key(key, HOME)], state.name_saved = pack(state.name), True
        return writes

    def _release(self, state: State) -> None:
        self._resize(state, 0)

    def _resize(self, state: State, size: int) -> None:
        self._cached_ids += size - state.size
        state.size = size


def _hashed(event_id: str) -> int:
    return xxhash.xxh3_64_intdigest(event_id.encode())


def _notice(
    key: int, offset: int, kind: int, at: int = 0, profile: int = 0, seed: int = 0, track: int = 0, size: int = 0
) -> tuple[int, ...]:
    """The fields of an ACTION that is no outcome."""
    return key, offset, at, profile, 0, kind, 0, 0, 0, seed, track, size, 0, 0, 0, 0, 0, 0
