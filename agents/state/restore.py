"""Fills a pipeline's topics from a saved state.

A mark in the layout topic is written first and taken away last. No worker starts while it is there, and a later
restore that finds it begins again.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from faust.types import TP

from ...models.listeners.erasures import Erasures
from ...models.rows import POSITIVE, key_of
from ...models.saving.erasure import predates_erasure
from ...models.saving.records import RECORD_TRACKS, chunks
from ...schemas.cluster import Cluster
from ...schemas.errors import SkipwiseError
from ...schemas.internal import CountDeltas, Model, pack
from ...schemas.saved import (
    Counts,
    Erased,
    Listeners,
    Parameters,
    Pin,
    Profiles,
    Record,
    SavedListener,
    Sightings,
    Tracks,
)
from ...schemas.settings import Settings
from ...schemas.wire import Track
from ...streams.connection import admin
from ...streams.disk_table import DiskTables
from ...streams.erasure import ErasureLog, fact_record
from ...streams.lag import committed_offsets, describe_group
from ...streams.layout import create_topics, is_restoring, is_started, mark_restoring, record_partitions, topic_ids
from ...streams.model_store import PIN, write_model
from ...streams.outbox import Outbox, Records, new_producer
from ...streams.reader import Reader, open_reader
from ...streams.saved import StateFile
from ...streams.settings import record_settings, recorded_settings
from ...streams.topics import (
    ATTENTION_TABLE,
    BATCH,
    BATCH_TABLE,
    CHANGELOGS,
    ERASURES,
    EVENTS,
    INTERNAL,
    LAYOUT,
    LISTENERS,
    MODEL_CHUNKS,
    MODELS,
    POSITIVES,
    PROFILES,
    PUBLIC,
    RECORDINGS,
    REWARDS,
    SESSIONS_TABLE,
    TOKENS,
    TRACKS,
    Topic,
    delete_topics,
    grow_topics,
    partition_of,
)
from ..runtime.inbox import PAGE_BYTES, Inbox
from ..runtime.lease import POSITIONS, pack_positions
from ..runtime.notes import hashed, note_key
from .homes import home_key, partitions_of, read_home
from .profiles import TopicProfiles

_HOLD_STATE = (*CHANGELOGS, MODELS, MODEL_CHUNKS, POSITIVES, REWARDS, BATCH)


@dataclass
class Report:
    partitions: int
    model: int = 0
    listeners: int = 0
    tracks: int = 0
    superseded: int = 0  # tracks and profiles that their topic already had
    resumed: bool = False  # the events topic is the backup's own, and workers go on where the backup ended
    expired: int = 0  # events since the backup that retention has removed
    erased: int = 0  # listeners left out, since they were erased after the state was saved


async def restore(
    cluster: Cluster, state: StateFile, replace: bool = False, on_record: Callable[[], None] = lambda: None
) -> Report:
    """With `replace`, whatever state the topics hold is deleted.

    The public topics always keep their records, and the pipeline its settings and erasures.
    """
    async with open_reader(cluster) as reader:
        await _prepare(reader, replace)
        with TemporaryDirectory(prefix="skipwise-") as scratch, DiskTables(Path(scratch)) as tables:
            async with new_producer(cluster) as producer:
                writer = _Writer(reader, state, Outbox(producer), tables)
                await writer.begin()
                for record in state:
                    await writer.write(record)
                    on_record()
                await writer.finish()
    if not is_started(cluster):
        defaults, recorded = Settings().by_name(), recorded_settings(cluster)
        saved = state.header.settings.by_name().items()
        record_settings(cluster, {name: value for name, value in saved if value != defaults[name]} | recorded)
    record_partitions(cluster)
    mark_restoring(cluster, False)
    return writer.report


async def _prepare(reader: Reader, replace: bool) -> None:
    cluster = reader.cluster
    with admin(cluster) as client:
        running = describe_group(client, cluster.group)[1]
    again = is_restoring(cluster)
    for topic in () if replace or again else _HOLD_STATE:
        if any(span.stop for span in (await reader.spans(topic)).values()):
            raise SkipwiseError(
                f"{topic.name(cluster)} already holds state: restore under another --prefix, or stop the workers and "
                "add --replace, which deletes that state"
            )
    if running:
        raise SkipwiseError(f"workers are running under {cluster.prefix!r}: stop them, and wait until `lag` shows none")
    if replace or again:
        _clear(reader, again)
    create_topics(cluster)
    mark_restoring(cluster, True)
    reader.describe()


def _clear(reader: Reader, marked: bool) -> None:
    """Whatever can be refused comes first, and a refusal leaves a pipeline that workers can start on."""
    cluster = reader.cluster
    before = {topic for topic in INTERNAL if reader.partitions(topic)}
    grow_topics(cluster, PUBLIC)
    create_topics(cluster, (*PUBLIC, LAYOUT))
    mark_restoring(cluster, True)
    try:
        delete_topics(cluster, [topic for topic in INTERNAL if topic not in (LAYOUT, ERASURES, TOKENS, RECORDINGS)])
    except SkipwiseError:  # such as a missing right
        reader.describe()
        mark_restoring(cluster, marked or not all(map(reader.partitions, before)))
        raise


class _Writer:
    def __init__(self, reader: Reader, state: StateFile, outbox: Outbox, tables: DiskTables) -> None:
        self._reader, self._cluster, self._header = reader, reader.cluster, state.header
        self._outbox = outbox
        self._tracks = tables.new()  # the keys that the tracks topic already has
        self._log = ErasureLog.read_all(self._cluster)
        self._saved_erasures = Erasures()
        if isinstance(first := next(iter(state), None), Erased):
            self._saved_erasures.update(first.times)
            self._log.facts.update(first.times)
        self._profiles = TopicProfiles(reader, outbox, self._log.facts, tables)
        self._homes = range(self._cluster.partitions)
        self._inbox, self._pages = Inbox({}), 0
        self._sighted: dict[int, Track] = {}
        origin = state.header.origin
        # The backup's own topics hold all that it took from them, or else what has replaced or erased that since.
        ids = topic_ids(self._cluster, (EVENTS, LISTENERS, TRACKS))
        self._own = {topic for topic, id_ in ids.items() if origin and origin.topic_ids.get(topic.suffix) == id_}
        self.report = Report(self._cluster.partitions, resumed=EVENTS in self._own)

    async def begin(self) -> None:
        """Records the state's erasures beside the pipeline's, and closes open requests: this carries them out."""
        facts = (fact_record(name, at) for name, at in self._log.facts.times.items())
        self._put(ERASURES, 0, [*facts, *((key, None) for key in self._log.open)])
        await self._profiles.read()
        if TRACKS not in self._own:
            async for records in self._reader.whole(TRACKS):
                self._tracks.apply({record.key: b"1" for record in records if record.key})

    async def write(self, record: Record) -> None:
        match record:
            case Tracks(tracks, retired):
                # A retired track's tombstone follows its description, which a model may lack.
                values = [(track.track, msgspec.json.encode(track)) for track in tracks]
                self._publish(TRACKS, [*values, *((name, None) for name in retired)])
                self.report.tracks += len(tracks)
            case Profiles(profiles):
                kept = (each for each in profiles if not self._erased_since(key_of(each.listener)))
                self._publish(LISTENERS, [(profile.listener, msgspec.json.encode(profile)) for profile in kept])
            case Model():
                self.report.model = (await write_model(self._outbox, self._cluster, record)).number
            case Pin(model):
                await write_model(self._outbox, self._cluster, model, PIN)
            case Sightings(tracks):
                self._sighted |= {key_of(track.track): track for track in tracks}
                notes = [(note_key(b"track", hashed(track.track)), pack(track)) for track in tracks]
                for home in self._homes:
                    self._put(SESSIONS_TABLE, home, notes)
            case Counts(rows):
                tracks = [self._sighted.pop(key) for key in np.unique(rows["track"]).tolist() if key in self._sighted]
                self._pages += 1  # negative offsets keep these pages before, and apart from, all that are to come
                self._inbox.add(-self._pages, PAGE_BYTES, CountDeltas(0, rows, tracks, np.zeros(0, POSITIVE)))
                self._put(BATCH_TABLE, 0, self._inbox.changes().items())
            case Parameters(number, records):
                for home in self._homes[number :: self._header.partitions]:
                    self._put(SESSIONS_TABLE, home, records.items())
            case Listeners(listeners):
                for listener in listeners:
                    if predates_erasure(listener, self._log.facts, self._saved_erasures):
                        self.report.erased += 1
                    else:
                        self._place(self._profiles.laid_over(listener))
                        self.report.listeners += 1
        await self._outbox.flush()

    async def finish(self) -> None:
        """Adds the listeners who have only a profile. Then says where each input is to be read from, since the
        group's commits may be those of a replaced state."""
        cluster, origin = self._cluster, self._header.origin
        starts = {TP(topic.name(cluster), home): 0 for topic in (POSITIVES, REWARDS, PROFILES) for home in self._homes}
        for chunk in chunks(self._profiles.others(), RECORD_TRACKS):
            for listener in chunk:
                self._place(listener)
            await self._outbox.flush()
        starts |= {TP(LISTENERS.name(cluster), number): end for number, end in self._profiles.ends.items()}
        if origin and EVENTS in self._own:
            for number, span in (await self._reader.spans(EVENTS)).items():
                start = starts[TP(EVENTS.name(cluster), number)] = origin.offsets[EVENTS.suffix].get(number, 0)
                self.report.expired += max(0, span.start - start)
                self._inbox.through |= {number: start} if number in self._homes else {}
        else:  # The workers go on where the group was, and a backup before their first checkpoint must say so too.
            with admin(cluster) as client:
                commits = committed_offsets(client, cluster.group).items()
            ends = await self._reader.spans(EVENTS)
            starts |= {
                TP(*tp): offset
                for tp, offset in commits
                if tp.topic == EVENTS.name(cluster) and offset <= ends.get(tp.partition, range(0)).stop
            }
        for home in self._homes:
            own = {tp: start for tp, start in starts.items() if tp.partition % len(self._homes) == home}
            self._put(SESSIONS_TABLE, home, [(POSITIONS, pack_positions(own, home))])
        start = pack_positions({TP(BATCH.name(cluster), 0): 0}, 0)
        self._put(BATCH_TABLE, 0, [*self._inbox.changes().items(), (POSITIONS, start)])
        await self._outbox.flush()

    def _erased_since(self, listener: int) -> bool:
        return self._log.facts.time_of(listener) > self._saved_erasures.time_of(listener)

    def _place(self, listener: SavedListener) -> None:
        for home in partitions_of(read_home(listener.records.get(home_key(listener.key))), len(self._homes)):
            for key, value in listener.records.items():
                self._put(ATTENTION_TABLE if key.endswith(b".attention") else SESSIONS_TABLE, home, [(key, value)])

    def _publish(self, topic: Topic, records: list[tuple[str, bytes | None]]) -> None:
        if topic in self._own:
            return
        by_partition, present = defaultdict(list), self._tracks if topic is TRACKS else self._profiles.newest.get
        for name, value in records:
            if present(key := name.encode()):
                self.report.superseded += 1
            else:
                by_partition[partition_of(key, len(self._homes))].append((key, value))
        for partition, own in by_partition.items():
            self._put(topic, partition, own)

    def _put(self, topic: Topic, partition: int, records: Records) -> None:
        self._outbox.put(topic.name(self._cluster), partition, records)
