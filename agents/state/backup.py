"""Reads a pipeline, running or not, into a saved state.

Each partition's listeners are as of one checkpoint, whose offsets the state records. The track counts are made to
match: they hold every event before those offsets and none after, though they reach the batch agent by another way.

1. Read the batch agent's table, and then the models, which can only be ahead of it.
2. Read each partition's tables, up to a checkpoint that has all the events that the models hold.
3. Read the batch topic, until the counts of all the events in those checkpoints have come.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faust.types import TP
from msgspec.structs import replace

from ...models.listeners.cache import listener_of, table_key
from ...models.listeners.erasures import Erasures
from ...models.rows import key_of, picked
from ...models.saving.erasure import predates_erasure
from ...models.saving.records import RECORD_TRACKS, chunks, in_records, saved_counts, saved_listeners, saved_model
from ...models.training.pending import PendingCounts
from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ...schemas.internal import CountDeltas, Model, pack, unpack
from ...schemas.parsing import parse_listener, parse_track
from ...schemas.saved import Erased, Header, Origin, Parameters, Pin, Profiles, Record, SavedListener, Sightings, Tracks
from ...schemas.settings import Settings
from ...schemas.wire import Listener, Track
from ...streams.connection import admin
from ...streams.disk_table import DiskTable, DiskTables
from ...streams.erasure import ErasureLog
from ...streams.files import replacing, scratch_beside
from ...streams.lag import describe_group
from ...streams.layout import check_restored, recorded_partitions, topic_ids
from ...streams.model_store import ModelIndex
from ...streams.public import PublicCopy
from ...streams.reader import Reader, Records, newest, open_reader
from ...streams.saved import check_replaceable, write_state
from ...streams.settings import recorded_settings
from ...streams.topics import (
    ATTENTION_TABLE,
    BATCH,
    BATCH_TABLE,
    EVENTS,
    LISTENERS,
    SESSIONS_TABLE,
    TRACKS,
    Topic,
    partition_of,
)
from ..runtime import inbox
from ..runtime.home import through
from ..runtime.lease import POSITIONS, read_positions
from ..runtime.notes import note_key
from .homes import home_key, partitions_of, read_home

PATIENCE_SECONDS = 90  # for running workers to come to a checkpoint, and for the counts that are on their way

Show = Callable[[str, int, int | None, str], None]  # a verb, how many are done, of how many, and of what


@dataclass
class Report:
    partitions: int
    offsets: dict[int, int]
    model: int = 0
    listeners: int = 0
    unnamed: int = 0  # of those, how many have no known id: see homes.py
    inexact: int = 0  # at most so many events are in the track counts and not in the histories, or the reverse


async def backup(cluster: Cluster, settings: Settings, path: Path, show: Show = lambda *_: None) -> Report:
    """`settings` stand in for those that the pipeline has not recorded."""
    check_replaceable(path)
    check_restored(cluster)
    if (partitions := recorded_partitions(cluster)) is None:
        raise SkipwiseError(f"there is no pipeline under {cluster.prefix!r}: check --prefix")
    with scratch_beside(path) as scratch, DiskTables(scratch) as tables:
        async with open_reader(replace(cluster, partitions=partitions)) as reader:
            copy = _Copy(reader, tables, scratch, show)
            await copy.read()
        write_state(path, copy.records(settings, recorded_settings(cluster)))
    return copy.report


class _Copy:
    """Keeps on disk what it has read, since a changelog may change a key until its very end."""

    def __init__(self, reader: Reader, tables: DiskTables, scratch: Path, show: Show) -> None:
        self._reader, self._cluster, self._scratch, self._show = reader, reader.cluster, scratch, show
        self.report = Report(self._cluster.partitions, {})
        self._homes = [tables.new() for _ in range(self._cluster.partitions)]
        self._public = {topic: PublicCopy(topic, tables.new()) for topic in (TRACKS, LISTENERS)}
        self._offsets: dict[Topic, dict[int, int]] = {EVENTS: self.report.offsets, LISTENERS: {}}
        self._models: list[Path] = []
        self._policies: list[str] = []
        self._counted: dict[int, int] = {}
        self._pending = PendingCounts(self._cluster.partitions)
        self._sighted: dict[str, Track] = {}
        self._erased: set[int] = set()
        self._erasures = self._settled = Erasures()  # all, and those requested before the tables were read
        self._read = 0

    async def read(self) -> None:
        earlier = ErasureLog.read_all(self._cluster)
        profiles_before = await self._reader.spans(LISTENERS)
        batch_table = await self._in_memory(BATCH_TABLE)
        await self._read_models()
        for number in range(len(self._homes)):
            await self._read_home(number)
        await self._read_counts(batch_table)
        for topic, copy in self._public.items():
            async for records in self._shown(self._reader.whole(topic)):
                copy.add(records)
        # A profile that came since may have been on its way from one partition to another. Applying it twice is safe.
        read = self._offsets[LISTENERS]
        read |= {number: min(read.get(number, 0), span.stop) for number, span in profiles_before.items()}
        self._erasures = ErasureLog.read_all(self._cluster).facts
        self._settled = earlier.facts
        for erasure in earlier.open.values():
            if erasure.offset >= self.report.offsets.get(erasure.partition, 0):
                self._erased.add(key_of(erasure.listener))
        if any(map(_lacks_names, self._homes)):
            await self._find_names()

    def records(self, given: Settings, recorded: Mapping[str, Any]) -> Iterator[Record]:
        # Workers of release 0.2 recorded no settings, but their models name the policies.
        trained = dict(zip(("policy", "challenger"), [*self._policies, ""], strict=False)) if self._policies else {}
        settings = Settings.of(given.by_name() | trained | dict(recorded))
        ids = {topic.suffix: id_ for topic, id_ in topic_ids(self._cluster, (EVENTS, LISTENERS, TRACKS)).items()}
        offsets = {topic.suffix: offsets for topic, offsets in self._offsets.items()}
        yield Header(settings, len(self._homes), Origin(self._cluster.prefix, ids, offsets))
        if self._erasures:
            yield Erased(self._erasures.times)
        for chunk in chunks(self._public[TRACKS], RECORD_TRACKS):
            retired = [key.decode(errors="replace") for key, record in chunk if record.value is None]
            yield Tracks([parse_track(key, record.value) for key, record in chunk if record.value], retired)
        for path in self._models:
            yield unpack(path.read_bytes(), Model | Pin)
        yield from map(Sightings, chunks(self._sighted.values(), RECORD_TRACKS))
        yield from saved_counts(self._pending.arrays())
        for number, table in enumerate(self._homes):
            yield Parameters(number, dict(table.in_order(b"parameters.")))
        for record in in_records(self._listeners()):
            self._show("Saved", self.report.listeners, None, "listeners")
            yield record
        yield from map(Profiles, chunks(self._profiles(), RECORD_TRACKS))

    def _profiles(self) -> Iterator[Listener]:
        for key, (source, value) in self._public[LISTENERS]:
            if value and not source.precedes(self._erasures.time_of(key_of(key.decode()))):
                yield parse_listener(key, value)

    async def _in_memory(self, topic: Topic) -> dict[bytes, bytes]:
        table: dict[bytes, bytes | None] = {}
        async for records in self._shown(self._reader.whole(topic)):
            table |= newest(records)
        return {key: value for key, value in sorted(table.items()) if value is not None}

    async def _read_models(self) -> None:
        def keep(record: Model | Pin) -> None:
            self._models.append(self._scratch / f"model-{len(self._models)}")
            with replacing(self._models[-1]) as file:
                file.write(pack(record))

        async with ModelIndex(self._cluster) as index:
            for entry in index.chain():
                model = await index.read(entry)
                self.report.model, self._counted, self._policies = model.number, model.counted, list(model.policies)
                keep(saved_model(model))
            if index.pin:
                keep(Pin(saved_model(await index.read(index.pin))))

    async def _read_home(self, number: int) -> None:
        table, events = self._homes[number], self.report.offsets
        async for _ in self._patiently():
            for topic in (SESSIONS_TABLE, ATTENTION_TABLE):
                async for records in self._shown(self._reader.unread(topic, number)):
                    table.apply(newest(records))
            positions = read_positions(table(POSITIONS), number)
            for topic, offsets in self._offsets.items():
                offsets |= {tp.partition: at for tp, at in positions.items() if tp.topic == topic.name(self._cluster)}
            if events.setdefault(number, 0) > self._counted.get(number, -1):
                break
        self.report.inexact += max(0, self._counted.get(number, -1) + 1 - events[number])
        tracks = (unpack(value, Track) for _, value in table.in_order(note_key(b"track", b"")))
        self._sighted |= {track.track: track for track in tracks}

    async def _read_counts(self, batch_table: dict[bytes, bytes]) -> None:
        stored, events, homes = inbox.Inbox(batch_table), self.report.offsets, range(len(self._homes))
        self._pending.received |= self._counted

        def take(record: inbox.Record) -> None:
            if isinstance(record, CountDeltas):
                self._pending.add(
                    record.partition, picked(record.rows, record.rows["offset"] < events[record.partition])
                )
                self._sighted |= {track.track: track for track in record.tracks}

        def missing() -> int:
            return sum(max(0, events[number] - stored.through.get(number, 0)) for number in homes)

        for record in stored.stored():
            take(record)
        positions = read_positions(batch_table.get(POSITIONS), 0)
        self._reader.skip_to(BATCH, 0, positions.get(TP(BATCH.name(self._cluster), 0), 0))
        async for _ in self._patiently():
            async for records in self._shown(self._reader.unread(BATCH, 0)):
                for message in records:
                    take(record := unpack(message.value or b"", inbox.Record))
                    stored.through[record.partition] = max(through(message), stored.through.get(record.partition, 0))
            if not missing():
                break
        self.report.inexact += missing()

    async def _find_names(self) -> None:
        """Release 0.1 refused a record that was not keyed by its listener."""

        def name(listener: str) -> None:
            key, table = key_of(listener), self._homes[partition_of(listener.encode(), len(self._homes))]
            if table(table_key(key, b"session")) and not isinstance(read_home(table(home_key(key))), str):
                table.apply({home_key(key): pack(listener)})

        for profile in self._profiles():
            name(profile.listener)
        async for records in self._shown(self._reader.whole(EVENTS)):
            for key in {record.key for record in records if record.key}:
                name(key.decode(errors="replace"))

    def _listeners(self) -> Iterator[SavedListener]:
        for number, table in enumerate(self._homes):
            for listener in saved_listeners(table.in_order()):
                # Without a session, only attention is left of a listener whose erasure is under way.
                if listener.key in self._erased or table_key(listener.key, b"session") not in listener.records:
                    continue
                if predates_erasure(listener, self._erasures, self._settled):
                    continue
                key = home_key(listener.key)
                stored = listener.records.get(key)
                if stored is None:
                    listener.records[key] = pack((number, len(self._homes)))
                elif not isinstance(home := read_home(stored), str):
                    # One copy stands for all. If any has gone or has a name, these are out of date.
                    places = partitions_of(home, len(self._homes))
                    if number != places[0] or any(self._homes[other](key) != stored for other in places):
                        continue
                self.report.listeners += 1
                self.report.unnamed += not isinstance(read_home(stored), str)
                yield listener

    async def _shown(self, batches: AsyncIterator[Records]) -> AsyncIterator[Records]:
        async for records in batches:
            self._read += len(records)
            self._show("Read", self._read, None, "records")
            yield records

    async def _patiently(self) -> AsyncIterator[None]:
        """Goes round once, and then for as long as workers may yet bring what is awaited."""
        yield
        deadline = time.monotonic() + PATIENCE_SECONDS
        with admin(self._cluster) as client:
            while time.monotonic() < deadline and describe_group(client, self._cluster.group)[1]:
                await asyncio.sleep(0.3)
                yield


def _lacks_names(table: DiskTable) -> bool:
    listeners = (listener_of(key) for key, _ in table.in_order() if key.endswith(b".session"))
    return any(key is not None and table(home_key(key)) is None for key in listeners)
