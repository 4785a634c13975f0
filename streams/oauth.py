"""Tokens for SASL OAUTHBEARER: from a file that another program renews, or by OAuth's client credentials grant."""

import asyncio
import base64
import logging
import re
import threading
import time
from functools import cache
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import aiokafka.abc
import msgspec
from kafka.net.sasl import oauth

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError

REQUEST_SECONDS = 10
RENEW_AFTER = 0.5  # of a token's life
MAX_REPLY_BYTES = 2**20

log = logging.getLogger(__name__)


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60  # the server need not say


class Tokens(oauth.AbstractTokenProvider):
    """Asked at each new connection. This is the form that kafka-python takes."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._lock = threading.Lock()
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    def token(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride] - the base class states no type
        if path := self._cluster.sasl_token_file:
            try:
                return _checked(Path(path).read_text(encoding="utf-8-sig").strip(), f"--sasl-token-file {path}")
            except (OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "not UTF-8"
                raise SkipwiseError(f"cannot read --sasl-token-file {path}: {cause}") from None
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    grant = self._request()
                    self._token = _checked(grant.access_token, "the reply from --sasl-token-url")
                    self._renew_at, self._expires_at = now + RENEW_AFTER * grant.expires_in, now + grant.expires_in
                except SkipwiseError as error:
                    if now >= self._expires_at:
                        raise
                    self._renew_at = (now + self._expires_at) / 2
                    log.warning("%s; the present token serves for %d more seconds", error, self._expires_at - now)
            return self._token

    def extensions(self) -> dict[str, str]:
        return dict(extension.split("=", 1) for extension in self._cluster.sasl_extensions)

    def _request(self) -> _Grant:
        """RFC 6749, sections 4.4 and 2.3.1."""
        cluster = self._cluster
        form = {"grant_type": "client_credentials"} | ({"scope": cluster.sasl_scope} if cluster.sasl_scope else {})
        login = f"{quote_plus(cluster.sasl_username)}:{quote_plus(cluster.sasl_password)}"
        request = Request(cluster.sasl_token_url, urlencode(form).encode(), {"Accept": "application/json"})
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
        try:
            with urlopen(request, timeout=REQUEST_SECONDS) as response:
                return msgspec.json.decode(response.read(MAX_REPLY_BYTES), type=_Grant, strict=False)
        except (OSError, HTTPException, ValueError) as error:
            raise SkipwiseError(
                f"got no token for {cluster.sasl_username!r} ({error!s:.200}): check --sasl-token-url, "
                "--sasl-scope, the username and the password"
            ) from None


class AsyncTokens(aiokafka.abc.AbstractTokenProvider):
    """The same tokens, in the form that aiokafka takes."""

    def __init__(self, source: Tokens) -> None:
        self._source = source

    async def token(self) -> str:  # pyright: ignore[reportIncompatibleMethodOverride]
        try:
            return await asyncio.to_thread(self._source.token)
        except SkipwiseError as error:
            log.error("%s", error)
            raise ConnectionError(str(error)) from None  # which the client retries

    def extensions(self) -> dict[str, str]:
        return self._source.extensions()


@cache
def tokens(cluster: Cluster) -> Tokens:
    """One source for all clients of a process."""
    return Tokens(cluster)


def _checked(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise SkipwiseError(f"{source} must hold one token, with no spaces")
    return token
