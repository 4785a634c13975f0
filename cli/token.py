"""`skipwise token`: makes, lists and revokes a listener's tokens."""

import argparse
import sys
from urllib.parse import quote

import msgspec

from ..schemas.errors import SkipwiseError
from ..schemas.tokens import Grant, NewToken, TokenRequest
from .terminal import counted, plain
from .worker_client import WorkerClient, add_worker_options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("listener", metavar="LISTENER")
    parser.add_argument("--name", default="", help="of the player that the new token is for")
    parser.add_argument("--library", action="store_true", help="let it add and retire tracks too, as `connect` does")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--list", action="store_true", help="list their tokens instead")
    action.add_argument("--revoke", nargs="?", const="all", metavar="ID", help="revoke one of them, or all")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_worker_options(parser)


def run(args: argparse.Namespace) -> int:
    if (args.list or args.revoke is not None) and (args.name or args.library):
        raise SkipwiseError("--name and --library are for a new token: to revoke one, give its id from --list")
    worker = WorkerClient(args)
    path = f"{worker.path_of(args.listener)}/tokens"
    if args.list:
        found = worker.call("GET", path, list[Grant])
        lines, note = map(_line, found), "" if found else f"{plain(args.listener)} has no token."
    elif args.revoke is not None:
        which = "" if args.revoke == "all" else f"?id={quote(args.revoke, safe='', errors='replace')}"
        found = worker.call("DELETE", path + which, list[Grant])
        lines, note = map(_line, found), f"Revoked {counted(len(found), 'token')}."
    else:
        found = worker.call("POST", path, NewToken, TokenRequest(args.name, args.library))
        lines, note = [found.token], f"It is shown only this once. Its id, for --revoke, is {found.id}."
    for line in [msgspec.json.encode(found).decode()] if args.json else lines:
        print(line, flush=True)
    if note and not args.json:
        print(note, file=sys.stderr)
    return 0


def _line(grant: Grant) -> str:
    rights = "listener, library" if grant.library else "listener"
    return f"{grant.id}  {grant.issued.astimezone():%Y-%m-%d %H:%M}  {rights:17}  {plain(grant.name)}".rstrip()
