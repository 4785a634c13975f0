"""The routes under /1/."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakValueDictionary

import msgspec
from aiohttp import web

from ....models.catalogue.tracks import Catalogue
from ....schemas.errors import BadRecord
from ....schemas.internal import pack
from ....schemas.listenbrainz import (
    MAX_SUBMISSION_BYTES,
    Feedback,
    Listen,
    ScrobbleProblem,
    Submission,
    Submitted,
    Validity,
)
from ....schemas.parsing import check_time
from ....schemas.web import Question, Session
from ....schemas.wire import Event, EventType, Track
from ....streams.register import Register
from ....streams.topics import EVENTS, RECORDINGS
from ..guards import SCROBBLING, Guards, Refused, decode, given_token, read_body, respond
from ..load import Load
from ..peers import Peers
from ..routing import LISTENER, Route
from .inference import listened, playing_now
from .matching import match, milliseconds_in, msid_of, recording_id, same_names, stated_track
from .relay import Relay

VALIDATE, SUBMIT, FEEDBACK = (
    SCROBBLING + name for name in ("validate-token", "submit-listens", "feedback/recording-feedback")
)
JOINT = ":"  # between the listener's token here and their token at the other server
NEWS_SECONDS = 1
_RATINGS: dict[int, EventType] = {1: "like", 0: "unrate", -1: "dislike"}
_NO_TOKEN = "send a token from `skipwise token` in the header `Authorization: Token TOKEN`"


class Caller(NamedTuple):
    listener: str  # empty if the token is not valid
    onward_token: str
    request: web.Request


@dataclass(frozen=True)
class ScrobbleRoute(Route):
    """It takes what ListenBrainz takes: any content type and parameters, and numbers as text. Only a listener's token
    opens it. The handler gets the `Caller`, and the body."""

    open_to: str | None = LISTENER
    problem: Any = ScrobbleProblem

    @property
    def lenient(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return False

    @property
    def security(self) -> list[dict[str, list[str]]]:
        return [{LISTENER: []}]

    def mount(self, app: web.Application, guards: Guards) -> None:
        async def handle(request: web.Request) -> web.StreamResponse:
            given = given_token(request) or ("" if self.private else request.query.get("token", ""))
            token, _, onward = given.partition(JOINT)
            grant = await guards.listeners_grant(token) if onward.isascii() and onward.isprintable() else None
            if self.private and not grant:
                raise Refused(401, _NO_TOKEN)
            with guards.admit():
                body = [decode(await read_body(request, self.max_bytes), self.body, strict=False)] if self.body else []
                return respond(200, await self.handler(Caller(grant.listener if grant else "", onward, request), *body))

        app.router.add_route(self.method, self.path, handle)


class Scrobbles:
    def __init__(self, catalogue: Catalogue, peers: Peers, load: Load, recordings: Register[str], relay: Relay) -> None:
        """`recordings` has the track for each MBID and MSID that a listen has brought: feedback gives nothing else."""
        self._catalogue, self._peers, self._load = catalogue, peers, load
        self._recordings, self._relay = recordings, relay
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def routes(self) -> list[Route]:
        return [
            ScrobbleRoute("GET", VALIDATE, self.validate_token, Validity, query=("token",), private=False),
            ScrobbleRoute(
                "POST",
                SUBMIT,
                self.submit_listens,
                Submitted,
                body=Submission,
                query=("return_msid",),
                max_bytes=MAX_SUBMISSION_BYTES,
            ),
            ScrobbleRoute("POST", FEEDBACK, self.recording_feedback, Submitted, body=Feedback, errors=(404, 503)),
        ]

    async def validate_token(self, caller: Caller) -> Validity:
        """ListenBrainz's API: whose token this is. One that is not valid is no error."""
        if not caller.listener:
            return Validity(200, f"Token invalid: {_NO_TOKEN}.", False)
        if caller.onward_token and not self._relay.url:
            return Validity(200, "Token invalid: it has a second part, but no --listenbrainz-url is set.", False)
        if caller.onward_token and not (await self._relay.call(VALIDATE, caller.onward_token)).get("valid"):
            return Validity(200, f"Token invalid: {self._relay.url} does not know its second part.", False)
        return Validity(200, "Token valid.", True, caller.listener)

    async def submit_listens(self, caller: Caller, body: Submission) -> Submitted:
        """ListenBrainz's API: what is playing, or has been heard. If one listen is bad, none is taken."""
        live = body.listen_type == "playing_now"
        async with self._turns.setdefault(caller.listener, asyncio.Lock()):  # each builds on the one before
            session = msgspec.json.decode(await self._peers.body_of(Question("steps", caller.listener)), type=Session)
            tracks = await self._match(body.payload, session)
            events = playing_now(session, tracks[0], datetime.now(UTC)) if live else _heard(body, tracks, session)
            await self._peers.send(EVENTS, [(event.listener.encode(), msgspec.json.encode(event)) for event in events])
            if events and body.listen_type != "import":
                with suppress(Refused):  # Kafka has them, so a worker that is behind is no reason to fail
                    await self._peers.ask(Question("wait", caller.listener, after=events[-1].id))
        known = {
            recording: track.track
            for listen, track in zip(body.payload, tracks, strict=True)
            for field in ("recording_mbid", "recording_msid")
            if (recording := recording_id((listen.track_metadata.additional_info or {}).get(field)))
        }
        await self._remember(known)
        if not caller.request.query.get("return_msid"):
            await self._pass_on(caller, SUBMIT)
            return Submitted("ok")
        reply = await self._pass_on(caller, f"{SUBMIT}?return_msid=true")
        msid = recording_id(reply.get("recording_msid")) or msid_of(tracks[0].track)
        await self._remember({msid: tracks[0].track})
        return Submitted("ok", msid)

    async def recording_feedback(self, caller: Caller, body: Feedback) -> Submitted:
        """ListenBrainz's API: a like or a dislike of a recording that a listen has named, or its taking back."""
        ids = [each for given in (body.recording_mbid, body.recording_msid) if (each := recording_id(given))]
        if not ids:
            raise Refused(400, "the id of a recording is a UUID")

        def find() -> str | None:
            own = (each for each in ids if each in self._catalogue.rows)
            return next(filter(None, [*own, *(self._recordings.values.get(each.encode()) for each in ids)]), None)

        await self._recordings.until(lambda: bool(find()), NEWS_SECONDS)
        if track := find():
            event = Event(f"lb-{uuid4().hex}", caller.listener, track, _RATINGS[body.score], datetime.now(UTC))
            await self._peers.send(EVENTS, [(caller.listener.encode(), msgspec.json.encode(event))])
        await self._pass_on(caller, FEEDBACK)
        if not track:
            raise Refused(404, "no listen has named this recording yet, so Skipwise cannot tell which track it is")
        return Submitted("ok")

    async def _match(self, listens: list[Listen], session: Session) -> list[Track]:
        """Each listen's track, under the catalogue's id."""
        tracks, found = [stated_track(listen.track_metadata) for listen in listens], dict[bytes, str]()
        last = session.tracks.get(session.steps[-1].track) if session.steps else None
        for track in tracks:
            if (names := msgspec.json.encode(track)) not in found:
                found[names] = await self._load.compute(lambda stated=track: match(self._catalogue, stated))
            track.track = found[names]
            # The listener's own worker may have met the track just now, under an id that this one has yet to learn.
            if last and track.track not in self._catalogue.rows and same_names(track, last):
                track.track = last.track
            track.duration_ms = track.duration_ms or self._catalogue.describe(track.track, False).duration_ms
        return tracks

    async def _remember(self, tracks: dict[str, str]) -> None:
        """The first listen to name a recording decides, as for all else that events tell the catalogue."""
        new = {key: track for name, track in tracks.items() if (key := name.encode()) not in self._recordings.values}
        await self._peers.send(RECORDINGS, [(key, pack(track)) for key, track in new.items()])

    async def _pass_on(self, caller: Caller, path: str) -> dict[str, Any]:
        if not caller.onward_token:
            return {}
        if not self._relay.url:
            raise Refused(400, "not passed on: the token has a second part, but no --listenbrainz-url is set")
        return await self._relay.call(path, caller.onward_token, await caller.request.read())


def _heard(body: Submission, tracks: list[Track], session: Session) -> list[Event]:
    """Oldest first."""
    events, now = [], time.time()
    for index, (listen, track) in enumerate(zip(body.payload, tracks, strict=True)):
        played = milliseconds_in(listen.track_metadata.additional_info or {}, "ms_played", "duration_played")
        for event in listened(session, track, datetime.fromtimestamp(listen.listened_at or 0, UTC), played):
            try:
                check_time(event, now)
            except BadRecord as error:
                raise BadRecord(f"{error} - at `$.payload[{index}].listened_at`") from None
            events.append(event)
    return sorted(events, key=lambda event: event.at)
