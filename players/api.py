"""The routes of Skipwise that connectors use, for one listener."""

import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Raw

from ..schemas.players import Connector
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

    def wait_for(self, event: str) -> None:
        try:
            self._call("GET", f"{self._listener}/next?after={_part(event)}")
        except Fault as fault:
            if fault.code != 504:  # it may never be applied, as after an erasure
                raise

    def next(self, query: Query) -> Recommendation:
        return self._call("POST", f"{self._listener}/next", query, Recommendation)

    def mixes(self, filters: Filters) -> list[Mix]:
        return self._call("POST", f"{self._listener}/mixes", filters, list[Mix])

    def check_ready(self) -> None:
        """A worker that is starting does not have its catalogue yet."""
        self._call("GET", "/readyz", root="")

    def _call(self, method: str, path: str, body: object = None, kind: Any = dict, root: str = "/v1") -> Any:
        data, attempts = None if body is None else msgspec.json.encode(body), OVERLOAD_ATTEMPTS
        while (answer := request(self._url, method, root + path, data, self._headers))[0] == 429 and attempts:
            attempts -= 1
            time.sleep(1)
        status, reply = answer
        try:
            if status < 300:
                return msgspec.json.decode(reply, type=kind)
            cause = str(msgspec.json.decode(reply, type=dict)["error"])
        except (msgspec.DecodeError, UnicodeError, KeyError):
            raise Fault(f"{self._url} does not answer as Skipwise does (status {status}): check --url") from None
        if status == 401:
            raise Fault("Skipwise needs a valid token: put one from `skipwise token` in SKIPWISE_TOKEN", 401, True)
        raise Fault(f"Skipwise says: {cause:.300}", status)


def _part(name: str) -> str:
    return quote(name, safe="")
