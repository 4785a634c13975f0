"""`skipwise connect`: follows a music player, and gives it our picks."""

import argparse
import getpass
import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..players.link import Link
from ..players.mpd.connector import MpdConnector
from ..players.mpd.server import Server
from ..players.store import Store
from ..players.subsonic.connector import SubsonicConnector
from ..schemas.errors import SkipwiseError
from ..schemas.players import Connector, Mpd, Subsonic
from .options import add_settings, load_settings
from .terminal import interrupt_on_signals, plain

_PLAYERS = {
    "mpd": (Mpd, "follow an MPD server, and keep its queue filled"),
    "subsonic": (Subsonic, "follow a user of a Subsonic server, and keep their mixes as playlists"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    players = parser.add_subparsers(dest="player", metavar="PLAYER", required=True)
    for name, (group, summary) in _PLAYERS.items():
        add_settings(players.add_parser(name, help=summary, description=summary, allow_abbrev=False), group, Connector)


def run(args: argparse.Namespace) -> int:
    interrupt_on_signals()
    os.umask(0o077)
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("skipwise").addHandler(handler)
    logging.getLogger("skipwise").setLevel(logging.INFO)
    settings = load_settings(args, Connector)
    with suppress(KeyboardInterrupt):
        if args.player == "mpd":
            server = Server(mpd := load_settings(args, Mpd))
            MpdConnector(server, mpd, _link(settings, "mpd", server.address, settings.listener or _user())).run()
        else:
            subsonic = load_settings(args, Subsonic)
            place, listener = f"{subsonic.server} {subsonic.user}", settings.listener or subsonic.user
            SubsonicConnector(subsonic, settings.cleartext, _link(settings, "subsonic", place, listener)).run()
    return 0


def _link(settings: Connector, kind: str, place: str, listener: str) -> Link:
    """Each pair of a player and a listener has a file of its own, for each Skipwise."""
    if not listener.isprintable():
        raise SkipwiseError("--listener must be printable text")
    settings = replace(settings, listener=listener, library_name=settings.library_name or kind)
    shared = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    digest = hashlib.sha256(ascii((place, listener, settings.url.rstrip("/"))).encode()).hexdigest()[:12]
    return Link(settings, Store(Path(settings.state_dir or shared / "skipwise") / f"{kind}-{digest}.db"))


def _user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise SkipwiseError("say whose listening this is, with --listener") from None


class _OneLine(logging.Formatter):
    """Tags and servers' messages may hold anything."""

    def format(self, record: logging.LogRecord) -> str:
        return plain(super().format(record))
