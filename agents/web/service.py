"""The HTTP side of a worker. With no port it still answers the other workers and publishes its totals."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from ...schemas.tokens import Grant
from ...schemas.web import MAX_PROFILE_BYTES, Web
from ...streams.register import Register
from ...streams.topics import RECORDINGS, TOKENS
from ..runtime.worker import Worker
from .answers import answer
from .connections import Connections, connection_limit
from .guards import Guards
from .listener_data import ListenerData
from .listeners import Listeners
from .load import Load
from .lookups import Lookups
from .peers import Peers
from .routing import Route, openapi
from .scrobbles.relay import Relay
from .scrobbles.routes import Scrobbles
from .status import Status
from .tokens import Tokens
from .tracks import Tracks

MAX_IN_PROGRESS = 256
MAX_URL_BYTES = 16_384  # room for two of the longest ids, percent-encoded
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

logger = logging.getLogger(__name__)


@asynccontextmanager
async def web_service(worker: Worker, settings: Web, port: socket.socket | None) -> AsyncIterator[None]:
    limit = min(MAX_IN_PROGRESS, connection_limit() // 2)  # the other connections are for refusals and probes
    load = Load(limit, guard=worker.services.guard)
    peers = Peers(
        worker.cluster, lambda number: worker.serving(number) is not None, partial(answer, worker, load), load
    )
    grants, recordings = Register(worker.cluster, TOKENS, Grant), Register(worker.cluster, RECORDINGS, str)
    tokens = Tokens(grants, peers, worker.shared.erasures)
    guards = Guards(settings, load.admit, tokens.grant_of)
    status = Status(worker, peers, guards)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(peers.stop)
        await peers.start()
        stack.callback(lambda: peers.share(worker.meter.fold(peers.totals)))
        status.sample()
        worker.spawn(_count(worker, peers, status))
        if port:
            for register in (grants, recordings):
                await register.__aenter__()  # left to the end of the process, since closing would wait for a broker
                await register.catch_up()
                worker.spawn(register.follow())
            worker.spawn(tokens.sweep())
            relay = await stack.enter_async_context(Relay(settings.listenbrainz_url))
            routes = [
                *Listeners(worker, peers).routes(),
                *ListenerData(worker, peers).routes(),
                *Tracks(worker, peers).routes(),
                *Lookups(worker, peers, load).routes(),
                *status.routes(),
            ]
            routes += [*tokens.routes(), *Scrobbles(worker.shared.catalogue, peers, load, recordings, relay).routes()]
            await stack.enter_async_context(_serving(routes, guards, settings, port))
        yield


@asynccontextmanager
async def _serving(routes: list[Route], guards: Guards, settings: Web, port: socket.socket) -> AsyncIterator[None]:
    # Its tracebacks for malformed requests quote their headers, a token among them. Guards logs our faults.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    connections = Connections(connection_limit())
    runner = web.AppRunner(
        _application(routes, guards, connections),
        access_log=None,
        shutdown_timeout=1,
        auto_decompress=False,
        max_line_size=MAX_URL_BYTES,
        keepalive_timeout=settings.web_idle_seconds,
    )
    await runner.setup()
    assert runner.server
    accepting = asyncio.create_task(connections.accept(port, runner.server))
    host, number = port.getsockname()[:2]
    logger.info("serving the dashboard at http://%s:%d/", f"[{host}]" if ":" in host else host, number)
    try:
        yield
    finally:
        accepting.cancel()
        await runner.cleanup()


async def _count(worker: Worker, peers: Peers, status: Status) -> None:
    while True:
        await asyncio.sleep(1)
        peers.share(worker.meter.fold(peers.totals))
        status.sample()


def _application(routes: list[Route], guards: Guards, connections: Connections) -> web.Application:
    app = web.Application(middlewares=[connections.middleware, guards.middleware], client_max_size=MAX_PROFILE_BYTES)
    for route in routes:
        route.mount(app, guards)
    # The pages and the description hold no data, so they need no token.
    fixed = {"/openapi.json": (msgspec.json.encode(openapi(routes)), "application/json")}
    for file in Path(__file__).with_name("static").glob("[!.]*"):
        path = f"/{file.stem}".removesuffix("index") if file.suffix == ".html" else f"/static/{file.name}"
        fixed[path] = file.read_bytes(), _MEDIA[file.suffix]

    async def send_fixed(request: web.Request) -> web.Response:
        body, media = fixed[request.path]
        return web.Response(body=body, content_type=media, charset="utf-8")

    app.add_routes(web.get(path, send_fixed) for path in fixed)
    return app
