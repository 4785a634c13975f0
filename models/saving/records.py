"""Makes the lasting records of a saved state, whether from a loop or from a pipeline's topics."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from ...schemas.internal import Model
from ...schemas.saved import Counts, Listeners, Record, SavedListener
from ..listeners.cache import listener_of, table_key
from ..rows import COUNT, joined, picked

T = TypeVar("T")

RECORD_BYTES = 2**20  # about how much of the listeners goes into one record
RECORD_TRACKS = 256  # each may have a long vector
RECORD_COUNTS = 2048


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def latest_time(records: Iterable[Record]) -> int:
    """Of the latest event that the records count, in milliseconds; or 0."""
    counts = (
        each.counts if isinstance(each, Model) else each.rows for each in records if isinstance(each, Model | Counts)
    )
    return max((int(rows["at"].max(initial=0)) for rows in counts), default=0)


def saved_model(model: Model) -> Model:
    return replace(model, merged={}, counted={})


def saved_counts(parts: Sequence[np.ndarray]) -> Iterator[Counts]:
    rows = joined(parts) if parts else np.zeros(0, COUNT)
    rows = picked(rows, np.argsort(rows["at"], kind="stable"))
    rows["offset"] = np.arange(-len(rows), 0)
    return (Counts(rows[start : start + RECORD_COUNTS]) for start in range(0, len(rows), RECORD_COUNTS))


def saved_listeners(records: Iterable[tuple[bytes, bytes]]) -> Iterator[SavedListener]:
    """Groups table records, which are in the order of their keys. Those of no listener are left out."""
    for key, group in groupby(records, lambda record: listener_of(record[0])):
        if key is not None:
            own = dict(group)
            if session := own.get(name := table_key(key, b"session")):
                own[name] = _without_offset(session)
            yield SavedListener(key, own)


def in_records(listeners: Iterable[SavedListener]) -> Iterator[Listeners]:
    held, size = [], 0
    for listener in listeners:
        held.append(listener)
        size += sum(map(len, listener.records.values())) + len(listener.working or b"")
        if size >= RECORD_BYTES:
            yield Listeners(held)
            held, size = [], 0
    if held:
        yield Listeners(held)


def _without_offset(session: bytes) -> bytes:
    """Its first field is an offset in the events topic, below which a worker drops events as replayed."""
    fields = msgspec.msgpack.decode(session[1:], type=list[msgspec.Raw])
    return session[:1] + msgspec.msgpack.encode([-1, *fields[1:]])
