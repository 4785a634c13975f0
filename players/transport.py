"""One HTTP request. No redirect is followed and no proxy used, since either would get the login."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection, IncompleteRead
from urllib.parse import quote, urlsplit

from .faults import Fault

TIMEOUT_SECONDS = 30
MAX_REPLY_BYTES = 64 * 2**20


def request(url: str, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> tuple[int, bytes]:
    """The status and the body of the reply. `path` goes after that of `url`."""
    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    try:
        with closing(kind(parts.netloc, timeout=TIMEOUT_SECONDS)) as connection:
            connection.request(method, quote(parts.path.rstrip("/"), safe="/%") + path, body, headers)
            response = connection.getresponse()
            reply = response.read(MAX_REPLY_BYTES)
            if len(reply) == MAX_REPLY_BYTES:
                raise Fault(f"the reply of {url} is over {MAX_REPLY_BYTES // 2**20} MiB")
            if response.length:
                raise IncompleteRead(reply)
    except IncompleteRead:
        raise Fault(f"the reply of {url} was cut short") from None
    except (OSError, UnicodeError) as error:
        raise Fault(f"{url} does not answer ({getattr(error, 'strerror', None) or error})") from None
    except HTTPException:
        raise Fault(f"{url} does not speak HTTP") from None
    if 300 <= response.status < 400:
        raise Fault(f"{url} redirects elsewhere: give the address that it leads to")
    return response.status, reply
