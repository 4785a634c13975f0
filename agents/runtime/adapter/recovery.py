"""Faust's recovery, made to outlast an outage, and never to end in silence."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any, cast

from aiokafka.errors import IllegalStateError, KafkaError
from faust import tables
from faust.tables import recovery

logging.getLogger(__name__).setLevel(logging.ERROR)  # a service logs under its class's module, and these are Faust's


class Recovery(recovery.Recovery):
    async def _wait(self, coro: Any, timeout: Any = None) -> None:
        """Faust takes a timeout for a stop, and ends recovery for good. The owner has its own watch for a stall."""
        try:
            await super()._wait(coro)
        except IllegalStateError:  # a rebalance has begun, which Faust allows for
            raise
        except KafkaError as error:
            cast(Any, self.app).owner.on_kafka_error(error)
            await super()._wait(asyncio.Future())  # until the rebalance that the owner asks for

    async def _execute_task(self, task: Awaitable[Any]) -> None:
        await super()._execute_task(task)
        if not self.should_stop:
            await self.crash(RuntimeError("a task of Faust's recovery has ended"))


class TableManager(tables.TableManager):
    @property
    def recovery(self) -> recovery.Recovery:
        if self._recovery is None:
            self._recovery = Recovery(self.app, self, beacon=self.beacon, loop=self.loop)
        return self._recovery
