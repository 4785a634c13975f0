"""Which partition a saved listener belongs in.

Producers place a listener by a hash of the id, and tables hold them under another hash, so the id is stored too.
Release 0.1 did not store it. Of its listeners a backup knows only the partition that they were in, unless a topic
still names them. Such a listener is restored to each partition that could be theirs, until their next event tells.
"""

from math import gcd

from ...models.listeners.cache import table_key
from ...models.steps.sessions import HOME
from ...schemas.internal import unpack
from ...streams.topics import partition_of

Home = str | tuple[int, int]  # the listener's id, or their partition and how many there were


def home_key(listener: int) -> bytes:
    return table_key(listener, HOME)


def read_home(record: bytes | None) -> Home | None:
    return unpack(record, Home) if record else None


def partitions_of(home: Home | None, partitions: int) -> range:
    if isinstance(home, str):
        number = partition_of(home.encode(), partitions)
        return range(number, number + 1)
    number, among = home or (0, 1)
    step = gcd(among, partitions)
    return range(number % step, partitions, step)
