"""The demo's simulated listeners: they send events through Kafka, and play what comes back."""

import asyncio
import time
from contextlib import suppress

from aiokafka import ConsumerRecord
from msgspec import Struct

from ..evaluation.listeners import ATTENTION_MODELS, Audience, World
from ..schemas.cluster import Cluster
from ..streams.names import label
from ..streams.replay import sender
from .demo_stage import Stage, decode

SPEED = 3600.0  # an hour a second
ANSWER_SECONDS = 5  # after which a listener puts on music of their own


class Attended(Struct):
    """The tracks that were answered under one model: the mean of the answers' attention, and the share truly heard."""

    model: int
    events: int = 0
    attention: float = 0.0
    truth: float = 0.0

    def add(self, attention: float, attentive: bool) -> None:
        self.events += 1
        self.attention += (attention - self.attention) / self.events
        self.truth += (attentive - self.truth) / self.events


class Simulation:
    def __init__(self, seed: int, attention_model: str) -> None:
        self.world = World(seed)
        self._audience = Audience(self.world, seed, ATTENTION_MODELS[attention_model])
        self.attended: dict[int, Attended] = {}
        self._awaited: dict[str, bool] = {}  # by event, whether its listener was attentive
        self._answered = asyncio.Event()

    def on_answers(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            answer = decode(record.value or b"")
            if answer.after in self._awaited:
                self._audience.hear(answer)
                attended = self.attended.setdefault(answer.model, Attended(answer.model))
                attended.add(answer.attention, self._awaited.pop(answer.after))
        if not self._awaited:
            self._answered.set()

    async def run(self, cluster: Cluster, stage: Stage, limit: int | None, speed: float | None) -> None:
        stage.names |= {track.track: label(track) for track in self.world.tracks}
        async with sender(cluster) as out:
            await out.tracks(self.world.tracks)
            await out.listeners(self.world.listeners)
            before = None
            while limit is None or stage.sent < limit:
                started = time.monotonic()
                plays = self._audience.step()[: None if limit is None else limit - stage.sent]
                events = [play.event for play in plays]
                now = max(event.at.timestamp() for event in events)
                await asyncio.sleep(now - time.time())  # left running for days, the simulation reaches the present
                self._awaited = {play.event.id: play.attentive for play in plays}
                self._answered.clear()
                stage.on_sent(events)
                await out.events(events)
                with suppress(TimeoutError):
                    async with asyncio.timeout(ANSWER_SECONDS):
                        await self._answered.wait()
                await asyncio.sleep(started + (now - (before or now)) / (speed or SPEED) - time.monotonic())
                before = now
