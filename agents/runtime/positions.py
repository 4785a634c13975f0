"""Where a new owner starts to read, and what it does about records that retention removed before then."""

from collections.abc import Mapping

import numpy as np
from faust.types import TP

from ...models import rows
from ...schemas.errors import SkipwiseError
from ...schemas.internal import Positives
from ...streams.topics import LISTENERS, POSITIVES, TRACKS
from .home import Home
from .lease import Lease
from .services import Services


async def find_positions(services: Services, inputs: Mapping[TP, Lease]) -> dict[TP, range]:
    """Leaves in each lease the next offset to read of each input. Returns the offsets that were removed unread."""
    if not inputs:
        return {}
    unknown = [tp for tp, lease in inputs.items() if tp not in lease.positions]
    committed = await services.app.committed_offsets(unknown) if unknown else {}
    compacted = {topic.name(services.cluster) for topic in (LISTENERS, TRACKS)}
    expired = {}
    for tp, held in (await services.app.offset_ranges(inputs)).items():
        position = inputs[tp].positions.get(tp, committed.get(tp, 0))
        if position > held.stop:
            raise SkipwiseError(
                f"the tables hold {position:,} records of {tp.topic}, partition {tp.partition}, which has only "
                f"{held.stop:,}: if that topic was deleted, delete the others too, or use another --prefix"
            )
        if position < held.start and tp.topic not in compacted:
            expired[tp] = range(position, held.start)
            where = f"{tp.topic} partition {tp.partition}, offsets {position} to {held.start - 1}"
            services.meter.drop("expired", len(expired[tp]), where)
        if position := max(position, held.start):
            inputs[tp].positions[tp] = position
    return expired


async def resume_erasures(services: Services, homes: Mapping[int, Home], expired: Mapping[TP, range]) -> None:
    """Learns of all earlier erasures, and carries out those among the expired records, before any event is read."""
    await services.erasures.catch_up()
    for number, home in homes.items():
        gone = expired.get(TP(services.events_topic, number), range(0))
        position = home.lease.position(services.events_topic)
        for erasure in services.erasures.of(number):
            if erasure.offset in gone:
                async with services.guard:
                    await home.erase(erasure)
            elif erasure.offset < position:
                home.bar(erasure)
                if TP(POSITIVES.name(services.cluster), number) in expired:  # its notice may be among those
                    home.attention.forget(rows.key_of(erasure.listener))
        if position:
            # Tells attention and batch how far the events have come, which no later record may do for long.
            home.publish(POSITIVES, [Positives(number, np.zeros(0, rows.POSITIVE), [])], position)
