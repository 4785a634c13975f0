"""Reads what the pipeline has left in Kafka, and holds it against plain counts of the events that were sent."""

import asyncio
import re
from collections import Counter
from itertools import groupby

import msgspec
from kafka import TopicPartition
from msgspec.structs import replace

from skipwise.agents.runtime.inbox import Inbox
from skipwise.agents.runtime.notes import hashed
from skipwise.models.attention.curve import curve_of
from skipwise.models.listeners.history import CAPACITY
from skipwise.models.shared import Shared
from skipwise.models.steps.batch import Batch
from skipwise.models.steps.loop import Loop
from skipwise.models.steps.sessions import Sessions
from skipwise.models.training.batch_run import Trained
from skipwise.schemas.internal import unpack
from skipwise.schemas.settings import Batches
from skipwise.schemas.worker import Entry
from skipwise.streams.connection import consumer
from skipwise.streams.model_store import PIN, ModelIndex
from skipwise.streams.records import read_spans, whole_topic
from skipwise.streams.topics import BATCH_TABLE, DEAD_LETTERS, MODELS, RECOMMENDATIONS, SESSIONS_TABLE, partition_of

LISTENER_BYTES, EVENT_BYTES = 2048, 48  # what a listener may take of the sessions table


class Answer(msgspec.Struct):
    id: str
    listener: str
    after: str
    model: int


