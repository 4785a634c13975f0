"""The sessions agent: takes what producers send, keeps each listener's session, and has relevance answer."""

import time
from contextlib import aclosing
from itertools import groupby
from typing import Any

import msgspec
from aiokafka import ConsumerRecord
from faust import StreamT

from ..models.steps.sessions import TOO_OLD
from ..schemas.errors import BadRecord
from ..schemas.parsing import parse_event_value, parse_listener
from ..schemas.wire import MAX_NAME, Event, Listener, Name
from ..streams.erasure import BARRIER, FORGET, NUDGE, Erasure, barriers_in
from ..streams.routing import LEARN_ONLY, MERGE
from ..streams.topics import EVENTS, LISTENERS, PROFILES, TRACKS
from . import relevance
from .runtime.adapter import App, RecordBatch
from .runtime.assignment import Assignment
from .runtime.event_reader import EventReader
from .runtime.home import ActionBatch, Home
from .runtime.merges import take_merge
from .runtime.quarantine import blaming
from .runtime.track_follower import TrackFollower
from .runtime.worker import Worker


def declare(app: App, worker: Worker) -> None:
    events, tracks = EVENTS.name(app.cluster), TRACKS.name(app.cluster)

    @app.agent(app.raw_topic(EVENTS, LISTENERS, PROFILES, TRACKS))
    async def sessions(stream: StreamT[Any]) -> None:
        async for assignment, fetch in worker.fetches(stream):
            topic = fetch[0][0].topic
            if topic == tracks:
                await worker.services.tracks.reach(fetch)
            async with assignment.step():
                for home, records in assignment.unapplied(fetch):
                    if topic == events:
                        await take_events(home, records)
                    elif topic == tracks:
                        check_tracks(home, records, worker.services.tracks)
                    else:
                        take_profiles(home, records)
                await relevance.answer(assignment)

    worker.background.append(read_events)


async def read_events(assignment: Assignment) -> None:
    """Feeds the agent its events, as fast as their answers leave."""
    services = assignment.services
    if positions := assignment.events_positions():
        async with aclosing(EventReader(services.cluster, positions).fetches()) as fetches:
            async for fetch in fetches:
                await services.app.deliver(fetch)
                await assignment.outputs.room()


async def take_events(home: Home, records: RecordBatch) -> None:
    """Leaves the last actions for relevance. Any before them, as before a request, are answered on the spot."""
    for request, part in groupby(records, _request):
        for step in home.quarantine.steps(list(part)) if request in (None, LEARN_ONLY) else ([each] for each in part):
            home.answer()
            if request is FORGET:
                await _erase(home, step[0])
            elif request is MERGE:
                await take_merge(home, step[0])
            elif request is BARRIER:
                _step(home, step, answer=False)
                home.erase_copy(step[0])
            else:
                with blaming(step):
                    _step(home, step, answer=request is None)


def take_profiles(home: Home, records: RecordBatch) -> None:
    for record in records:
        if (record.key, record.value) == NUDGE and BARRIER in record.headers:
            continue
        try:
            home.quarantine.check(record)
            profile = Listener(_listener(record)) if record.value is None else parse_listener(record.key, record.value)
        except BadRecord as error:
            home.refuse(record, str(error))
        else:
            with blaming([record]):
                if source := home.router.admit_profile(record, profile.listener.encode()):
                    home.set_profile(profile, source)


def check_tracks(home: Home, records: RecordBatch, follower: TrackFollower) -> None:
    """Every worker reads every track for itself; only the partition's owner says which were refused."""
    for record in records:
        try:
            follower.check(record)
        except BadRecord as error:
            home.refuse(record, str(error))


def _step(home: Home, records: RecordBatch, answer: bool) -> None:
    events: list[Event] = []
    offsets: list[int] = []
    sent_ms: list[int] = []
    now, admit, quarantine = time.time(), home.router.admit_event, home.quarantine
    for record in records:
        try:
            if BARRIER in record.headers:
                admit(record, _listener(record).encode())
                continue
            if quarantine.culprits:
                quarantine.check(record)
            event = parse_event_value(record.value, now)
        except BadRecord as error:
            home.refuse(record, str(error))
            sent_ms.append(record.timestamp)
            continue
        if (sent := admit(record, event.listener.encode(), event)) is not None:
            events.append(event)
            offsets.append(record.offset)
            sent_ms.append(sent)
    if records[0].partition == home.number:  # any other has been forwarded whole
        actions = home.sessions.step(events, offsets)
        home.meter.applied(home.number, home.sessions.counters.pop("applied"))
        for record in records if actions.too_old else ():
            if record.offset in actions.too_old:
                home.refuse(record, TOO_OLD)
        home.pass_on(actions.moved, [] if answer else [LEARN_ONLY])
        home.unranked = ActionBatch(actions, records[-1].offset + 1, sent_ms, answer, records)


async def _erase(home: Home, record: ConsumerRecord[bytes, bytes]) -> None:
    try:
        listener = _listener(record)
    except BadRecord as error:
        home.refuse(record, str(error))
    else:
        if (sent := home.router.admit_event(record, listener.encode())) is not None:
            at = sent if sent > 0 else int(time.time() * 1000)
            await home.erase(Erasure(listener, home.number, record.offset, barriers_in(record.value), at))


def _listener(record: ConsumerRecord[bytes, bytes]) -> str:
    """Whom a tombstone or an erasure is for."""
    try:
        return msgspec.convert((record.key or b"").decode(), Name)
    except (msgspec.ValidationError, UnicodeError):
        raise BadRecord(f"the key is not a listener's name: 1 to {MAX_NAME} characters of UTF-8") from None


def _request(record: ConsumerRecord[bytes, bytes]) -> tuple[str, bytes] | None:
    """What a record's headers ask for, if not for an answer."""
    if not record.headers:
        return None
    return next((request for request in (FORGET, BARRIER, MERGE, LEARN_ONLY) if request in record.headers), None)
