"""The routes for players."""

import time
from collections.abc import Callable

import msgspec

from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_event, parse_listener, parse_track
from ...schemas.web import Accepted, Candidates, Events, Problem, Question, Session, Summary
from ...schemas.wire import Event, Listener, Recommendation, Track
from ...streams.erasure import request_erasure
from ...streams.topics import EVENTS, LISTENERS, TRACKS, Topic
from ..runtime.worker import Worker
from .guards import Refused
from .peers import Peers
from .routing import Route


class Api:
    """A record is checked here as the workers will check it, so that a mistake is an error and not a dead letter."""

    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._worker, self._peers = worker, peers

    def routes(self) -> list[Route]:
        listener, track = "/v1/listeners/{listener}", "/v1/tracks/{track}"
        return [
            Route("POST", "/v1/events", self.send_events, Accepted, 202, Events),
            Route("GET", f"{listener}/next", self.next_tracks, Recommendation, query=("after",), errors=(503, 504)),
            Route("POST", f"{listener}/rank", self.rank, Recommendation, 200, Candidates, ("after",), (503, 504)),
            Route("GET", f"{listener}/session", self.session, Session, query=("after",), errors=(503, 504)),
            Route("GET", f"{listener}/summary", self.summary, Summary),
            Route("PUT", listener, self.put_listener, Accepted, 202, Listener),
            Route("DELETE", listener, self.forget_listener, Accepted, 202),
            Route("GET", track, self.get_track, Track, errors=(404,)),
            Route("PUT", track, self.put_track, Accepted, 202, Track),
            Route("DELETE", track, self.retire_track, Accepted, 202),
        ]

    async def send_events(self, body: Event | list[Event]) -> Accepted:
        """Send one event or a list. If one is bad, none is sent."""
        events = body if isinstance(body, list) else [body]
        records, now = [(event.listener.encode(), msgspec.json.encode(event)) for event in events], time.time()
        for index, record in enumerate(records):
            try:
                parse_event(*record, now)
            except BadRecord as error:
                raise BadRecord(f"{error} - at `$[{index}]`" if events is body else str(error)) from None
        await self._peers.send(EVENTS, records)
        return Accepted(len(records))

    async def next_tracks(self, listener: str, after: str | None = None) -> msgspec.Raw:
        """A listener's next tracks. With `after`, waits until the event of that id has been applied."""
        return await self._ask(Question("rank", listener, None, after))

    async def rank(self, listener: str, body: Candidates, after: str | None = None) -> msgspec.Raw:
        """Put the given tracks in order for a listener. Nothing is learnt from it."""
        return await self._ask(Question("rank", listener, list(dict.fromkeys(body.tracks)), after))

    async def session(self, listener: str, after: str | None = None) -> msgspec.Raw:
        """A listener's session with its attention, and their next tracks by name."""
        return await self._ask(Question("session", listener, None, after))

    async def summary(self, listener: str) -> msgspec.Raw:
        """A listener's totals, and their top tracks by plays and by plays heard."""
        return await self._ask(Question("summary", listener))

    async def put_listener(self, body: Listener) -> Accepted:
        """Add or replace a listener's profile."""
        return await self._put(LISTENERS, body.listener, body, parse_listener)

    async def forget_listener(self, listener: str) -> Accepted:
        """Erase a listener, after the events already sent."""
        async with self._peers.confirmed() as producer:
            await request_erasure(producer, self._worker.cluster, listener)
        return Accepted(1)

    async def get_track(self, track: str) -> Track:
        """A track's entry in the catalogue."""
        catalogue = self._worker.shared.catalogue
        if track not in catalogue.rows or catalogue.table["retired"][catalogue.rows[track]]:
            raise Refused(404, "this worker's catalogue has no such track, or it is retired")
        return catalogue.describe(track)

    async def put_track(self, body: Track) -> Accepted:
        """Add or replace a track."""
        self._worker.shared.catalogue.checked_vector(body)
        return await self._put(TRACKS, body.track, body, parse_track)

    async def retire_track(self, track: str) -> Accepted:
        """Stop offering a track, until it is put again."""
        await self._peers.send(TRACKS, [(track.encode(), None)])
        return Accepted(1)

    async def _put(self, topic: Topic, key: str, body: object, parse: Callable[[bytes, bytes], object]) -> Accepted:
        record = key.encode(), msgspec.json.encode(body)
        parse(*record)
        await self._peers.send(topic, [record])
        return Accepted(1)

    async def _ask(self, question: Question) -> msgspec.Raw:
        reply = await self._peers.ask(question)
        if reply.status != 200:
            raise Refused(reply.status, msgspec.json.decode(reply.body, type=Problem).error)
        return msgspec.Raw(reply.body)
