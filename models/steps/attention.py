"""The attention step: scores each track of a session, turns plays into weights, and hands finished sessions on."""

import numpy as np

from ...schemas.internal import CountDeltas, Positives, Rewards, pack, unpack
from ..attention import weights
from ..attention.network import HIDDEN, PIECE, WIDTH, Network, attend, write_inputs
from ..kernels import Record, Rows, grown, inlined, kernel
from ..kernels.held import Held, holder
from ..listeners.cache import ListenerCache, ListenerWrites, Load, Slots, Writes, nothing_stored, table_key
from ..rows import BEFORE, COUNT, END, FORGET, POSITIVE, REWARD, conformed, picked
from ..shared import Shared

_OFFSET = b"offset"
_STATE = np.dtype([("held", "i8"), ("hidden", "f4", (2 * HIDDEN,))])


class Attention:
    """One partition's attention. The tracks of an open session are not stored: a crash costs training examples only."""

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored) -> None:
        self.partition = partition
        self._shared = shared
        self._load = load
        self._weighting = weights.WEIGHTINGS[shared.settings.learning.weighting]
        self._slots = Slots()
        self._states = np.zeros(8, _STATE)
        self._open = np.zeros((8, PIECE), POSITIVE)
        self._held = holder()
        self._listeners = ListenerCache(load, self._read, self._write, self._slots.give)
        self._offset: int = unpack(stored, int) if (stored := load(_OFFSET)) else -1
        self._saved_offset = self._offset

    def step(self, positives: Positives) -> tuple[Rewards, CountDeltas]:
        """Applies each row once: rows first arrive in offset order, so one at or below the newest is a repeat."""
        rows, listeners = conformed(positives.rows, POSITIVE), self._listeners
        if len(rows) and rows["offset"].item(0) <= self._offset:
            rows = picked(rows, (rows["offset"] > self._offset) | (rows["kind"] == END))
        keys = rows["listener"].tolist()
        slots = np.fromiter(map(listeners.get, keys), np.int32, len(keys))
        held = self._held(self._states, self._open, self._shared.network, self._weighting)
        rewards, counts, sessions, self._offset = _step(held, rows, slots, self._offset)
        if len(rewards) == len(rows):
            listeners.changed(*keys)
        else:
            listeners.changed(*rewards["listener"].tolist())
            for key in rows["listener"][rows["kind"] == FORGET].tolist():
                self.forget(key)
        return Rewards(self.partition, rewards), CountDeltas(self.partition, counts, positives.tracks, sessions)

    def forget(self, key: int) -> None:
        self._listeners.erase(key, [table_key(key, b"attention")], self._take_slot(None))

    def changes(self) -> ListenerWrites:
        changes = self._listeners.changes()
        if self._offset != self._saved_offset:
            changes[0] = {_OFFSET: pack(self._offset)}
            self._saved_offset = self._offset
        return changes

    def _read(self, key: int) -> int:
        stored = self._load(table_key(key, b"attention"))
        return self._take_slot(None if stored is None else unpack(stored, np.ndarray))

    def _take_slot(self, hidden: np.ndarray | None) -> int:
        slot = self._slots.take()
        self._states, self._open = grown(self._states, slot + 1), grown(self._open, slot + 1)
        self._states[slot] = 0, 0 if hidden is None else hidden
        return slot

    def _write(self, key: int, slot: int) -> Writes:
        return {table_key(key, b"attention"): pack(self._states["hidden"][slot])}


@kernel
def _step(
    steady: Held[tuple[Rows, Rows, Network, int]], rows: Rows, slots: np.ndarray, offset: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Returns the rewards, the counts, the tracks of finished sessions, and the newest offset."""
    states, open_rows, network, weighting = steady.value
    rewards, counts = np.empty(len(rows), REWARD), np.empty(len(rows), COUNT)
    room = len(rows)
    for slot in slots:
        room += states[slot].held
    finished = np.empty(room, POSITIVE)
    inputs, work = np.empty(WIDTH, np.float32), np.empty((2, 3 * HIDDEN), np.float32)
    done = ended = 0
    for i in range(len(rows)):
        row, state, held = rows[i], states[slots[i]], open_rows[slots[i]]
        if row.kind == END:
            ended = _finish(state, held, finished, ended)
        else:
            offset = max(offset, row.offset)
        if row.kind >= END:
            continue
        attention = weights.guess_attention(row, weighting)
        if row.late:
            attention = attention_alone(row, network, weighting)
        elif weighting == weights.BY_ATTENTION:
            if row.opens or state.held == PIECE:
                ended = _finish(state, held, finished, ended)
            if row.opens:
                state.hidden[:] = 0
            held[state.held] = row
            state.held += 1
            write_inputs(row, inputs)
            scored = attend(network, inputs, state.hidden, work)
            attention = 1.0 if row.present else scored
        _write(row, attention, weighting, rewards[done], counts[done])
        done += 1
    return rewards[:done], counts[:done], finished[:ended], offset


@kernel
def attention_alone(row: Record, network: Network, weighting: int) -> float:
    """For a track outside the live session. The network starts afresh, as it does on a piece of a long session."""
    if weighting != weights.BY_ATTENTION or row.present:
        return weights.guess_attention(row, weighting)
    inputs = np.empty(WIDTH, np.float32)
    write_inputs(row, inputs)
    return attend(network, inputs, np.zeros(2 * HIDDEN, np.float32), np.empty((2, 3 * HIDDEN), np.float32))


@inlined
def _finish(state: Record, held: Rows, finished: Rows, ended: int) -> int:
    for i in range(state.held):
        finished[ended + i] = held[i]
    ended += state.held
    state.held = 0
    return ended


@inlined
def _write(row: Record, attention: float, weighting: int, reward: Record, count: Record) -> None:
    liked = weights.weight(attention, row.relevance)
    reward.listener, reward.offset, reward.serial, reward.kind = row.listener, row.offset, row.serial, row.kind
    reward.attention, reward.weight, reward.seconds, reward.late = attention, liked, row.at // 1000, row.late
    count.offset, count.at, count.kind, count.track = row.offset, row.at, row.kind, row.track
    count.familiarity, count.habit, count.fresh, count.influence = row.familiarity, row.habit, row.fresh, row.influence
    count.heard = 0.0 if row.finished else weights.heard(row.kind, attention, liked, weighting)
    for back in range(BEFORE):
        count.before[back] = row.before[back]
