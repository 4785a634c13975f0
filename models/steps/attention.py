"""The attention step: scores each track, turns plays into weights, and hands the tracks on for training."""

import numpy as np

from ...schemas.internal import CountDeltas, Positives, Rewards, pack, unpack
from ..attention import weights
from ..attention.curve import attention_of
from ..attention.paper.states import NetworkStates
from ..kernels import Record, Rows, inlined, kernel
from ..listeners.baskets import later_than
from ..listeners.cache import ListenerWrites, Load, nothing_stored
from ..rows import BEFORE, COUNT, END, FORGET, REWARD, blank, picked
from ..shared import Shared

HALF_WORN = 32  # a listener's earlier events with a track
_OFFSET = b"offset"
_NOT_SCORED = np.zeros(0, np.float32)


class Attention:
    """One partition's attention."""

    def __init__(self, shared: Shared, partition: int, load: Load = nothing_stored) -> None:
        self.partition = partition
        self._shared = shared
        self._weighting = weights.WEIGHTINGS[shared.settings.learning.weighting]
        self._states = NetworkStates(load)
        self._offset: int = unpack(stored, int) if (stored := load(_OFFSET)) else -1
        self._saved_offset = self._offset

    def step(self, positives: Positives) -> tuple[Rewards, CountDeltas]:
        """Applies each row once: rows first arrive in offset order, so one at or below the newest is a repeat."""
        rows, erased, network = positives.rows, [], self._shared.network
        baskets = later_than(positives.baskets, self._offset)
        if len(rows) and rows["offset"].item(0) <= self._offset:
            rows = picked(rows, rows["offset"] > self._offset)
        if max(rows["kind"].tolist(), default=0) >= END:
            notices = picked(rows, rows["kind"] == FORGET)
            rows, erased = picked(rows, rows["kind"] < END), notices["listener"].tolist()
            self._offset = max([self._offset, *notices["offset"].tolist()])
        if len(rows):
            self._offset = max(self._offset, rows["offset"].item(-1))
        scored = self._states.score(network, rows) if network else _NOT_SCORED
        rewards, counts = blank(len(rows), REWARD), blank(len(rows), COUNT)
        _weigh(rows, scored, self._shared.curve, self._weighting, rewards, counts)
        for key in erased:
            self.forget(key)
        trained_on = rows if self._weighting == weights.BY_ATTENTION else rows[:0]
        deltas = CountDeltas(self.partition, counts, positives.tracks, trained_on, baskets)
        return Rewards(self.partition, rewards), deltas

    def forget(self, key: int) -> None:
        self._states.forget(key)

    def changes(self) -> ListenerWrites:
        changes = self._states.changes()
        if self._offset != self._saved_offset:
            changes[0] = {_OFFSET: pack(self._offset)}
            self._saved_offset = self._offset
        return changes


@kernel
def _weigh(rows: Rows, scored: np.ndarray, curve: np.ndarray, weighting: int, rewards: Rows, counts: Rows) -> None:
    """`scored`, unless it is empty, is the attention by the paper's network."""
    for i in range(len(rows)):
        attention = scored[i] if len(scored) else attention_of(rows[i], curve, weighting)
        _write(rows[i], attention, weighting, rewards[i], counts[i])


@inlined
def _write(row: Record, attention: float, weighting: int, reward: Record, count: Record) -> None:
    liked = weights.weight(attention, row.relevance)
    reward.listener, reward.offset, reward.serial, reward.kind = row.listener, row.offset, row.serial, row.kind
    reward.attention, reward.weight, reward.seconds, reward.late = attention, liked, row.at // 1000, row.late
    count.offset, count.at, count.kind, count.track = row.offset, row.at, row.kind, row.track
    count.familiarity, count.habit, count.fresh, count.influence = row.familiarity, row.habit, row.fresh, row.influence
    count.heard = 0.0 if row.finished else weights.heard(row.kind, attention, liked, weighting)
    # Listeners count, not plays: repeats add up to a bounded sum, and a loop adds nothing.
    count.worn = 1 - row.fresh / (1 + (row.familiarity / HALF_WORN) ** 2)
    for back in range(BEFORE):
        count.before[back] = row.before[back]
