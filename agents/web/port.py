"""The HTTP side's socket. It imports little, so that a port in use is reported at once."""

import socket

from ...schemas.errors import SkipwiseError
from ...schemas.web import Web


def listen(settings: Web) -> socket.socket | None:
    host, port = settings.web_host, settings.web_port
    if not port:
        return None
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).split(" (")[0].lower()
        raise SkipwiseError(
            f"cannot listen on {host!r} port {port} ({reason}): change --web-port or --web-host"
        ) from None
