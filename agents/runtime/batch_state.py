"""What the batch agent holds, on the one worker that runs it."""

import asyncio
import time

from ...models.steps.batch import Batch
from ...schemas.internal import Model
from ...schemas.worker import Entry
from ...streams.model_store import ModelIndex, retire_models, write_model
from ...streams.outbox import Outbox
from .inbox import Inbox
from .lease import Lease
from .services import Services
from .tables import TableWrites


class BatchState:
    def __init__(self, services: Services, lease: Lease) -> None:
        self.lease = lease
        self.core = Batch(services.settings, services.cluster.partitions, services.shared.catalogue)
        self.inbox = Inbox(lease.shards[0])
        self.entries: list[Entry] = []  # of the models that are kept, oldest first
        self.news = asyncio.Event()
        self.heard = [time.monotonic()] * services.cluster.partitions  # when each home last sent anything
        self._cluster = services.cluster

    async def restore(self) -> None:
        """The lease has fenced the previous writer, so the index is final."""
        async with ModelIndex(self._cluster) as index:
            await index.catch_up()
            self.entries = list(index.entries.values())
            for entry in index.chain():
                model = await index.read(entry)
                self.core.restore(model)
                self.inbox.release(model)
        for record in self.inbox.stored():
            self.core.receive(record)

    async def checkpoint(self) -> None:
        if not self.lease.writing:  # a large model can take minutes, which the homes' checkpoints must not wait for
            await self.lease.checkpoint(lambda: [self.inbox.changes()])

    async def publish(self, model: Model) -> None:
        """Writes the model, and takes what it holds out of the inbox, in one transaction."""

        async def write(outbox: Outbox) -> None:
            entry = await write_model(outbox, self._cluster, model)
            self.entries = retire_models(outbox, self._cluster, [*self.entries, entry])

        def collect() -> list[TableWrites]:
            self.inbox.release(model)
            return [self.inbox.changes()]

        await self.lease.checkpoint(collect, write)