class Audit:
    """Each `check` reads on from where the last one stopped."""

    def __init__(self, cluster, settings):
        self.cluster, self.settings = cluster, settings
        self.answers = {}  # by listener and event id: the first answer's id and time
        self.repeats = 0
        self.models = 0
        self.applied = []  # all events but those that an erasure has kept out
        self.largest = 0, 0  # the bytes and the events of the listener who takes most room
        self._tables = {}
        self._positions = {}
        self._batch = None
        self._answered_by = {}  # by listener and event id, the model's number
        self._curves = {}  # by model

    def check(self, events, erased):
        """The pipeline must be at rest. `erased` has, by listener, how many of `events` came before their erasure."""
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20, "check_crcs": False}
        with consumer(self.cluster, **options) as self._client:
            for letter in self._news(DEAD_LETTERS):
                raise AssertionError(f"a dead letter: {letter.value}")
            self._read_answers()
            self.applied = [event for event in events if (event.listener, event.id) in self.answers]
            standing = [event for event in events if event.listener not in erased]
            barred = [event for place, event in enumerate(events) if place >= erased.get(event.listener, len(events))]
            assert not [each for each in barred if (each.listener, each.id) in self.answers], "an erasure has not held"
            unanswered = [event for event in standing if (event.listener, event.id) not in self.answers]
            assert not unanswered, f"{len(unanswered)} events have no recommendation, such as {unanswered[0]}"
            assert len(self.applied) == len(self.answers), "some answers are to no event"
            self._check_models()
            self._check_listeners(standing, erased)
            self._check_bounds(standing)
            self._check_tracks(self.applied)

    def table(self, topic, partition):
        return self._tables.setdefault(TopicPartition(topic.name(self.cluster), partition), {})

    def weighted_drift(self):
        """How far attention-weighted plays lie from those of the core run undisturbed: in all, and track by track.

        How soon a model comes depends on the machine's load, so each event gets the attention curve of the model
        that answered it.
        """
        loop = Loop(replace(self.settings, batches=Batches(batch_events=10**9)), self.cluster.partitions)
        for model, events in groupby(self.applied, lambda event: self._answered_by[event.listener, event.id]):
            loop.shared.curve = self._curves.get(model, loop.shared.curve) if model else curve_of({})
            loop.feed(list(events))
        found, expected = (_weighted_plays(batch) for batch in (self._batch, loop.batch))
        total = sum(expected.values())
        apart = sum(abs(found[track] - plays) for track, plays in expected.items())
        return abs(sum(found.values()) - total) / total, apart / total

    def _news(self, topic):
        spans = whole_topic(self._client, topic.name(self.cluster))
        yield from read_spans(self._client, {tp: (self._positions.get(tp, 0), end) for tp, (_, end) in spans.items()})
        self._positions |= {tp: end for tp, (_, end) in spans.items()}

    def _read_table(self, topic):
        for record in self._news(topic):
            table = self.table(topic, record.partition)
            table.pop(record.key, None)
            if record.value is not None:
                table[record.key] = record.value

    def _read_answers(self):
        for record in self._news(RECOMMENDATIONS):
            answer = msgspec.json.decode(record.value, type=Answer)
            self.repeats += (answer.listener, answer.after) in self.answers
            first, _ = self.answers.setdefault((answer.listener, answer.after), (answer.id, record.timestamp / 1000))
            self._answered_by[answer.listener, answer.after] = answer.model
            assert answer.id == first, f"two ids answer {answer.after}"

    def _check_models(self):
        for record in self._news(MODELS):
            if record.value and record.key != PIN:
                number = unpack(record.value, Entry).number
                assert number == self.models + 1, f"model {number} follows model {self.models}"
                self.models = number

    def _check_listeners(self, events, erased):
        self._read_table(SESSIONS_TABLE)
        shared, partitions = Shared(self.settings), self.cluster.partitions
        sessions = [Sessions(shared, number, self.table(SESSIONS_TABLE, number).get) for number in range(partitions)]
        expected = dict.fromkeys(erased, (0, 0)) | _count(events, "listener")
        found = {name: sessions[partition_of(name.encode(), partitions)].counts(name) for name in expected}
        _compare("listeners", found, expected)

    def _check_bounds(self, events):
        """Each listener's ids and history stop growing at the history's capacity, and go with an erasure."""
        stored = Counter()
        for number in range(self.cluster.partitions):
            for key, value in self.table(SESSIONS_TABLE, number).items():
                assert not key.startswith(b"\xfffence"), "an erasure has left its fence"
                if owner := re.match(b"[0-9a-f]{16}", key):
                    stored[owner[0]] += len(key) + len(value)
        counts = Counter(hashed(event.listener) for event in events)
        for owner, size in stored.items():
            allowed = counts[owner] and LISTENER_BYTES + EVENT_BYTES * min(counts[owner], CAPACITY)
            assert size <= allowed, f"{counts[owner]:,} events of a listener take {size:,} bytes"
        self.largest = max((size, counts[owner]) for owner, size in stored.items())

    def _check_tracks(self, events):
        self._read_table(BATCH_TABLE)
        batch = self._batch = Batch(self.settings, self.cluster.partitions)

        async def restore():
            async with ModelIndex(self.cluster) as index:
                for entry in index.chain():
                    batch.restore(model := await index.read(entry))
                    self._curves[model.number] = curve_of(model.attention)

        asyncio.run(restore())
        for record in Inbox(dict(sorted(self.table(BATCH_TABLE, 0).items()))).stored():
            batch.receive(record)
        _compare("tracks", batch.track_counts(), _count(events, "track"))


def _weighted_plays(batch):
    job = batch.plan(2**62)
    batch.publish(job, Trained({}, job.attention, {}, {}, []))
    catalogue = batch._catalogue
    return {track: float(catalogue.statistics.totals["heard"][row]) for track, row in catalogue.rows.items()}


def _count(events, field):
    counts = Counter((getattr(event, field), event.type) for event in events)
    return {name: (counts[name, "play"], counts[name, "skip"]) for name, kind in counts if kind != "stop"}


def _compare(what, found, expected):
    wrong = {name: (found.get(name), expected.get(name)) for name in {*found, *expected}}
    wrong = {name: pair for name, pair in wrong.items() if pair[0] != pair[1]}
    assert not wrong, f"{len(wrong)} {what} have wrong counts; found and expected: {list(wrong.items())[:3]}"
