"""Sends a listening log to Kafka in time order."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager

import msgspec
import numpy as np

from ..models.listeners.erasures import Erasures
from ..models.rows import key_of
from ..schemas.amending import Stated, amended, amended_track
from ..schemas.cluster import Cluster
from ..schemas.parsing import parse_listener, parse_track
from ..schemas.settings import Batches
from ..schemas.wire import DeadLetter, Event, Listener, Track
from .connection import explained
from .erasure import ErasureLog
from .logs import Log
from .outbox import Headers, Outbox, codec_for, new_producer
from .pace import Pace
from .public import newest_values
from .routing import LEARN_ONLY
from .topics import DEAD_LETTERS, EVENTS, LISTENERS, TRACKS, Topic, partition_of

SLICE = 4096  # events in flight: no partition gets further ahead of another than this

_encode = msgspec.json.Encoder().encode


class Sender:
    """Writes public records, each to its key's partition. Every method returns once Kafka has them all."""

    def __init__(self, cluster: Cluster, outbox: Outbox) -> None:
        self._cluster = cluster
        self._outbox = outbox

    async def events(self, events: Iterable[Event], learn_only: bool = False) -> None:
        await self._send(EVENTS, ((event.listener, event) for event in events), [LEARN_ONLY] if learn_only else [])

    async def listeners(self, listeners: Iterable[Listener]) -> None:
        await self._send(LISTENERS, ((listener.listener, listener) for listener in listeners))

    async def tracks(self, tracks: Iterable[Track]) -> None:
        await self._send(TRACKS, ((track.track, track) for track in tracks))

    async def track_changes(self, tracks: Mapping[str, Track | None]) -> None:
        """None retires a track."""
        await self._send(TRACKS, tracks.items())

    async def dead_letters(self, letters: Iterable[DeadLetter]) -> None:
        await self._send(DEAD_LETTERS, ((f"{letter.topic} {letter.partition}", letter) for letter in letters))

    async def _send(self, topic: Topic, records: Iterable[tuple[str, object]], headers: Headers = ()) -> None:
        count, runs = topic.partition_count(self._cluster), defaultdict(list)
        for name, record in records:
            key = name.encode()
            runs[partition_of(key, count)].append((key, None if record is None else _encode(record)))
        for partition, run in runs.items():
            codec = codec_for(topic, self._cluster, len(run))
            self._outbox.put(topic.name(self._cluster), partition, run, headers, codec)
        await self._outbox.flush()


@asynccontextmanager
async def sender(cluster: Cluster) -> AsyncIterator[Sender]:
    with explained(cluster):
        async with new_producer(cluster) as producer:
            outbox = Outbox(producer)
            try:
                yield Sender(cluster, outbox)
            finally:
                outbox.close()


async def replay(
    cluster: Cluster,
    log: Log,
    *,
    limit: int | None = None,
    speed: float | None = None,
    batches: Batches | None = None,
    learn_only: bool = False,
    on_sent: Callable[[list[Event]], None] = lambda events: None,
    notify: Callable[[str], None] = lambda message: None,
) -> int:
    """Sends the catalogue and the profiles, then the events, and returns their number. The topics must exist.

    With the workers' `batches` it keeps to their pace; with `speed`, to that many times real time.
    """
    times = log.events["at"].slice(0, limit).dt.epoch("ms").to_numpy()
    sent = erased = 0
    erasures = ErasureLog.read_all(cluster).facts
    if log.tracks:
        await amend_tracks(cluster, log.tracks, log.stated, notify=notify)
    async with AsyncExitStack() as stack:
        out = await stack.enter_async_context(sender(cluster))
        pace = batches and await stack.enter_async_context(Pace(cluster, times, batches, notify))
        await out.listeners(await _amended_profiles(cluster, log.listeners, erasures))
        started = time.monotonic()
        for events in log.batches(SLICE, limit):
            while events:
                allowed = await pace.allowance(sent) if pace else len(times)
                if speed:
                    allowed = min(allowed, await _due(times, sent, started, speed))
                going, events = events[: allowed - sent], events[allowed - sent :]
                kept = [event for event in going if not _is_erased(event, erasures)] if erasures else going
                await out.events(kept, learn_only)
                erased += len(going) - len(kept)
                sent += len(going)
                on_sent(going)
    if erased:
        notify(f"Left out {erased:,} events from before their listeners' erasure.")
    return sent - erased


async def amend_tracks(
    cluster: Cluster,
    tracks: list[Track],
    stated: Stated,
    on_sent: Callable[[int], None] = lambda done: None,
    notify: Callable[[str], None] = lambda message: None,
) -> int:
    """Lays a file's tracks over the topic's, and returns how many were new or changed. A retired one stays so."""
    held, sent, retired = await newest_values(cluster, TRACKS, [track.track.encode() for track in tracks]), 0, 0
    async with sender(cluster) as out:
        for start in range(0, len(tracks), SLICE):
            changed = []
            for track in tracks[start : start + SLICE]:
                if (record := held.get(key := track.track.encode())) is None:
                    changed.append(track)
                elif record.value is None:
                    retired += 1
                elif (new := amended_track(old := parse_track(key, record.value), track, stated[track.track])) != old:
                    changed.append(new)
            await out.tracks(changed)
            sent += len(changed)
            on_sent(min(start + SLICE, len(tracks)))
    if retired:
        notify(f"Left out {retired:,} tracks that are retired. Putting one by its id brings it back.")
    return sent


def _is_erased(event: Event, erasures: Erasures) -> bool:
    return round(event.at.timestamp() * 1000) <= erasures.time_of(key_of(event.listener))


async def _amended_profiles(cluster: Cluster, stated: list[Listener], erasures: Erasures) -> list[Listener]:
    """A file's profiles, laid over the topic's. A file has no date, so it may be older than any erasure."""
    profiles = {each.listener.encode(): each for each in stated if not erasures.time_of(key_of(each.listener))}
    for key, held in (await newest_values(cluster, LISTENERS, profiles)).items():
        if held.value:
            profiles[key] = amended(parse_listener(key, held.value), profiles[key])
    return list(profiles.values())


async def _due(times: np.ndarray, sent: int, started: float, speed: float) -> int:
    """Waits for the next event's moment, and returns how many are due by then."""
    await asyncio.sleep(started + (times[sent] - times[0]) / 1000 / speed - time.monotonic())
    reached = min(int(times[-1]), int(times[0]) + (time.monotonic() - started) * 1000 * speed)
    return max(sent + 1, int(np.searchsorted(times, int(reached), "right")))
