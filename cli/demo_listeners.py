"""The demo's simulated listeners: they send events through Kafka, and play what comes back."""

import asyncio
import time
from contextlib import suppress

from aiokafka import ConsumerRecord

from ..evaluation.listeners import Audience, World
from ..schemas.cluster import Cluster
from ..streams.names import label
from ..streams.replay import sender
from .demo_stage import Stage, decode

SPEED = 3600.0  # an hour a second
ANSWER_SECONDS = 5  # after which a listener puts on music of their own


class Simulation:
    def __init__(self, seed: int) -> None:
        self.world = World(seed)
        self._audience = Audience(self.world, seed)
        self._awaited: set[str] = set()
        self._answered = asyncio.Event()

    def on_answers(self, records: list[ConsumerRecord]) -> None:
        for record in records:
            answer = decode(record.value or b"")
            if answer.after in self._awaited:
                self._audience.hear(answer)
                self._awaited.remove(answer.after)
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
                events = [play.event for play in self._audience.step()][: None if limit is None else limit - stage.sent]
                now = max(event.at.timestamp() for event in events)
                await asyncio.sleep(now - time.time())  # left running for days, the simulation reaches the present
                self._awaited = {event.id for event in events}
                self._answered.clear()
                stage.on_sent(events)
                await out.events(events)
                with suppress(TimeoutError):
                    async with asyncio.timeout(ANSWER_SECONDS):
                        await self._answered.wait()
                await asyncio.sleep(started + (now - (before or now)) / (speed or SPEED) - time.monotonic())
                before = now
