"""Faust agents that only parse each event and send one fixed reply: `stock`, and the fast path's `limit`.

Started by pipeline.py as: python pipeline_peers.py stock|limit BROKERS PREFIX DATA_DIR
"""

import asyncio
import sys
from typing import Any

import faust
import orjson
import uvloop

from skipwise.agents.runtime.adapter import App
from skipwise.agents.runtime.answer_writer import AnswerWriter
from skipwise.agents.runtime.event_reader import EventReader
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.worker import Hosting
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS

TRACKS = [{"track": f"{n:08x}-0000-4000-8000-000000000000", "score": 0.41, "reason": "follows"} for n in range(10)]


def reply(event: dict[str, Any]) -> dict[str, Any]:
    return {
        "id": event["id"],
        "listener": event["listener"],
        "after": event["id"],
        "policy": "none",
        "model": 0,
        "attention": 1.0,
        "tracks": TRACKS,
    }


async def stock(cluster: Cluster, data_dir: str) -> None:
    """As Faust's manual would have it, with its default settings."""
    app = faust.App(cluster.group, broker=f"kafka://{cluster.brokers}", web_enabled=False, datadir=data_dir)
    recommendations = app.topic(RECOMMENDATIONS.name(cluster))

    @app.agent(app.topic(EVENTS.name(cluster), key_type=bytes))
    async def answer(stream: Any) -> None:
        async for key, event in stream.items():
            await recommendations.send(key=key, value=reply(event))

    await app.start()
    await app.wait_until_stopped()


class Limit:
    """The owner of an app with no tables."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.answers = AnswerWriter(app.cluster)
        self.reading: asyncio.Task[None] | None = None

    async def claim(self) -> dict[Any, int]:
        return {}

    def on_recovered(self) -> None:
        self.reading = asyncio.create_task(self._read())

    def on_kafka_error(self, error: Exception) -> None:
        raise error

    async def has_room(self) -> bool:
        return False  # Faust's client has nothing to fetch

    async def _read(self) -> None:
        await self.app.read_from({})
        async for fetch in EventReader(self.app.cluster, dict.fromkeys(self.app.consumer.assignment(), 0)).fetches():
            await self.app.deliver(fetch)
            await self.answers.room()


async def limit(cluster: Cluster, data_dir: str) -> None:
    app = App(cluster, Hosting(data_dir, session_timeout=10))
    owner = app.owner = Limit(app)

    @app.agent(app.raw_topic(EVENTS))
    async def answer(stream: Any) -> None:
        async for fetch in app.fetches(stream):
            for records in fetch:
                replies = [(record.key, orjson.dumps(reply(orjson.loads(record.value)))) for record in records]
                owner.answers.put(records[0].partition, replies)

    await asyncio.gather(app.run(), owner.answers.watch())


if __name__ == "__main__":
    kind, brokers, prefix, data_dir = sys.argv[1:]
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run({"stock": stock, "limit": limit}[kind](Cluster(brokers=brokers, prefix=prefix), data_dir))
