"""A steady replay of simulated listeners that outlasts a broker's restart."""

import asyncio
import threading
import time

from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams.replay import sender

TICK_SECONDS = 0.1


class Feeder(threading.Thread):
    def __init__(self, cluster, seed, rate):
        super().__init__(daemon=True)
        self.events = []
        self.sent_at = []
        self._cluster, self._rate = cluster, rate
        self._audience = Audience(World(seed, listeners=60, tracks=400), seed)
        self._again = []
        self._flowing, self._resting, self._done = False, threading.Event(), False

    def flow(self):
        self._flowing = True

    def rest(self):
        """Returns once Kafka has all that was sent."""
        self._flowing = False
        self._resting.clear()
        assert self._resting.wait(120), "the feeder cannot send"

    def resend(self, events):
        self._again.append(events)

    def finish(self):
        self._done = True

    def run(self):
        while not self._done:
            try:
                asyncio.run(self._feed())
            except SkipwiseError:
                time.sleep(0.5)

    async def _feed(self):
        async with sender(self._cluster) as out:
            while not self._done:
                if self._again:
                    await out.events(self._again[0])  # it stays in line until Kafka has confirmed it
                    self._again.pop(0)
                    continue
                await asyncio.sleep(TICK_SECONDS)
                if self._flowing:
                    events = self._next()
                    self.events += events
                    self.sent_at += [time.time()] * len(events)
                    self._again.append(events)
                elif not self._again:
                    self._resting.set()

    def _next(self):
        events = []
        while len(events) < self._rate * TICK_SECONDS:
            events += [play.event for play in self._audience.step()]
        return events
