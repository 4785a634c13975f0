"""Who may ask, how often and how much, and the JSON form of every refusal."""

import asyncio
import hmac
import logging
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from ...schemas.cluster import is_loopback
from ...schemas.errors import BadRecord
from ...schemas.listenbrainz import ScrobbleProblem
from ...schemas.tokens import PREFIX, Grant
from ...schemas.web import Problem, Web

BODY_SECONDS = 10
SCROBBLING = "/1/"  # the root of ListenBrainz's API

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# No cookie or address opens ListenBrainz's API, so a player in any site's page may call it with its token.
_FOR_WEB_PLAYERS = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "Authorization, Content-Type"}
_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}

logger = logging.getLogger(__name__)


class Refused(Exception):
    """Ends a request with this status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Allowance:
    """A token bucket: so many requests a second, with bursts of one second's worth."""

    def __init__(self, rate: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.rate, self._clock = rate, clock
        self._left, self._checked = float(rate), clock()

    def take(self) -> bool:
        now = self._clock()
        self._left = min(self._left + (now - self._checked) * self.rate, self.rate)
        self._checked = now
        allowed = self._left >= 1
        self._left -= allowed
        return allowed


class Guards:
    def __init__(
        self,
        settings: Web,
        in_progress: Callable[[], AbstractContextManager[None]],
        grant_of: Callable[[str], Awaitable[Grant | None]],
    ) -> None:
        self._grant_of = grant_of
        self.statuses: Counter[int] = Counter()
        self._in_progress = in_progress
        self._token = settings.web_token.encode()
        self._metrics_token = settings.metrics_token.encode()
        self._allowance = Allowance(settings.web_rate)

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        scrobbling = request.path.startswith(SCROBBLING)
        refuse = _refuse_scrobble if scrobbling else _refuse
        try:
            if not self._token and not scrobbling:  # which always needs a listener's token
                _check_local(request)
            preflight = scrobbling and request.method == "OPTIONS"
            response = web.Response(status=204) if preflight else await handler(request)
        except Refused as refusal:
            response = refuse(refusal.status, str(refusal))
        except BadRecord as error:
            response = refuse(400, str(error))
        except web.HTTPException as error:
            response = refuse(error.status, f"{error.reason.lower()}: /openapi.json lists the routes")
            if allowed := error.headers.get("Allow"):
                response.headers["Allow"] = allowed
        except Exception:
            logger.exception("an HTTP request failed")
            response = refuse(500, "the worker failed on this request: see its log")
        response.headers.update(_HEADERS | _ADVICE.get(response.status, {}) | (_FOR_WEB_PLAYERS if scrobbling else {}))
        self.statuses[response.status] += 1
        return response

    async def check_token(self, request: web.Request, scraped: bool = False) -> Grant | None:
        """What a listener's token confines the request to, or None if it may do anything."""
        token = given_token(request)
        given, valid = token.encode(errors="replace"), filter(None, [self._token, self._metrics_token * scraped])
        if any(hmac.compare_digest(given, each) for each in valid):
            return None
        if grant := await self.listeners_grant(token):
            return grant
        if token.startswith(PREFIX):  # even where none is needed, or revoking a token would widen its rights
            raise Refused(401, "this token is unknown, or has been revoked: `skipwise token` makes another")
        if self._token:
            raise Refused(401, "send the worker's token, or a listener's, in the header `Authorization: Bearer TOKEN`")
        return None

    async def listeners_grant(self, token: str) -> Grant | None:
        return await self._grant_of(token) if token.startswith(PREFIX) else None

    @contextmanager
    def admit(self) -> Iterator[None]:
        with self._in_progress():
            if not self._allowance.take():
                raise Refused(429, f"over {self._allowance.rate} requests a second: send lists, or raise --web-rate")
            yield


def given_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() in ("bearer", "token") else ""


def _refuse(status: int, cause: str) -> web.Response:
    return respond(status, Problem(cause))


def _refuse_scrobble(status: int, cause: str) -> web.Response:
    """Some scrobblers send a listen again only if the body's `code` is 500 or 503."""
    status = 503 if status in (408, 429, 504) else status
    return respond(status, ScrobbleProblem(status, cause))


@lru_cache(maxsize=16)
def _is_local(host: str) -> bool:
    return is_loopback(re.sub(r":\d+$", "", host).strip("[]"))


def _check_local(request: web.Request) -> None:
    """With no token, a page from elsewhere in the user's browser must not get in, even by a name that points here."""
    host = request.headers.get("Host", "")
    if not _is_local(host):
        raise Refused(403, "with no token the Host must be localhost or a loopback address: set SKIPWISE_WEB_TOKEN")
    if request.headers.get("Origin") not in (None, f"http://{host}"):
        raise Refused(403, "requests from other sites' pages are refused")


async def read_json(request: web.Request, kind: Any, limit: int) -> Any:
    if request.content_type != "application/json" or "Content-Encoding" in request.headers:
        raise Refused(415, "send uncompressed JSON with the header `Content-Type: application/json`")
    return decode(await read_body(request, limit), kind)


async def read_body(request: web.Request, limit: int) -> bytes:
    too_large = Refused(413, f"the body is over the limit of {limit:,} bytes")
    if (request.content_length or 0) > limit:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            if len(body := await request.read()) > limit:
                raise too_large
            return body
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except (TimeoutError, ConnectionError):
        raise Refused(408, f"the body did not arrive within {BODY_SECONDS} seconds") from None


def decode(body: bytes, kind: Any, strict: bool = True) -> Any:
    try:
        return msgspec.json.decode(body, type=kind, strict=strict)
    except msgspec.ValidationError as error:
        raise Refused(400, str(error)) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(400, f"not JSON: {error}") from None


def respond(status: int, value: Any) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")
