"""Reads what the pipeline has left in Kafka, and holds it against plain counts of the events that were sent."""

import asyncio
from collections import Counter

import msgspec
from kafka import TopicPartition

from skipwise.agents.runtime.inbox import Inbox
from skipwise.models.shared import Shared
from skipwise.models.steps.batch import Batch
from skipwise.models.steps.loop import Loop
from skipwise.models.steps.sessions import Sessions
from skipwise.models.training.batch_run import Trained
from skipwise.schemas.internal import unpack
from skipwise.schemas.worker import Entry
from skipwise.streams.connection import consumer
from skipwise.streams.model_store import PIN, ModelIndex
from skipwise.streams.records import read_spans, whole_topic
from skipwise.streams.topics import BATCH_TABLE, MODELS, RECOMMENDATIONS, SESSIONS_TABLE, partition_of


class Answer(msgspec.Struct):
    id: str
    listener: str
    after: str


class Audit:
    """Each `check` reads on from where the last one stopped."""

    def __init__(self, cluster, settings):
        self.cluster, self.settings = cluster, settings
        self.answers = {}  # by listener and event id: the first answer's id and time
        self.repeats = 0
        self.models = 0
        self._tables = {}
        self._positions = {}
        self._batch = None

    def check(self, events):
        """The pipeline must be at rest."""
        options = {"isolation_level": "read_committed", "fetch_max_wait_ms": 20, "check_crcs": False}
        with consumer(self.cluster, **options) as self._client:
            self._check_answers(events)
            self._check_models()
            self._check_listeners(events)
            self._check_tracks(events)

    def table(self, topic, partition):
        return self._tables.setdefault(TopicPartition(topic.name(self.cluster), partition), {})

    def weighted_drift(self, events):
        """How far attention-weighted plays lie from those of the core run undisturbed: in all, and track by track."""
        loop = Loop(self.settings, self.cluster.partitions)
        loop.feed(events)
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

    def _check_answers(self, events):
        for record in self._news(RECOMMENDATIONS):
            answer = msgspec.json.decode(record.value, type=Answer)
            self.repeats += (answer.listener, answer.after) in self.answers
            first, _ = self.answers.setdefault((answer.listener, answer.after), (answer.id, record.timestamp / 1000))
            assert answer.id == first, f"two ids answer {answer.after}"
        wanted = {(event.listener, event.id) for event in events}
        assert wanted == self.answers.keys(), f"{len(wanted - self.answers.keys())} events have no recommendation"

    def _check_models(self):
        for record in self._news(MODELS):
            if record.value and record.key != PIN:
                number = unpack(record.value, Entry).number
                assert number == self.models + 1, f"model {number} follows model {self.models}"
                self.models = number

    def _check_listeners(self, events):
        self._read_table(SESSIONS_TABLE)
        shared, partitions = Shared(self.settings), self.cluster.partitions
        sessions = [Sessions(shared, number, self.table(SESSIONS_TABLE, number).get) for number in range(partitions)]
        expected = _count(events, "listener")
        found = {name: sessions[partition_of(name.encode(), partitions)].counts(name) for name in expected}
        _compare("listeners", found, expected)

    def _check_tracks(self, events):
        self._read_table(BATCH_TABLE)
        batch = self._batch = Batch(self.settings, self.cluster.partitions)

        async def restore():
            async with ModelIndex(self.cluster) as index:
                for entry in index.chain():
                    batch.restore(await index.read(entry))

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
