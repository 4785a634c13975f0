"""The state of both GRUs for each listener of one partition, as the attention table keeps it."""

import numpy as np

from ....schemas.internal import pack, unpack
from ...kernels import Rows, grown, kernel
from ...listeners.cache import ListenerCache, ListenerWrites, Load, Slots, Writes, table_key
from .network import HIDDEN, WIDTH, Network, attend, write_inputs


class NetworkStates:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._slots = Slots()
        self._hidden = np.zeros((8, 2 * HIDDEN), np.float32)
        self._listeners = ListenerCache(load, self._read, self._write, self._slots.give)

    def score(self, network: Network, rows: np.ndarray) -> np.ndarray:
        """The attention of each POSITIVE row."""
        keys = rows["listener"].tolist()
        slots = np.fromiter(map(self._listeners.get, keys), np.int32, len(keys))
        self._listeners.changed(*keys)
        return _score(network, rows, slots, self._hidden)

    def forget(self, key: int) -> None:
        self._listeners.erase(key, [table_key(key, b"attention")], self._take_slot(None))

    def changes(self) -> ListenerWrites:
        return self._listeners.changes()

    def _read(self, key: int) -> int:
        stored = self._load(table_key(key, b"attention"))
        return self._take_slot(None if stored is None else unpack(stored, np.ndarray))

    def _take_slot(self, hidden: np.ndarray | None) -> int:
        slot = self._slots.take()
        self._hidden = grown(self._hidden, slot + 1)
        self._hidden[slot] = 0 if hidden is None else hidden
        return slot

    def _write(self, key: int, slot: int) -> Writes:
        return {table_key(key, b"attention"): pack(self._hidden[slot])}


@kernel
def _score(network: Network, rows: Rows, slots: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """For a late track the network starts afresh, as it does on a piece of a long session."""
    scored, inputs = np.empty(len(rows), np.float32), np.empty(WIDTH, np.float32)
    aside, work = np.empty(2 * HIDDEN, np.float32), np.empty((2, 3 * HIDDEN), np.float32)
    for i in range(len(rows)):
        row = rows[i]
        state = aside if row.late else hidden[slots[i]]
        if row.opens or row.late:
            state[:] = 0
        write_inputs(row, inputs)
        attention = attend(network, inputs, state, work)
        scored[i] = 1.0 if row.present else attention
    return scored
