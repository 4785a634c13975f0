"""Working memory: what the steps hold beside their tables and models, such as an optimiser's moments.

A worker loses it at every restart, to little effect. A saved `Recommender` keeps it, so as to go on exactly. This is
the one file that knows the steps' private fields, and tests/test_saving.py fails when one that matters is missing.
"""

from collections import deque
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from ...schemas.internal import Arrays, Snapshot, pack, unpack
from ...schemas.wire import Track
from ..kernels import grown
from ..listeners.store import _install
from ..steps.loop import LocalPartition, Loop

# By dotted path, the type of each field. `*` stands for every item of a list.
Fields = dict[str, Any]

LOOP: Fields = {
    "latest": int,
    "_last": int,
    "shared.latest": int,
    "shared.version": int,
    "shared.parameters": dict[str, Arrays],
    "shared.merged": dict[str, dict[int, int]],
    "shared._attention": Arrays,
    "batch._counted": dict[int, int],
    "batch._tracks": dict[str, Track],
    "batch._snapshots": list[Snapshot],
    "batch._newest": dict[str, dict[int, int]],
    "batch._merged": dict[str, dict[int, int]],
    "batch._earlier": dict[str, list[Arrays]],
    "batch._optimiser": Arrays,
    "batch._since_whole": int,
    "batch._pending.size": int,
    "batch._pending.received": dict[int, int],
    "batch._pending._earliest": int,
    "batch._pending._parts": list[list[np.ndarray]],
    "batch._pending._clocks.*._times": list[int],
    "batch._sessions._new_rows": int,
    "batch._baskets.parts": list[np.ndarray],
}
_LEARNER: Fields = {
    "unshared": int,
    "_sample": list[tuple[np.ndarray, np.ndarray]],
    "_sampled": int,
    "_version": int,
    "_last_number": int,
    "_base": Arrays,
    "_sent": Arrays,
    "_marks": dict[int, Arrays],
}
PARTITION: Fields = {
    "offset": int,
    "sessions._clock._times": list[int],
    "relevance._offset": int,
    "relevance._period": int,
    "relevance._promotion": np.ndarray,
    "relevance.asker._promotion": np.ndarray,
    **{f"relevance.ranker.learners.*.{name}": kind for name, kind in _LEARNER.items()},
}


class Resident(msgspec.Struct):
    """The working memory of one listener."""

    artists: np.ndarray | None = None  # of their history's entries, as they were guessed at the time
    candidates: Arrays = {}  # the set behind their last answer, and each policy's own notes on it
    turn: int | None = None  # their session's place in the queue for expiry
    alone: bool = False  # their partition has had no other listener


@cache
def code_hash() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in sources))


def of_loop(loop: Loop) -> dict[str, bytes]:
    return {path: _packed(getattr(holder, name)) for path, holder, name, _ in _places(loop, LOOP)}


def into_loop(loop: Loop, fields: dict[str, bytes]) -> None:
    for path, holder, name, kind in _places(loop, LOOP):
        _put(holder, name, unpack(fields[path], kind))
    sessions = loop.batch._sessions
    sessions._new_rows = min(sessions._new_rows, sessions._rows)  # `forget` may have taken rows out of the file
    version = loop.shared.version
    loop.shared.pin(None)  # takes up the attention parameters
    loop.shared.version = version


def of_partition(part: LocalPartition) -> dict[str, bytes]:
    fields = {path: _packed(getattr(holder, name)) for path, holder, name, _ in _places(part, _fields_of(part))}
    parameters = [learner.policy.parameters for learner in part.relevance.ranker.learners]
    return fields | {"parameters": pack(parameters), "used": pack(part.relevance._only_listener is not None)}


def into_partition(part: LocalPartition, fields: dict[str, bytes]) -> None:
    """Comes after its listeners."""
    for path, holder, name, kind in _places(part, _fields_of(part)):
        _put(holder, name, unpack(fields[path], kind))
    for learner, saved in zip(part.relevance.ranker.learners, unpack(fields["parameters"], list[Arrays]), strict=True):
        for name, array in saved.items():
            learner.policy.parameters[name][...] = array
    if unpack(fields["used"], bool) and part.relevance._only_listener is None:
        part.relevance._only_listener = -1


