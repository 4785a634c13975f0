"""Measures any program that answers the events topic, from outside: by what arrives in Kafka."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import psutil
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from skipwise.schemas.cluster import Cluster
from skipwise.schemas.wire import Event
from skipwise.streams.connection import client_options, consumer
from skipwise.streams.records import partitions
from skipwise.streams.replay import sender
from skipwise.streams.topics import EVENTS, RECOMMENDATIONS, Topic

SILENCE_SECONDS = 180


class _Answer(msgspec.Struct):
    after: str


@dataclass
class Progress:
    """Samples of the answers in Kafka, and of the answering process with its children."""

    times: list[float] = field(default_factory=list)
    answers: list[int] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    memory: list[int] = field(default_factory=list)
    children_memory: list[int] = field(default_factory=list)

    def rate(self, start: float = 0, stop: float = 1) -> float:
        """Answers a second between two shares of the whole."""
        counts = self.answers[0] + np.array([start, stop]) * (self.answers[-1] - self.answers[0])
        return float(np.diff(counts)[0] / np.diff(np.interp(counts, self.answers, self.times))[0])

    @property
    def cpu_per_event(self) -> float:
        return (self.cpu[-1] - self.cpu[0]) / (self.answers[-1] - self.answers[0])


def cpu_seconds(pid: int) -> float:
    return sum(psutil.Process(pid).cpu_times()[:2])


def machine_seconds() -> float:
    """The CPU time of all processes, so that work which is left to the broker shows."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def watch(
    cluster: Cluster, pid: int, total: int, check: Callable[[], None], output: Topic = RECOMMENDATIONS
) -> Progress:
    """From the first answer until there are `total`. `check` raises if there is no point in waiting."""
    progress, process = Progress(), psutil.Process(pid)
    with consumer(cluster) as client:
        topic, heard = partitions(client, output.name(cluster)), time.monotonic()
        while not progress.answers or progress.answers[-1] < total:
            time.sleep(0.1)
            check()
            answers = sum(client.end_offsets(topic).values())
            if answers > (progress.answers or [0])[-1]:
                heard = time.monotonic()
                progress.times.append(heard)
                progress.answers.append(answers)
                progress.cpu.append(cpu_seconds(pid))
                progress.memory.append(process.memory_info().rss)
                if len(progress.times) % 20 == 1:  # listing children is slow
                    progress.children_memory.append(sum(child.memory_info().rss for child in process.children()))
            elif time.monotonic() - heard > SILENCE_SECONDS:
                raise TimeoutError(f"no answer in {SILENCE_SECONDS} seconds, at {answers:,} of {total:,}")
    return progress


async def load(cluster: Cluster, batches: Iterable[Sequence[Event]]) -> None:
    """Sends events flat out."""
    async with sender(cluster) as out:
        for events in batches:
            await out.events(events)


async def delays(cluster: Cluster, events: Sequence[Event], rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Sends events one by one, and returns when each was due, in wall time, and the seconds until its answer came."""
    index, decoder = {event.id: n for n, event in enumerate(events)}, msgspec.json.Decoder(_Answer)
    arrived = np.full(len(events), np.nan)
    topic = [TopicPartition(RECOMMENDATIONS.name(cluster), n) for n in range(cluster.partitions)]
    options = client_options(cluster)
    async with AIOKafkaProducer(**options) as producer, AIOKafkaConsumer(**options) as reader:
        reader.assign(topic)
        await reader.seek_to_end()
        await producer.partitions_for(EVENTS.name(cluster))
        due = time.time() + 1 + np.arange(len(events)) / rate

        async def send() -> None:
            for event, at in zip(events, due.tolist(), strict=True):
                if (wait := at - time.time()) > 0:
                    await asyncio.sleep(wait)
                await producer.send(EVENTS.name(cluster), msgspec.json.encode(event), event.listener.encode())

        async def receive() -> None:
            while index:
                runs, now = await reader.getmany(timeout_ms=1000), time.time()
                for record in (record for run in runs.values() for record in run):
                    if (n := index.pop(decoder.decode(record.value or b"").after, None)) is not None:
                        arrived[n] = now

        await asyncio.wait_for(asyncio.gather(send(), receive()), len(events) / rate + SILENCE_SECONDS)
    return due, arrived - due
