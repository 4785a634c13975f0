"""The routes of Skipwise that connectors use, for one listener."""

import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw

from ..schemas.players import Connector
from ..schemas.web import Problem
from ..schemas.wire import Filters, Mix, Query, Recommendation, Track
from .faults import Fault
from .transport import request

OVERLOAD_ATTEMPTS = 5


class Api:
    def __init__(self, settings: Connector) -> None:
        self._url = settings.url
        self._listener = f"/listeners/{_part(settings.listener)}"
        self._headers = {"Content-Type": "application/json"}
        if settings.token:
            self._headers["Authorization"] = f"Bearer {settings.token}"

    def send_events(self, events: Sequence[bytes]) -> None:
        self._call("POST", "/events", list(map(Raw, events)))

    def put_tracks(self, tracks: Sequence[bytes]) -> None:
        self._call("POST", "/tracks", list(map(Raw, tracks)))

    def retire_track(self, track: str) -> None:
        self._call("DELETE", f"/tracks/{_part(track)}")

    def track(self, track: str) -> Track | None:
        try:
            return self._call("GET", f"/tracks/{_part(track)}", kind=Track)
        except Fault as fault:
            if fault.code != 404:
                raise
            return None

    def next(self, query: Query, after: str | None) -> Recommendation:
        return self._ask("next", query, Recommendation, after)

    def mixes(self, filters: Filters, after: str | None) -> list[Mix]:
        return self._ask("mixes", filters, list[Mix], after)

    def check_ready(self) -> None:
        """A worker that is starting does not have its catalogue yet."""
        self._call("GET", "/readyz", root="")

    def _ask(self, route: str, body: object, kind: Any, after: str | None) -> Any:
        """Once the event `after` has been applied."""
        wait = f"?after={_part(after)}" if after else ""
        try:
            return self._call("POST", f"{self._listener}/{route}{wait}", body, kind)
        except Fault as fault:
            if fault.code != 504 or not after:
                raise
            return self._ask(route, body, kind, None)  # it may never be applied, as after an erasure

    def _call(self, method: str, path: str, body: object = None, kind: Any = dict, root: str = "/v1") -> Any:
        data, attempts = None if body is None else msgspec.json.encode(body), OVERLOAD_ATTEMPTS
        while (answer := request(self._url, method, root + path, data, self._headers))[0] == 429 and attempts:
            attempts -= 1
            time.sleep(1)
        if answer[0] == 401:
            raise Fault("Skipwise needs a valid token: put one from `skipwise token` in SKIPWISE_TOKEN", 401, True)
        return decoded(self._url, *answer, kind)


def decoded(url: str, status: int, reply: bytes, kind: Any) -> Any:
    """The body of a worker's reply. An error is raised as a fault."""
    try:
        if status < 300:
            return msgspec.json.decode(reply, type=kind)
        cause = msgspec.json.decode(reply, type=Problem).error
    except (msgspec.DecodeError, UnicodeError):
        raise Fault(f"{url} does not answer as Skipwise does (status {status}): check --url") from None
    raise Fault(f"Skipwise says: {cause:.300}", status)


def _part(name: str) -> str:
    return quote(name, safe="")
