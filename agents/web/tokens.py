"""Listeners' tokens. Their hashes are in a topic that every worker follows, so each one knows them all."""

import asyncio
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

from msgspec.structs import asdict

from ...models.listeners.erasures import Erasures
from ...models.rows import key_of
from ...schemas.internal import pack
from ...schemas.tokens import PREFIX, Grant, NewToken, TokenRequest
from ...streams.register import Register
from ...streams.topics import TOKENS
from .guards import Refused
from .peers import Peers
from .routing import Route

NEWS_SECONDS = 1  # within which a worker reads what another has just written
SWEPT_AT_ONCE = 1000


class Tokens:
    def __init__(self, register: Register[Grant], peers: Peers, erasures: Erasures) -> None:
        self._register, self._peers, self._erasures = register, peers, erasures

    def routes(self) -> list[Route]:
        path = "/v1/listeners/{listener}/tokens"
        return [
            Route("POST", path, self.issue_token, NewToken, 200, TokenRequest),
            Route("GET", path, self.list_tokens, list[Grant], errors=()),
            Route("DELETE", path, self.revoke_tokens, list[Grant], query=("id",), errors=(404, 503)),
        ]

    async def grant_of(self, token: str) -> Grant | None:
        key, grants = _key(token), self._register.values
        await self._register.until(lambda: key in grants, NEWS_SECONDS)
        return grant if (grant := grants.get(key)) and self._holds(grant) else None

    async def issue_token(self, listener: str, body: TokenRequest) -> NewToken:
        """Make a token that sends and reads only this listener's data."""
        token = PREFIX + secrets.token_hex(20)
        # An erasure may be dated a little ahead.
        issued = datetime.fromtimestamp(max(time.time(), self._erased_at(listener) + 0.001), UTC)
        key = _key(token)
        grant = Grant(key[:12].decode(), listener, body.name, body.library, issued)
        await self._peers.send(TOKENS, [(key, pack(grant))])
        await self._register.until(lambda: key in self._register.values, NEWS_SECONDS)
        return NewToken(**asdict(grant), token=token)

    async def list_tokens(self, listener: str) -> list[Grant]:
        """A listener's tokens, oldest first, without their secrets."""
        return list(self._of(listener).values())

    async def revoke_tokens(self, listener: str, id: str | None = None) -> list[Grant]:
        """Revoke the listener's token of this `id`, or all of them. Gives those that were revoked."""
        revoked = {key: grant for key, grant in self._of(listener).items() if id in (None, grant.id)}
        if id and not revoked:
            raise Refused(404, "this listener has no token of that id")
        await self._peers.send(TOKENS, [(key, None) for key in revoked])
        await self._register.until(lambda: self._register.values.keys().isdisjoint(revoked), NEWS_SECONDS)
        return list(revoked.values())

    async def sweep(self) -> None:
        """Deletes the tokens that erasures have ended, since they name their listeners."""
        swept = 0
        while True:
            await asyncio.sleep(1)
            if (changes := self._erasures.changes) == swept:
                continue
            held = list(self._register.values.items())
            with suppress(Refused):  # Kafka is away, and the next round tries again
                for first in range(0, len(held), SWEPT_AT_ONCE):
                    ended = [key for key, grant in held[first : first + SWEPT_AT_ONCE] if not self._holds(grant)]
                    await self._peers.send(TOKENS, [(key, None) for key in ended])
                    await asyncio.sleep(0)
                swept = changes

    def _of(self, listener: str) -> dict[bytes, Grant]:
        held = self._register.values.items()
        return {key: grant for key, grant in held if grant.listener == listener and self._holds(grant)}

    def _holds(self, grant: Grant) -> bool:
        return grant.issued.timestamp() > self._erased_at(grant.listener)

    def _erased_at(self, listener: str) -> float:
        return self._erasures.time_of(key_of(listener)) / 1000


def _key(token: str) -> bytes:
    """A token is too random to be guessed, so a plain hash will do."""
    return sha256(token.encode(errors="replace")).hexdigest().encode()
