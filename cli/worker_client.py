"""For commands that ask a worker over HTTP, with the worker's own token."""

import argparse
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from ..players.api import decoded
from ..players.faults import Fault
from ..players.transport import request
from ..schemas.errors import SkipwiseError
from ..schemas.players import Connector, check_url, is_private
from ..schemas.web import Web
from ..streams.erasure import checked_listener
from .options import add_settings, given_settings

T = TypeVar("T")


def add_worker_options(parser: argparse.ArgumentParser) -> None:
    where = f"of a worker ({Connector().url}); its token comes from SKIPWISE_WEB_TOKEN or --config"
    parser.add_argument("--url", metavar="URL", help=where)
    parser.add_argument(
        "--cleartext", action="store_true", default=None, help="let the token go to another machine without TLS"
    )
    add_settings(parser)


class WorkerClient:
    def __init__(self, args: argparse.Namespace) -> None:
        given = given_settings(
            argparse.Namespace(config=args.config, url=args.url, cleartext=args.cleartext), Connector
        )
        self._url, token = given.get("url", Connector().url), given_settings(args, Web).get("web_token", "")
        try:
            check_url(self._url, "--url")
            Web(web_token=token)
        except ValueError as error:
            raise SkipwiseError(str(error)) from None
        if token and not (is_private(self._url) or given.get("cleartext")):
            raise SkipwiseError("the token would go to another machine in the clear: use https://, or --cleartext")
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})

    @staticmethod
    def path_of(listener: str) -> str:
        return f"/v1/listeners/{quote(checked_listener(listener), safe='')}"

    def call(self, method: str, path: str, kind: type[T], body: Any = None) -> T:
        try:
            data = None if body is None else msgspec.json.encode(body)
            return decoded(self._url, *request(self._url, method, path, data, self._headers), kind)
        except (Fault, UnicodeEncodeError) as error:
            denied = isinstance(error, Fault) and error.code == 401
            raise SkipwiseError("set SKIPWISE_WEB_TOKEN to the worker's own token" if denied else str(error)) from None
