"""A listener's owner reads and changes their profile. It sees every write that HTTP has confirmed before."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from aiokafka.errors import KafkaError
from faust.types import TP

from ...schemas.errors import BadRecord
from ...schemas.listener_data import changed
from ...schemas.web import Accepted, Question
from ...streams.connection import in_words
from ...streams.erasure import BARRIER, NUDGE
from ...streams.topics import LISTENERS
from ..runtime.home import Home
from ..runtime.worker import Worker
from .guards import Refused

WAIT_SECONDS = 4  # less than the asking worker waits


async def catch_up(worker: Worker, home: Home, erasures: bool) -> None:
    """Waits until the home has applied its partition of the listeners topic and, if asked, knows of all erasures."""
    tp = TP(LISTENERS.name(worker.cluster), home.number)
    async with _in_time():
        if erasures:
            await worker.services.erasures.catch_up()
        if home.lease.position(tp.topic) < (await worker.app.offset_ranges([tp]))[tp].stop:
            # The partition may end in a transaction's marker, which no reader is handed. This record follows it.
            key, value = NUDGE
            mark = await worker.app.sender.send_and_wait(tp.topic, value, key, tp.partition, headers=[BARRIER])
            while home.lease.position(tp.topic) <= mark.offset:
                await asyncio.sleep(0.005)
    if worker.serving(home.number) is not home:
        raise Refused(503, f"partition {home.number} is moving to another worker: try again")


async def change_profile(worker: Worker, home: Home, question: Question) -> Accepted:
    """One change at a time in a home, so that none undoes another."""
    async with _in_time(), home.changing_profile:
        await catch_up(worker, home, erasures=True)
        async with worker.services.guard:
            if home.has_unreadable_profile(question.listener):
                raise Refused(409, "an earlier release kept only hashes of this profile: put it whole, once")
        try:
            value = msgspec.json.encode(changed(home.profile(question.listener), question.changes or {}))
        except BadRecord as error:
            raise Refused(400, str(error)) from None
        topic, now = LISTENERS.name(worker.cluster), int(time.time() * 1000)
        await worker.app.sender.send_and_wait(topic, value, question.listener.encode(), home.number, now)
    return Accepted(1)


@asynccontextmanager
async def _in_time() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            yield
    except (KafkaError, TimeoutError) as error:
        raise Refused(503, f"the latest profiles have not been read yet ({in_words(error)}): try again") from None
