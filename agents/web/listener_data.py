"""The routes about a listener's own data: their profile, their export, and a merge."""

import asyncio
import time
from typing import Any

import msgspec

from ...models.rows import key_of
from ...schemas.listener_data import Account, Export, Merge, ProfileChanges, Standing, inherited, refusal_to_merge
from ...schemas.web import MAX_PROFILE_BYTES, Accepted, Question
from ...schemas.wire import Listener
from ...streams.routing import MERGE
from ...streams.topics import EVENTS, LISTENERS
from ..runtime.worker import Worker
from .guards import Refused
from .peers import Peers
from .routing import LISTENER, Route, opened


class ListenerData:
    def __init__(self, worker: Worker, peers: Peers) -> None:
        self._erasures, self._peers = worker.shared.erasures, peers

    def routes(self) -> list[Route]:
        listener, conflicts = "/v1/listeners/{listener}", (409, 503)
        return [
            *opened(
                LISTENER,
                Route("GET", listener, self.get_listener, Listener),
                Route(
                    "PATCH",
                    listener,
                    self.change_listener,
                    Accepted,
                    202,
                    ProfileChanges,
                    (),
                    conflicts,
                    max_bytes=MAX_PROFILE_BYTES,
                ),
                Route("GET", f"{listener}/export", self.export, Export, query=("after",), errors=(503, 504)),
            ),
            Route("POST", f"{listener}/merge", self.merge, Accepted, 202, Account, errors=conflicts),
        ]

    async def get_listener(self, listener: str) -> msgspec.Raw:
        """A listener's profile. That of an unknown listener has only their id."""
        return msgspec.Raw(await self._peers.body_of(Question("profile", listener)))

    async def change_listener(self, body: Any) -> Accepted:
        """Change the given fields of a listener's profile, and leave the others."""
        await self._peers.body_of(Question("change", body.listener, changes=msgspec.to_builtins(body)))
        return Accepted(1)

    async def export(self, listener: str, after: str | None = None) -> msgspec.Raw:
        """All that is held of a listener: their profile, likes, dislikes and history."""
        return msgspec.Raw(await self._peers.body_of(Question("export", listener, None, after)))

    async def merge(self, listener: str, body: Account) -> Accepted:
        """Move an anonymous listener's history, ratings and profile into an account. It is safe to ask again."""
        asked = (self._peers.body_of(Question("standing", name)) for name in (listener, body.into))
        anonymous, account = (msgspec.json.decode(each, type=Standing) for each in await asyncio.gather(*asked))
        if refusal := refusal_to_merge(anonymous, account):
            raise Refused(400 if listener == body.into else 409, refusal)
        # In this order, a failure at any step leaves what a second request can finish.
        if not account.merged_into and (changes := inherited(account.profile, anonymous.profile)):
            await self._peers.body_of(Question("change", body.into, changes=changes))
        if anonymous.profile != Listener(listener):
            await self._peers.send(LISTENERS, [(listener.encode(), None)])
        if not anonymous.merged_into:
            erased = (self._erasures.time_of(key_of(name)) + 1 for name in (listener, body.into))
            request = Merge(listener, body.into, max(int(time.time() * 1000), *erased))
            await self._peers.send(EVENTS, [(listener.encode(), msgspec.json.encode(request))], [MERGE])
        return Accepted(1)
