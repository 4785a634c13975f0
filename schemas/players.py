"""Settings of the connectors to players."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from .cluster import is_loopback
from .wire import MAX_NAME


def check_url(url: str, flag: str) -> None:
    try:
        parts = urlsplit(url)
        right = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        right = parts = None
    # The value is not echoed, since it may hold a password.
    if not (right and parts) or "@" in parts.netloc or parts.query or not url.isprintable() or " " in url:
        raise ValueError(f"{flag} must be http://HOST:PORT or https://HOST, with no login in it")


def is_private(url: str) -> bool:
    """Whether others on the network cannot read what is sent there."""
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname or "")


class Connector(Struct, frozen=True, forbid_unknown_fields=True):
    """Skipwise, and the listener."""

    url: Annotated[str, Meta(description="where Skipwise is; a token comes from SKIPWISE_TOKEN")] = (
        "http://127.0.0.1:6066"
    )
    token: Annotated[str, Meta(description="the listener's token", extra={"secret": True})] = ""
    listener: Annotated[str, Meta(max_length=MAX_NAME, description="whose listening it is; by default the user")] = ""
    library_name: Annotated[
        str, Meta(max_length=100, description="tells this library from others; by default the kind of player")
    ] = ""
    state_dir: Annotated[str, Meta(description="where unsent events wait; by default ~/.local/state/skipwise")] = ""
    cleartext: Annotated[bool, Meta(description="allow a token or a password to go to another machine without TLS")] = (
        False
    )

    def __post_init__(self) -> None:
        check_url(self.url, "--url")
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("SKIPWISE_TOKEN must be the token alone, as `skipwise token` prints it")
        if self.token and not (is_private(self.url) or self.cleartext):
            raise ValueError(
                "the token would go to another machine in the clear: use https:// in --url or, on a network that you "
                "trust, --cleartext"
            )


class Mpd(Struct, frozen=True, forbid_unknown_fields=True):
    """MPD."""

    mpd: Annotated[
        str, Meta(description="HOST:PORT or a socket's path; by default MPD_HOST and MPD_PORT, or 127.0.0.1:6600")
    ] = ""
    mpd_password: Annotated[str, Meta(description="MPD's password", extra={"secret": True})] = ""
    picks: Annotated[int, Meta(ge=0, le=20, description="our tracks at the end of the queue; 0 only listens")] = 3
    play: Annotated[bool, Meta(description="start the radio if nothing is playing")] = False
    rating_scale: Annotated[int, Meta(ge=5, le=100, description="the `rating` sticker that means five stars")] = 10


class Subsonic(Struct, frozen=True, forbid_unknown_fields=True):
    """The Subsonic server."""

    server: Annotated[str, Meta(description="its address, as in http://127.0.0.1:4533")] = ""
    user: Annotated[str, Meta(description="the password comes from SKIPWISE_SUBSONIC_PASSWORD or --config")] = ""
    subsonic_password: Annotated[str, Meta(description="the user's password", extra={"secret": True})] = ""
    mixes: Annotated[int, Meta(ge=0, le=10, description="most mixes to keep as playlists")] = 4
    follow: Annotated[bool, Meta(description="send what plays; turn it off if a scrobbler does so")] = True
    poll_seconds: Annotated[float, Meta(ge=0.1, le=30, description="between two looks at what is playing")] = 2.0

    def __post_init__(self) -> None:
        if not (self.server and self.user and self.subsonic_password):
            raise ValueError("give --server and --user, and the password in SKIPWISE_SUBSONIC_PASSWORD")
        check_url(self.server, "--server")
