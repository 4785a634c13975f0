"""A route is declared once. Its checks and its part of the OpenAPI description both follow from that."""

import inspect
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any, get_args
from urllib.parse import unquote

import msgspec
from aiohttp import web

from ...schemas.listener_data import ProfileChanges
from ...schemas.parsing import check_filter_names
from ...schemas.tokens import Grant
from ...schemas.web import MAX_BODY_BYTES, MAX_IGNORED, MAX_PROFILE_BYTES, Ignored, Problem
from ...schemas.wire import Count, Listener, Name
from .guards import SCROBBLING, Guards, Refused, read_json, respond

_Fields = dict[str, msgspec.Raw]

# The listeners' tokens that open a route, besides the worker's own: any, or those that may change the catalogue.
LISTENER, LIBRARY = "listener", "library"
_SCHEMES = {
    "token": "The worker's own token.",
    LISTENER: "A listener's token, for requests that name no other listener.",
    LIBRARY: "A listener's token that may also change the catalogue.",
}
_NAMING = ("listener", "into")  # the parameters, and the fields of bodies, that name a listener

_PARAMETERS = {"count": Count}  # any other is a Name
_decoder = cache(lambda name: msgspec.json.Decoder(_PARAMETERS.get(name, Name), strict=False))

_MEANINGS = {
    200: "The answer.",
    202: "Kafka has it.",
    400: "An id or the body breaks its format. Nothing was sent.",
    401: "The token is missing or wrong.",
    403: "A listener's token does not reach so far; or, with no token, the request is for another host or site.",
    404: "There is no such thing.",
    408: "The body came too slowly.",
    409: "It conflicts with what is held of the listener.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes, or a profile over {MAX_PROFILE_BYTES:,}.",
    415: "The body is not marked as application/json.",
    429: "The worker is overloaded. It is safe to try again.",
    503: "Kafka or the worker needed is not ready. It is safe to try again.",
    504: "The event named in `after` has not been applied yet.",
}


