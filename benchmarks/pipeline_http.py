"""Requests a second of any server, and the aiohttp route with a fixed list that `next` is compared with.

Started by pipeline.py as: python pipeline_http.py PORT
"""

import asyncio
import itertools
import re
import sys
import time
from collections.abc import Iterable
from urllib.parse import quote

import orjson
import uvloop
from aiohttp import web
from pipeline_peers import reply

CONNECTIONS = 16
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def requests_per_second(port: int, listeners: Iterable[str], seconds: float) -> float:
    """Asks for these listeners' next tracks in turn. It uses bare sockets: an HTTP client would be the slower side."""
    paths = (f"/v1/listeners/{quote(name, safe='')}/next" for name in listeners)
    requests = itertools.cycle([f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() for path in paths])

    async def ask(until: float) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answered = 0
        while time.monotonic() < until:
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"a request was refused: {body.decode()}")
            answered += 1
        writer.close()
        return answered

    async def rate(span: float) -> float:
        began = time.monotonic()
        return sum(await asyncio.gather(*(ask(began + span) for _ in range(CONNECTIONS)))) / (time.monotonic() - began)

    uvloop.run(rate(1))  # to warm up
    return uvloop.run(rate(seconds))


async def fixed_list(request: web.Request) -> web.Response:
    body = orjson.dumps(reply({"id": "", "listener": request.match_info["listener"]}))
    return web.Response(body=body, content_type="application/json")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/v1/listeners/{listener}/next", fixed_list)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
