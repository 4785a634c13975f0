"""The ingest agent: a Faust app of its own, which reads a service's topic into `events` or `tracks`.

It has no state. It commits an offset only when Kafka has all that the records before it became, so a crash repeats
some records. They become the same events under the same ids, which workers drop.
"""

import asyncio
import logging
import signal
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from aiokafka import errors
from faust import StreamT
from faust.types import TP

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.worker import Hosting
from ..streams.connection import in_words
from ..streams.ingest.registry import RegistryAway
from ..streams.ingest.topic import group_of, send
from ..streams.ingest.translator import Translation, Translator
from ..streams.outbox import Outbox
from ..streams.replay import Sender
from .runtime.adapter import DENIED, MISCONFIGURED, App, PlainAssignor, RecordBatch

# Mapping one record costs as much as mapping a thousand. So all that waits is taken at once, and under steady traffic
# a small batch is followed by a pause. A record that comes after a silence does not wait.
BATCH_RECORDS, FEW_RECORDS, PACE_SECONDS = 10_000, 500, 0.1
COMMIT_SECONDS, REPORT_SECONDS, LEAVE_SECONDS = 0.5, 30, 3
LONGEST_WAIT_SECONDS = 5  # between two questions to a registry that is away

log = logging.getLogger(__name__)


class Ingest:
    """The owner of the app. Each assignment has one task, which a rebalance or an error ends."""

    def __init__(self, cluster: Cluster, hosting: Hosting, translator: Translator) -> None:
        self.app = App(cluster, hosting, group_of(cluster, translator.mapping), PlainAssignor)
        self.app.owner = self
        self.app.on_partitions_revoked.connect(self._hand_over)
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._translator = translator
        self._task: asyncio.Task[None] | None = None
        self._waiting: RecordBatch | None = None  # while the task is reading
        self._arrived = asyncio.Event()
        self._done: dict[TP, int] = {}  # offsets that may be committed
        self._counts: Counter[str] = Counter()
        self._example = ""

        @self.app.agent(self.app.raw_topic(translator.mapping.topic))
        async def ingest(stream: StreamT[Any]) -> None:
            async for fetch in self.app.fetches(stream):
                if self._waiting is not None:
                    self._waiting += chain.from_iterable(fetch)
                    self._arrived.set()

    async def run(self) -> None:
        """Until SIGTERM or Ctrl-C."""
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(
                number, lambda: self.ended.done() or self.ended.set_result(None)
            )
        tasks = [
            asyncio.create_task(each) for each in (self.app.run(), self._keep_committing(), self._keep_reporting())
        ]
        try:
            for ended in (await asyncio.wait([self.ended, *tasks], return_when=asyncio.FIRST_COMPLETED))[0]:
                ended.result()
        finally:
            await self._hand_over()
            self._report()
            with suppress(Exception, asyncio.CancelledError):  # a Faust that has crashed cancels the call
                await asyncio.wait_for(self.app.leave(), LEAVE_SECONDS)

    async def claim(self) -> Mapping[TP, int]:
        return {}

    async def has_room(self) -> bool:
        return self._waiting is not None and len(self._waiting) < BATCH_RECORDS

    def on_recovered(self) -> None:
        self._drop()
        self._task = asyncio.create_task(self._serve())
        self._task.add_done_callback(lambda task: task is self._task and self._on_error(_error_of(task)))

    def on_kafka_error(self, error: errors.KafkaError) -> None:
        self._on_error(error)

    async def _serve(self) -> None:
        partitions = sorted(self.app.consumer.assignment())
        topic = self._translator.mapping.topic
        if partitions:
            await self.app.read_from(await self._positions(partitions))
        log.info("reading partitions %s of %s", [tp.partition for tp in partitions], topic)
        outbox = Outbox(self.app.sender)
        self._waiting = []
        try:
            while True:
                while not self._waiting:
                    self._arrived.clear()
                    await self._arrived.wait()
                records, self._waiting, begun = self._waiting, [], time.monotonic()
                translation = self._translator.mapped(records, await self._decode(records))
                await send(translation, Sender(self.app.cluster, outbox))
                self._done |= {
                    TP(topic, number): end for number, end in {r.partition: r.offset + 1 for r in records}.items()
                }
                self._count(translation)
                if len(records) < FEW_RECORDS:
                    await asyncio.sleep(begun + PACE_SECONDS - time.monotonic())
        finally:
            outbox.close()

    async def _positions(self, partitions: list[TP]) -> dict[TP, int]:
        positions = await self.app.committed_offsets(partitions)
        for tp, held in (await self.app.offset_ranges(partitions)).items():
            if 0 < positions[tp] < held.start:
                log.warning("retention removed %d unread records of partition %d", held.start - positions[tp], tp[1])
            elif positions[tp] > held.stop:
                log.warning("partition %d ends before the group's offset, as a new topic would: reading it all", tp[1])
            if not held.start <= positions[tp] <= held.stop:
                positions[tp] = held.start
        return positions

    async def _decode(self, records: RecordBatch) -> list[dict | str]:
        """On a thread, since it may ask the registry."""
        said, pause = None, 0.2
        while True:
            try:
                decoded = await asyncio.to_thread(self._translator.decoded, records)
            except RegistryAway as error:
                if said is None or time.monotonic() > said + REPORT_SECONDS:
                    said = time.monotonic()
                    log.warning("waiting for the registry: %s", error)
                await asyncio.sleep(pause := min(2 * pause, LONGEST_WAIT_SECONDS))
            else:
                if said is not None:
                    log.info("the registry has answered")
                return decoded

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(COMMIT_SECONDS)
            await self._commit()

    async def _commit(self) -> None:
        done, self._done = self._done, {}
        if done:
            try:
                await self.app.commit_offsets(done)
            except errors.KafkaError as error:  # the next assignment starts from the last commit that was taken
                self._on_error(error)

    async def _hand_over(self, *_: Any, **__: Any) -> None:
        done = self._drop()
        with suppress(errors.KafkaError, TimeoutError):
            if done:
                await asyncio.wait_for(self.app.commit_offsets(done), LEAVE_SECONDS)

    def _drop(self) -> dict[TP, int]:
        task, done = self._task, self._done
        self._task, self._waiting, self._done = None, None, {}
        if task:
            task.cancel()
        return done

    def _on_error(self, error: BaseException) -> None:
        if isinstance(error, errors.KafkaError | TimeoutError) and not isinstance(error, DENIED + MISCONFIGURED):
            if self._task:
                log.warning("going back to the last commit: %s", in_words(error))
                self._drop()
            self.app.rejoin()
        elif not self.ended.done():
            self.ended.set_exception(self._explained(error))

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, DENIED):
            needs = f"Read on {self._translator.mapping.topic} and on the group {self.app.group!r}"
            return SkipwiseError(f"Kafka denied access ({error}): ingest needs {needs}, and Write on our topics")
        if isinstance(error, MISCONFIGURED):
            return SkipwiseError(f"Kafka refuses to let it join its group ({in_words(error)}): see --session-timeout")
        return error

    def _count(self, translation: Translation) -> None:
        self._counts[f"{self._translator.mapping.records} sent"] += len(translation.events) + len(translation.tracks)
        self._counts.update({f"left out ({cause})": number for cause, number in translation.left_out.items()})
        self._counts["dead letters"] += len(translation.letters)
        if translation.letters and not self._example:
            first = translation.letters[0]
            self._example = f"partition {first.partition}, offset {first.offset}: {first.cause}"

    async def _keep_reporting(self) -> None:
        """Soon after the first records, since a mistake in the mapping shows there."""
        while not self._counts:
            await asyncio.sleep(1)
        while True:
            self._report()
            await asyncio.sleep(REPORT_SECONDS)

    def _report(self) -> None:
        if counts := +self._counts:
            words = "; ".join(f"{number:,} {what}" for what, number in counts.items())
            words += f"; the first: {self._example!r:.400}" if self._example else ""
            log.log(logging.WARNING if self._example else logging.INFO, "%s", words)
        self._counts.clear()
        self._example = ""


def _error_of(task: asyncio.Task[None]) -> BaseException:
    return (not task.cancelled() and task.exception()) or TimeoutError("a Kafka client was cut short")