@dataclass(frozen=True)
class Route:
    """The handler gets the path's ids, the query's parameters and `body`, by name. Its docstring describes it."""

    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    answer: Any  # the type of a JSON answer; `str` where the handler returns a plain text response
    status: int = 200
    body: Any = None
    query: tuple[str, ...] = ()
    errors: tuple[int, ...] = (503,)
    private: bool = True
    scraped: bool = False  # the token for metrics opens it too
    max_bytes: int = MAX_BODY_BYTES
    open_to: str | None = None  # LISTENER or LIBRARY
    problem: Any = Problem  # the type of an error

    @cached_property
    def ids(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)

    @cached_property
    def limited(self) -> bool:
        """Probes and scrapes must get through when the rate is used up."""
        return self.path.startswith(("/v1/", SCROBBLING))

    @property
    def security(self) -> list[dict[str, list[str]]]:
        """In OpenAPI's terms. A worker on loopback may need no token."""
        return [{"token": []}, *([{self.open_to: []}] if self.open_to else []), {}]

    @property
    def record(self) -> Any:
        """The body's struct. A body that may also be a list of them is a union that starts with it."""
        return next(iter(get_args(self.body)), self.body)

    @cached_property
    def lenient(self) -> bool:
        """Whether the body may have unknown fields, as a record on a topic may."""
        return self.body is not None and not self.record.__struct_config__.forbid_unknown_fields

    @property
    def body_optional(self) -> bool:
        return not any(field.required for field in msgspec.structs.fields(self.record))

    def mount(self, app: web.Application, guards: Guards) -> None:
        async def handle(request: web.Request) -> web.StreamResponse:
            grant = await guards.check_token(request, self.scraped) if self.private else None
            if grant and self.open_to != LISTENER and not (self.open_to == LIBRARY and grant.library):
                needed = "one from `skipwise token --library`" if self.open_to else "the worker's own"
                raise Refused(403, f"a listener's token does not open this route: it needs {needed}")
            with guards.admit() if self.limited else nullcontext():
                _confine(grant, arguments := self._parameters(request))
                _confine(grant, arguments := await self._with_body(request, arguments))
                result = await self.handler(**arguments)
                if isinstance(result, web.Response):
                    return result
                if self.lenient and (ignored := await _unknown_fields(request, self)):
                    result = msgspec.json.decode(msgspec.json.encode(result)) | msgspec.to_builtins(Ignored(ignored))
                return respond(self.status, result)

        # aiohttp's own pattern for a path's variable refuses braces.
        app.router.add_route(self.method, self.path.replace("}", ":[^/]+}"), handle)

    def _parameters(self, request: web.Request) -> dict[str, Any]:
        # From the raw path, since aiohttp passes on escapes that are not UTF-8 as if they were text.
        parts = dict(zip(self.path.split("/"), request.rel_url.raw_path.split("/"), strict=True))
        arguments: dict[str, Any] = {name: _parameter(name, parts[f"{{{name}}}"]) for name in self.ids}
        for name, _, raw in (pair.partition("=") for pair in request.rel_url.raw_query_string.split("&") if pair):
            if name not in self.query:
                raise Refused(400, f"this route has no parameter {name!r:.80}")
            arguments[name] = _parameter(name, raw.replace("+", " "))
        return arguments

    async def _with_body(self, request: web.Request, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.body is None:
            return arguments
        if not request.body_exists and self.body_optional:
            return arguments | {"body": self.record()}
        if not self.ids or not set(self.ids) <= set(self.body.__struct_fields__):
            return arguments | {"body": await read_json(request, self.body, self.max_bytes)}
        # The body is the record that the path names, so it need not repeat the id.
        record = arguments | await read_json(request, dict, self.max_bytes)
        if any(record[name] != value for name, value in arguments.items()):
            raise Refused(400, f"the body's `{self.ids[0]}` differs from the path's")
        if self.body in (Listener, ProfileChanges):
            check_filter_names(record)
        try:
            return {"body": msgspec.convert(record, self.body)}
        except msgspec.ValidationError as error:
            raise Refused(400, str(error)) from None


def _confine(grant: Grant | None, arguments: dict[str, Any]) -> None:
    """Refuses a request with a listener's token that names another listener."""
    if grant:
        body = arguments.get("body")
        for part in (arguments, *(body if isinstance(body, list) else [body])):
            named = {part.get(name) if isinstance(part, dict) else getattr(part, name, None) for name in _NAMING}
            if named - {None, msgspec.UNSET, grant.listener}:
                raise Refused(403, "this token is another listener's")


async def _unknown_fields(request: web.Request, route: Route) -> list[str]:
    body = await read_json(request, _Fields | list[_Fields], route.max_bytes)
    names = dict.fromkeys(name for fields in (body if isinstance(body, list) else [body]) for name in fields)
    return [name[:80] for name in names if name not in route.record.__struct_encode_fields__][:MAX_IGNORED]


def _parameter(name: str, raw: str) -> Any:
    try:
        return _decoder(name).decode(msgspec.json.encode(unquote(raw, errors="strict")))
    except UnicodeError:
        raise Refused(400, f"`{name}` is not percent-encoded UTF-8") from None
    except msgspec.ValidationError as error:
        raise Refused(400, f"{error} - at `{name}`") from None


def opened(open_to: str, *routes: Route) -> list[Route]:
    """The routes, for listeners' tokens too."""
    return [replace(route, open_to=open_to) for route in routes]


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    used = (kind for route in routes for kind in (route.answer, route.body, route.problem) if kind)
    kinds = list(dict.fromkeys([Name, Count, Ignored, *used]))
    found, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(kinds, found, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas, components)
    schemes = {name: {"type": "http", "scheme": "bearer", "description": text} for name, text in _SCHEMES.items()}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Skipwise", "version": version("skipwise")},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": schemes},
    }


def _operation(route: Route, schemas: dict[Any, Any], components: dict[str, Any]) -> dict[str, Any]:
    def response(status: int, kind: Any) -> dict[str, Any]:
        media = "text/plain" if kind is str else "application/json"
        schema = {"allOf": [schemas[kind], schemas[Ignored]]} if route.lenient and status < 300 else schemas[kind]
        return {"description": _MEANINGS[status], "content": {media: {"schema": schema}}}

    errors = {403, *route.errors}
    errors |= {400, 401} if route.private else {400}
    errors |= {429} if route.limited else set()
    errors |= {408, 413, 415} if route.body else set()
    operation = {
        "operationId": route.handler.__name__,
        "summary": inspect.getdoc(route.handler),
        "security": route.security if route.private else [],
        "parameters": [
            {"name": name, "in": place, "required": place == "path", "schema": schemas[_PARAMETERS.get(name, Name)]}
            for place, names in (("path", route.ids), ("query", route.query))
            for name in names
        ],
        "responses": {str(route.status): response(route.status, route.answer)}
        | {str(status): response(status, route.problem) for status in sorted(errors)},
    }
    if route.body:
        schema = schemas[route.body]
        if route.ids:
            schema = components[route.body.__name__]
            schema = schema | {"required": [name for name in schema.get("required", ()) if name not in route.ids]}
        operation["requestBody"] = {
            "required": not route.body_optional,
            "content": {"application/json": {"schema": schema}},
        }
    return operation
