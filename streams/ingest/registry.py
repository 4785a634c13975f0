"""A client of a schema registry that has Confluent's API."""

import base64
import ssl
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import Request, urlopen

import msgspec

from ...schemas.cluster import is_loopback
from ...schemas.errors import BadRecord, SkipwiseError
from ...schemas.ingest import Ingesting

REQUEST_SECONDS = 10
MAX_REPLY_BYTES = 2**24
_NOT_FOUND = (40401, 40402, 40403)  # the subject, the version, the schema. Any other 404 is from a wrong address.


class RegistryAway(SkipwiseError):
    """The registry gave no answer about a schema. The record may be good, so it has to wait."""


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class Schema(msgspec.Struct):
    text: str = msgspec.field(name="schema")
    kind: str | None = msgspec.field(default=None, name="schemaType")  # none for Avro
    references: list[Reference] | None = None


class Registry:
    def __init__(self, url: str, settings: Ingesting) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            parts = usable = None
        # The address is not echoed: it may hold a password.
        if not (parts and usable) or parts.username is not None:
            raise SkipwiseError("registry must start with http:// or https://; a login goes in --registry-username")
        if bool(settings.registry_username) != bool(settings.registry_password):
            raise SkipwiseError("--registry-username and SKIPWISE_REGISTRY_PASSWORD go together")
        if settings.registry_password and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
            raise SkipwiseError("the registry gets the password, so its address must start with https://")
        try:
            self._tls = ssl.create_default_context(cafile=settings.registry_ca or None)
        except OSError as error:
            raise SkipwiseError(f"cannot load --registry-ca {settings.registry_ca}: {error.strerror}") from None
        self.url = url.rstrip("/")
        self._login = settings.registry_password and f"{settings.registry_username}:{settings.registry_password}"

    def schema(self, number: int) -> Schema:
        return self._get(f"/schemas/ids/{number}", f"schema {number}")

    def referred(self, reference: Reference) -> Schema:
        path = f"/subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
        return self._get(path, f"version {reference.version} of {reference.subject!r:.200}")

    def _get(self, path: str, what: str) -> Schema:
        request = Request(
            self.url + path, headers={"Accept": "application/vnd.schemaregistry.v1+json, application/json"}
        )
        if self._login:
            request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(self._login.encode()).decode())
        try:
            try:
                with urlopen(request, timeout=REQUEST_SECONDS, context=self._tls) as response:
                    return msgspec.json.decode(response.read(MAX_REPLY_BYTES), type=Schema)
            except HTTPError as error:
                if error.code == 404 and _error_code(error.read(MAX_REPLY_BYTES)) in _NOT_FOUND:
                    raise BadRecord(f"the registry has no {what}") from None
                raise
        except (OSError, HTTPException, msgspec.DecodeError, UnicodeError) as error:
            advice = "the login" if getattr(error, "code", 0) in (401, 403) else "that it runs, and its address"
            raise RegistryAway(f"got no {what} from {self.url} ({error!s:.200}): check {advice}") from None


def _error_code(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body, type=dict).get("error_code")
    except (msgspec.DecodeError, UnicodeError):
        return None
