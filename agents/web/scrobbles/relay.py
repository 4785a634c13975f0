"""Passes a scrobbler's requests on to another ListenBrainz server.

Nothing is stored for it. The listener's token there comes with each request, and while that server is away the
scrobbler is told to try again, as it would be without Skipwise in between.
"""

import logging
from typing import Any, Self

import aiohttp
import msgspec

from ..guards import Refused

TIMEOUT_SECONDS = 5
MAX_REPLY_BYTES = 64 * 1024

logger = logging.getLogger(__name__)


class Relay:
    def __init__(self, url: str) -> None:
        """With no `url`, nothing is passed on."""
        self.url = url.rstrip("/").removesuffix("/1")

    async def __aenter__(self) -> Self:
        timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
        self._client = aiohttp.ClientSession(timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def call(self, path: str, token: str, body: bytes | None = None) -> dict[str, Any]:
        """The server's reply. Its refusal, or its silence, becomes ours."""
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        method = "GET" if body is None else "POST"
        try:  # A redirect would take the token elsewhere.
            async with self._client.request(
                method, self.url + path, data=body, headers=headers, allow_redirects=False
            ) as response:
                status, reply = response.status, await _fields(response)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._failure(503, f"does not answer ({type(error).__name__})") from None
        if status == 200 and reply:
            return reply
        cause = str(reply.get("error", "no reply of ListenBrainz's API")).replace(token, "…")
        raise self._failure(status if status in (400, 401) else 503, f"says {status}: {cause!r:.200}")

    def _failure(self, status: int, cause: str) -> Refused:
        logger.warning("cannot pass a scrobble on: %s %s", self.url, cause)
        return Refused(status, f"not passed on: {self.url} {cause}")


async def _fields(response: aiohttp.ClientResponse) -> dict[str, Any]:
    body = b""
    while chunk := await response.content.read(MAX_REPLY_BYTES - len(body)):
        body += chunk
    try:
        return msgspec.json.decode(body, type=dict)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
