"""The routes about listeners: their events, their profiles and their lists."""

import time

import msgspec

from ...schemas.errors import BadRecord
from ...schemas.parsing import parse_event, parse_listener
from ...schemas.web import (
    MAX_PROFILE_BYTES,
    Accepted,
    Candidates,
    Events,
    Lookup,
    Question,
    Ratings,
    Served,
    Session,
    Summary,
)
from ...schemas.wire import Event, Filters, Listener, Mix, Query, Recommendation
from ...streams.erasure import request_erasure
from ...streams.topics import EVENTS, LISTENERS, SERVED
from ..runtime.worker import Worker
from .peers import Peers
from .routing import LISTENER, Route, opened


class Listeners:
    """A record is checked here as the workers will check it, so that a mistake is an error and not a dead letter."""

    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._worker, self._peers = worker, peers

    def routes(self) -> list[Route]:
        listener = "/v1/listeners/{listener}"
        return opened(
            LISTENER,
            Route("POST", "/v1/events", self.send_events, Accepted, 202, Events),
            Route("GET", f"{listener}/next", self.next_tracks, Recommendation, query=("after",), errors=(503, 504)),
            Route("POST", f"{listener}/next", self.serve_tracks, Recommendation, 200, Query, ("after",), (503, 504)),
            Route("POST", f"{listener}/rank", self.rank, Recommendation, 200, Candidates, ("after",), (503, 504)),
            Route("GET", f"{listener}/session", self.session, Session, query=("after",), errors=(503, 504)),
            Route("POST", f"{listener}/session", self.serve_session, Session, 200, Query, ("after",), (503, 504)),
            Route("GET", f"{listener}/mixes", self.mixes, list[Mix], query=("count",)),
            Route("POST", f"{listener}/mixes", self.filtered_mixes, list[Mix], 200, Filters, ("after",), (503, 504)),
            Route("GET", f"{listener}/summary", self.summary, Summary),
            Route("GET", f"{listener}/ratings", self.ratings, Ratings, query=("after",), errors=(503, 504)),
            Route("PUT", listener, self.put_listener, Accepted, 202, Listener, max_bytes=MAX_PROFILE_BYTES),
            Route("DELETE", listener, self.forget_listener, Accepted, 202),
        )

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
        return await self._ask(Question("next", listener, None, after))

    async def serve_tracks(self, listener: str, body: Query, after: str | None = None) -> Recommendation:
        """Tracks to play, for a query. The list explores, and is written to the served topic. Nothing is learnt."""
        return (await self._serve(Question("serve_next", listener, None, after, body))).recommendation

    async def rank(self, listener: str, body: Candidates, after: str | None = None) -> msgspec.Raw:
        """Put the given tracks in order for a listener. Nothing is learnt from it."""
        return await self._ask(Question("rank", listener, list(dict.fromkeys(body.tracks)), after))

    async def session(self, listener: str, after: str | None = None) -> msgspec.Raw:
        """A listener's session with its attention, and their next tracks by name."""
        return await self._ask(Question("session", listener, None, after))

    async def serve_session(self, listener: str, body: Query, after: str | None = None) -> Session | None:
        """The session, with picks that are served for a query as by `POST .../next`: all that a player shows."""
        return (await self._serve(Question("serve_session", listener, None, after, body))).session

    async def mixes(self, listener: str, count: int = 4) -> msgspec.Raw:
        """A playlist for each side of a listener's taste. They stay the same until midnight, UTC."""
        return await self.filtered_mixes(listener, Filters(count))

    async def filtered_mixes(self, listener: str, body: Filters, after: str | None = None) -> msgspec.Raw:
        """Mixes of tracks that pass some filters."""
        return await self._ask(Question("mixes", listener, None, after, lookup=Lookup(**msgspec.structs.asdict(body))))

    async def summary(self, listener: str) -> msgspec.Raw:
        """A listener's totals, and their top tracks by plays and by plays heard."""
        return await self._ask(Question("summary", listener))

    async def ratings(self, listener: str, after: str | None = None) -> msgspec.Raw:
        """A listener's latest likes and dislikes, up to 1,000 of each."""
        return await self._ask(Question("ratings", listener, None, after))

    async def put_listener(self, body: Listener) -> Accepted:
        """Add or replace a listener's profile."""
        record = body.listener.encode(), msgspec.json.encode(body)
        parse_listener(*record)
        await self._peers.send(LISTENERS, [record])
        return Accepted(1)

    async def forget_listener(self, listener: str) -> Accepted:
        """Erase a listener, after the events already sent."""
        async with self._peers.confirmed() as producer:
            await request_erasure(producer, self._worker.cluster, listener)
        return Accepted(1)

    async def _serve(self, question: Question) -> Served:
        """Kafka has the list before the player does, so no event can name a list that was never recorded."""
        served = msgspec.json.decode(await self._ask(question), type=Served)
        await self._peers.send(SERVED, [(question.listener.encode(), msgspec.json.encode(served.recommendation))])
        return served

    async def _ask(self, question: Question) -> msgspec.Raw:
        return msgspec.Raw(await self._peers.body_of(question))
