"""Tokens for one listener."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

PREFIX = "skw_"  # tells a listener's token from the worker's own


class TokenRequest(Struct, forbid_unknown_fields=True):
    """`name` says which player the token is for. With `library`, it may also add, replace and retire tracks."""

    name: Annotated[str, Meta(max_length=100)] = ""
    library: bool = False


class Grant(Struct):
    """What a token opens. Its `id` is no secret, and serves to revoke it."""

    id: str
    listener: str
    name: str
    library: bool
    issued: datetime


class NewToken(Grant):
    """The only time that the token is shown: Skipwise keeps no more than its hash."""

    token: str