def training_sessions(loop: Loop) -> list[np.ndarray]:
    return list(loop.batch._sessions._parts)


def take_training_sessions(loop: Loop, parts: list[np.ndarray]) -> None:
    for rows in parts:
        loop.batch._sessions.add(rows)


class Residents:
    """The working memory of one partition's listeners."""

    def __init__(self, part: LocalPartition) -> None:
        self._part = part
        self._ranker = part.relevance.ranker
        self._turns = {key: turn for turn, key in enumerate(part.sessions._open)}

    def of(self, key: int) -> bytes:
        histories = self._ranker.histories
        resident = Resident(turn=self._turns.get(key), alone=self._part.relevance._only_listener == key)
        if (slot := histories.cache.peek(key)) is not None:
            resident.artists = histories.entries(slot)["artist"]
            if (row := histories.arrays.heads["candidates"][slot]) >= 0:
                resident.candidates = {name: array[row : row + 1] for name, array in self._by_set().items()}
        return pack(resident)

    def put(self, key: int, data: bytes) -> None:
        """The listener's table records must be there."""
        resident: Resident = unpack(data, Resident)
        histories = self._ranker.histories
        if resident.artists is not None:
            slot = histories.cache.get(key)
            entries = histories.entries(slot)
            entries["artist"] = resident.artists[len(resident.artists) - len(entries) :]
            histories.arrays.heads["cells"][slot] += len(np.unique(entries["artist"]))  # room for them in the index
            _install(histories.arrays, histories.lists, slot, entries)
            if resident.candidates:
                [row] = histories.arrays.heads["candidates"][slot : slot + 1] = self._ranker.buffers.take(1)
                for name, array in self._by_set().items():
                    array[row] = resident.candidates[name][0]
        if resident.turn is not None:
            self._turns[key] = resident.turn
        if resident.alone:
            self._part.relevance._only_listener = key

    def queue(self) -> None:
        """Ends the calls of `put`."""
        sessions = self._part.sessions
        for key in sorted(self._turns, key=self._turns.__getitem__):
            sessions._open[key] = sessions._listeners.get(key).session

    def _by_set(self) -> Arrays:
        """The arrays that have a row for each candidate set."""
        sets = self._ranker.buffers.sets
        arrays = sets._asdict()
        for arm, learner in enumerate(self._ranker.learners):
            for name in learner.policy.working_by_set:
                arrays[f"{arm}.{name}"] = array = grown(getattr(learner.policy, name), len(sets.size))
                setattr(learner.policy, name, array)
        return arrays


def _fields_of(part: LocalPartition) -> Fields:
    return PARTITION | {
        f"relevance.ranker.learners.{arm}.policy.{path}": type(attrgetter(path)(learner.policy))
        for arm, learner in enumerate(part.relevance.ranker.learners)
        for path in learner.policy.working
    }


def _places(root: object, fields: Fields) -> Iterator[tuple[str, Any, str, Any]]:
    """Each field's full path, the object that has it, its name there, and its type."""
    for path, kind in fields.items():
        *steps, name = path.split(".")
        holders: dict[str, Any] = {"": root}
        for step in steps:
            holders = {
                f"{start}{key}.": holder[key] if isinstance(key, int) else getattr(holder, key)
                for start, holder in holders.items()
                for key in (range(len(holder)) if step == "*" else [int(step) if step.isdigit() else step])
            }
        yield from ((start + name, holder, name, kind) for start, holder in holders.items())


def _packed(value: Any) -> bytes:
    return pack(list(value) if isinstance(value, deque) else value)


def _put(holder: object, name: str, value: Any) -> None:
    present = getattr(holder, name)
    if isinstance(present, np.ndarray):
        present[...] = value  # kernels hold views of it
    else:
        setattr(holder, name, deque(value, present.maxlen) if isinstance(present, deque) else value)
