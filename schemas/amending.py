"""A file changes only what it states."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

S = TypeVar("S", bound=Struct)


def amended(held: S, stated: S) -> S:
    """`held`, with each field of `stated` that is not empty: None, False, an empty text or an empty list."""
    fields = asdict(stated).items()
    changes = {name: value for name, value in fields if value not in (None, "", []) and value is not False}
    return replace(held, **changes)
