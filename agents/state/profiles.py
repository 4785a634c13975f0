"""Lays the listeners topic over saved listeners, so that no answer after a restore breaks a filter."""

from collections.abc import Iterator
from functools import cached_property

from ...models.listeners.erasures import Erasures
from ...models.rows import key_of
from ...models.saving.records import RECORD_TRACKS, chunks
from ...models.shared import Shared
from ...models.steps.relevance import Relevance
from ...models.steps.sessions import Sessions
from ...schemas.parsing import parse_listener
from ...schemas.saved import SavedListener
from ...schemas.settings import Settings
from ...schemas.wire import Listener
from ...streams.disk_table import DiskTables
from ...streams.erasure import BARRIER
from ...streams.outbox import Outbox
from ...streams.public import PublicCopy
from ...streams.reader import Reader
from ...streams.topics import LISTENERS, SESSIONS_TABLE, partition_of
from ..runtime.notes import hashed, profile_note
from ..runtime.router import arrival_note


class TopicProfiles:
    """Does to the tables what workers would do on reading the topic, and with the steps' own code."""

    def __init__(self, reader: Reader, outbox: Outbox, erasures: Erasures, tables: DiskTables) -> None:
        self.ends: dict[int, int] = {}  # by partition, where the workers are to go on reading
        self.newest = PublicCopy(LISTENERS, tables.new())
        self._unplaced = tables.new()  # by their hashes, the ids in `newest` whose listeners are not in the tables yet
        self._reader, self._cluster, self._outbox, self._erasures = reader, reader.cluster, outbox, erasures
        self._records: dict[bytes, bytes] = {}  # of the listener whom the steps are working on

    async def read(self) -> None:
        async for records in self._reader.whole(LISTENERS):
            self.newest.add(records)
        for chunk in chunks(self.newest, RECORD_TRACKS):
            self._unplaced.apply({hashed(key.decode(errors="replace")): key for key, _ in chunk})
        self.ends = {number: self._reader.position(LISTENERS, number) for number in self._reader.partitions(LISTENERS)}
        arrivals = [arrival_note(LISTENERS, number, end - 1) for number, end in self.ends.items() if end]
        for home in range(self._cluster.partitions):
            self._outbox.put(SESSIONS_TABLE.name(self._cluster), home, arrivals)

    def laid_over(self, listener: SavedListener) -> SavedListener:
        """The listener with the topic's profile, if it has one, in place of their own."""
        if key := self._unplaced(name := b"%016x" % listener.key):
            self._unplaced.apply({name: None})
            if profile := self._take(key):
                return self._with(profile, listener.records)
        return listener

    def others(self) -> Iterator[SavedListener]:
        """The listeners who have a profile and nothing else."""
        for _, key in self._unplaced.in_order():
            if (profile := self._take(key)) and profile != Listener(profile.listener):
                yield self._with(profile, {})

    def _take(self, key: bytes) -> Listener | None:
        """The profile under this key, noted as applied. None if it went with an erasure."""
        name, record, cluster = key.decode(errors="replace"), self.newest.get(key), self._cluster
        erased = self._erasures.time_of(key_of(name))
        if record is None or record.value is None:
            return Listener(name) if record and record.source.timestamp > erased else None
        if record.source.precedes(erased):  # as after `forget --state`
            for partition in self.ends:
                self._outbox.put(LISTENERS.name(cluster), partition, [(key, None)], [BARRIER])
            return None
        profile, home = parse_listener(key, record.value), partition_of(key, cluster.partitions)
        self._outbox.put(SESSIONS_TABLE.name(cluster), home, [profile_note(profile, record.source)])
        return profile

    def _with(self, profile: Listener, records: dict[bytes, bytes]) -> SavedListener:
        (sessions, relevance), key, self._records = self._steps, key_of(profile.listener), records
        sessions.set_profile(profile)
        relevance.set_filters(profile)
        changed = records | sessions.changes().get(key, {}) | relevance.changes().get(key, {})
        return SavedListener(key, {name: value for name, value in changed.items() if value})

    @cached_property
    def _steps(self) -> tuple[Sessions, Relevance]:
        def load(key: bytes) -> bytes | None:
            return self._records.get(key)

        shared = Shared(Settings())
        return Sessions(shared, 0, load), Relevance(shared, 0, load)
