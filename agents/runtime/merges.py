"""A home's part in merging listeners. The request and the parts travel in the events topic, under the header MERGE."""

import msgspec
from aiokafka import ConsumerRecord

from ...models.steps import merging
from ...models.steps.actions import Actions
from ...schemas.errors import BadRecord
from ...schemas.listener_data import Belongings, Merge
from ...streams.routing import MERGE
from .home import ActionBatch, Home
from .quarantine import blaming

_records = msgspec.json.Decoder(Merge | Belongings)


async def take_merge(home: Home, record: ConsumerRecord[bytes, bytes]) -> None:
    try:
        home.quarantine.check(record)
        asked: Merge | Belongings = _records.decode(record.value or b"")
    except (BadRecord, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        home.refuse(record, f"not part of a merge: {error}")
        return
    if home.router.admit_event(record, asked.listener.encode()) is None:
        return
    if isinstance(asked, Belongings) and merging.readdressed(home.sessions, asked) is None:
        await home.erase_others(merging.to_erase(home.sessions, asked))
        home.meter.drop("erased", len(asked.entries) + len(asked.ratings))
    with blaming([record]):
        actions, parts = _step(home, asked, record.offset)
    home.pass_on(parts, [MERGE])
    home.apply(ActionBatch(actions, record.offset + 1, records=[record]))
    if isinstance(asked, Merge):  # a profile is not in order with the events, and this one may be from after the merge
        home.apply_profile(home.profile(asked.listener))


def _step(home: Home, asked: Merge | Belongings, offset: int) -> tuple[Actions, list[Belongings]]:
    if isinstance(asked, Merge):
        home.meter.listeners.pop(asked.listener, None)
        return merging.leave(home.sessions, home.relevance, asked, offset)
    if (onward := merging.readdressed(home.sessions, asked)) is not asked:
        return home.sessions.step([], []), [onward] if onward else []
    home.track_names.keep(asked.tracks)
    return merging.arrive(home.sessions, home.relevance, asked, offset), []
