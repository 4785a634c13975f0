"""Accepts HTTP connections, but only so many: the worker needs its remaining files for Kafka and its tables."""

import asyncio
import logging
import resource
import socket
import sys
from contextlib import suppress
from typing import NoReturn

from aiohttp import web
from aiohttp.typedefs import Handler

MAX_CONNECTIONS = 2048
BACKLOG = 4096  # connections that wait in the kernel, where they cost the worker no file
LOOK_SECONDS = 0.02  # between looks for idle connections, while there is no room
# A client has so many looks to send its request. Were it a time, a busy worker would close requests not yet read.
GRACE_LOOKS = 25
DEFER_SECONDS = 3  # for which Linux holds back a connection that has sent nothing
ACCEPTED_AT_ONCE = 32  # between two turns of the agents

logger = logging.getLogger(__name__)


def connection_limit() -> int:
    """A quarter of the files that the process may open."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(files // 4, MAX_CONNECTIONS)


class Connections:
    """At the limit, connections with no request in progress are closed, so they cannot keep out those with one."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._busy: set[web.RequestHandler] = set()
        self._idle_looks: dict[web.RequestHandler, int] = {}  # kept only while at the limit
        self._crowded = False

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._busy.add(request.protocol)
        self._idle_looks.pop(request.protocol, None)
        try:
            response = await handler(request)
        finally:
            self._busy.discard(request.protocol)
        if self._crowded:
            response.force_close()  # tells the client, which might otherwise reuse a connection as it is closed
        return response

    async def accept(self, port: socket.socket, server: web.Server) -> NoReturn:
        loop = asyncio.get_running_loop()
        port.listen(BACKLOG)
        if sys.platform == "linux":  # so that a client which opens many connections before it sends is not seen as idle
            port.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, DEFER_SECONDS)
        port.setblocking(False)
        while True:
            room = await self._room(server)
            try:
                clients = [(await loop.sock_accept(port))[0]]
            except OSError as error:
                logger.warning("cannot accept an HTTP connection: %s", error)
                await asyncio.sleep(1)
                continue
            with suppress(OSError):  # no more are waiting
                while len(clients) < min(room, ACCEPTED_AT_ONCE):
                    clients.append(port.accept()[0])
            opening = (loop.connect_accepted_socket(server, client) for client in clients)
            await asyncio.gather(*opening, return_exceptions=True)  # a client may have left already

    async def _room(self, server: web.Server) -> int:
        """Waits until there is room, and says for how many."""
        while len(connections := server.connections) >= self._limit:
            self._crowded, idle = True, (each for each in connections if each not in self._busy)
            self._idle_looks = {each: self._idle_looks.get(each, 0) + 1 for each in idle}
            for connection, looks in self._idle_looks.items():
                if looks > GRACE_LOOKS and connection.transport:
                    connection.transport.abort()
            await asyncio.sleep(LOOK_SECONDS)
        self._crowded = len(connections) > self._limit * 3 // 4
        return self._limit - len(connections)
