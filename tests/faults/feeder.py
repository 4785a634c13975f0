"""A steady replay of simulated listeners, through librdkafka with a mix of partitioners, that outlasts the broker."""

import asyncio
import random
import threading
import time
from datetime import UTC, datetime, timedelta

import msgspec
from confluent_kafka import Producer

from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.wire import Event
from skipwise.streams.erasure import request_erasure
from skipwise.streams.outbox import new_producer
from skipwise.streams.topics import EVENTS

TICK_SECONDS = 0.1
PARTITIONERS = ("murmur2", "consistent", "fnv1a")  # of the Java client, librdkafka and sarama
BINGER = "binger"


class Feeder(threading.Thread):
    def __init__(self, cluster, seed, rate):
        super().__init__(daemon=True)
        self.events = []  # each once, in the order in which they were first sent
        self.sent_at = {}  # by listener and id, of the live ones
        self.erased = {}  # by listener, how many of `events` came before their erasure
        self._cluster, self._rate = cluster, rate
        self._random = random.Random(seed)
        self._audience = Audience(World(seed, listeners=60, tracks=400), seed)
        options = {"bootstrap.servers": cluster.brokers, "enable.idempotence": True, "log_level": 0}
        options |= {"topic.metadata.refresh.interval.ms": 1000, "reconnect.backoff.max.ms": 300}
        self._producers = [Producer(options | {"partitioner": name}) for name in PARTITIONERS]
        self._routes = {}
        self._failures = []
        self._binged = 0
        self._turn = threading.RLock()
        self._flowing = self._done = False

    def flow(self):
        self._flowing = True

    def rest(self):
        """Returns once Kafka has all that was sent."""
        with self._turn:
            self._flowing = False
            self._flush()

    def finish(self):
        self._done = True

    def run(self):
        while not self._done:
            time.sleep(TICK_SECONDS)
            with self._turn:
                first = len(self.events)
                while self._flowing and len(self.events) - first < self._rate * TICK_SECONDS:
                    events = [play.event for play in self._audience.step()]
                    self.sent_at |= {(event.listener, event.id): time.time() for event in events}
                    self._send_new(events)

    def switch_producers(self):
        """Each listener's next events come from a producer drawn afresh."""
        with self._turn:
            self._routes.clear()

    def resend(self):
        """The latest events, and some of any age, perhaps by another producer than at first."""
        with self._turn:
            known = [event for event in self.events if event.listener != BINGER]  # whose oldest have left the history
            self._send(known[-self._random.randint(20, 500) :] + known[:50] + self._random.choices(known, k=200))

    def backfill(self, order):
        """Sends an earlier stretch of a live listener's history: `order` is 1, or -1 for newest first."""
        with self._turn:
            latest = self._live_event()
            start = latest.at - timedelta(days=self._random.uniform(5, 300))
            self._send_new(self._stretch(latest.listener, start, self._random.randint(100, 1500))[::order])

    def binge(self, count):
        """One listener plays on and on, past what a history keeps."""
        with self._turn:
            start = datetime(2001, 1, 1, tzinfo=UTC) + timedelta(minutes=3 * self._binged)
            self._binged += count
            self._routes[BINGER] = self._producers[0], True
            self._send_new(self._stretch(BINGER, start, count))

    def erase(self):
        """Erases a listener who is listening. Their events go on, and all are dated before the erasure."""

        async def request():
            async with new_producer(self._cluster) as producer:
                await request_erasure(producer, self._cluster, listener)

        with self._turn:
            listener = self._live_event().listener
            self._flush()
            asyncio.run(request())
            self.erased.setdefault(listener, len(self.events))

    def _live_event(self):
        return next(event for event in reversed(self.events) if (event.listener, event.id) in self.sent_at)

    def _stretch(self, listener, start, count):
        tracks = self._random.choices(self.events[:500], k=count)
        return [
            Event(f"past-{len(self.events) + n}", listener, like.track, like.type, start + timedelta(minutes=3 * n))
            for n, like in enumerate(tracks)
        ]

    def _send_new(self, events):
        self.events += events
        self._send(events)

    def _send(self, events):
        for event in events:
            if event.listener not in self._routes:
                self._routes[event.listener] = self._random.choice(self._producers), self._random.random() < 0.8
            producer, keyed = self._routes[event.listener]
            key, value = event.listener if keyed else None, msgspec.json.encode(event)
            producer.produce(EVENTS.name(self._cluster), value, key, on_delivery=self._delivered)

    def _delivered(self, error, _):
        if error:
            self._failures.append(error)

    def _flush(self):
        assert not sum(producer.flush(400) for producer in self._producers), "the feeder cannot send"
        assert not self._failures, self._failures[0]
