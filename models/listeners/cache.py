"""Keeps the state of recently active listeners in memory, in front of the table that holds everyone's."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

T = TypeVar("T")

Load = Callable[[bytes], bytes | None]
Writes = dict[bytes, bytes | None]  # by table key; None deletes
ListenerWrites = dict[int, Writes]  # by listener key, or 0 for the partition's own; to be stored all or none

MAX_CACHED = 2048  # in one partition
_LISTENER_KEY = re.compile(rb"[0-9a-f]{16}\.")


def nothing_stored(_: bytes) -> None:
    """The `load` of a core that has no table."""


def table_key(listener: int, kind: bytes, page: int | None = None) -> bytes:
    return b"%016x.%s" % (listener, kind) if page is None else b"%016x.%s.%d" % (listener, kind, page)


def listener_of(key: bytes) -> int | None:
    """Whose table key this is, if any listener's."""
    return int(key[:16], 16) if _LISTENER_KEY.match(key) else None


class MemoryTable:
    """A `load` that is in memory itself, so a cache in front of it gains nothing by letting listeners go."""

    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}

    def __call__(self, key: bytes) -> bytes | None:
        return self._values.get(key)

    def apply(self, writes: Mapping[bytes, bytes | None]) -> None:
        for key, value in writes.items():
            if value is None:
                self._values.pop(key, None)
            else:
                self._values[key] = value

    def in_order(self) -> Iterator[tuple[bytes, bytes]]:
        return iter(sorted(self._values.items()))


class ListenerCache(Generic[T]):
    def __init__(
        self,
        load: Load,
        read: Callable[[int], T],
        write: Callable[[int, T], Writes],
        release: Callable[[T], None] = lambda _: None,
    ) -> None:
        self._load = load
        self._evicting = not isinstance(load, MemoryTable)
        self._read, self._write, self._release = read, write, release
        self._states: OrderedDict[int, T] = OrderedDict()  # least recently used first
        self._dirty: set[int] = set()
        self._erased: ListenerWrites = {}

    def __len__(self) -> int:
        return len(self._states)

    def get(self, listener: int) -> T:
        state = self._states.get(listener)
        if state is None:
            state = self._states[listener] = self._read(listener)
        else:
            self._states.move_to_end(listener)
        return state

    def peek(self, listener: int) -> T | None:
        return self._states.get(listener)

    def changed(self, *listeners: int) -> None:
        self._dirty.update(listeners)

    def erase(self, listener: int, keys: list[bytes], blank: T) -> None:
        """Deletes a listener's keys. `blank` stands in until then, so that the table is not read again."""
        if (state := self._states.get(listener)) is not None:
            self._release(state)
        self._states[listener] = blank
        self._dirty.discard(listener)
        if isinstance(self._load, MemoryTable):
            self._load.apply(dict.fromkeys(keys))
        elif self._load is not nothing_stored:
            self._erased.setdefault(listener, {}).update(dict.fromkeys(keys))
        self.discard(listener)

    def discard(self, listener: int) -> None:
        """Frees a state that holds nothing, unless it stands for changes that the table has yet to get."""
        if listener in self._states and listener not in self._dirty and listener not in self._erased:
            self._release(self._states.pop(listener))

    def changes(self, crowded: Callable[[], bool] = lambda: False) -> ListenerWrites:
        """What must be written since the last call. Listeners whom an earlier call saved may now leave memory."""
        changes, self._erased = self._erased, {}
        for listener in self._dirty:
            changes.setdefault(listener, {}).update(self._write(listener, self._states[listener]))
        self._dirty.clear()
        while self._evicting and self._states and (len(self._states) > MAX_CACHED or crowded()):
            if next(iter(self._states)) in changes:
                break
            self._release(self._states.popitem(last=False)[1])
        return changes


class Slots:
    """Hands out the rows of an array, the most recently freed first."""

    def __init__(self) -> None:
        self.used = 0
        self._free: list[int] = []

    def take(self) -> int:
        if self._free:
            return self._free.pop()
        self.used += 1
        return self.used - 1

    def give(self, slot: int) -> None:
        self._free.append(slot)
