"""Working memory: what the steps hold beside their tables and models, such as an optimiser's moments.

A worker loses it at every restart, to little effect. A saved `Recommender` keeps it, so as to go on exactly. Each class
gives its own in `memory` and takes it in `take_memory`, and tests/test_saving.py fails when a field that matters is
missing. Only the code that wrote it reads it, so its form may change freely. What names a listener is saved with that
listener's records, and so is erased with them.
"""

from functools import cache
from pathlib import Path

import msgspec
import xxhash

from ...schemas.internal import pack, unpack
from ..steps.loop import LocalPartition
from ..steps.ranker import HistoryMemory


@cache
def code_hash() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))


class _ListenerMemory(msgspec.Struct):
    history: HistoryMemory | None
    turn: int | None  # their session's place in the queue for expiry
    alone: bool  # their partition has had no other listener


class ListenerMemories:
    """Of one partition."""

    def __init__(self, part: LocalPartition) -> None:
        self._sessions, self._relevance = part.sessions, part.relevance
        self._turns = {key: turn for turn, key in enumerate(part.sessions.open_listeners())}

    def of(self, key: int) -> bytes:
        alone = self._relevance.only_listener == key
        return pack(_ListenerMemory(self._relevance.ranker.memory_of(key), self._turns.get(key), alone))

    def put(self, key: int, data: bytes) -> None:
        """The listener's table records must be there."""
        memory: _ListenerMemory = unpack(data, _ListenerMemory)
        if memory.history:
            self._relevance.ranker.take_memory_of(key, memory.history)
        if memory.turn is not None:
            self._turns[key] = memory.turn
        if memory.alone:
            self._relevance.only_listener = key

    def reopen_sessions(self) -> None:
        """Comes after the last `put`."""
        self._sessions.reopen(sorted(self._turns, key=self._turns.__getitem__))
