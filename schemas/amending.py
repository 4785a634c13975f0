"""A file changes only what it states."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from .wire import Track

S = TypeVar("S", bound=Struct)
Stated = dict[str, frozenset[str]]  # by track: the fields that a file gave, and EXPLICIT if it said yes or no to that

EXPLICIT, MAX_TAGS = "explicit", 256


def amended(held: S, stated: S) -> S:
    """`held`, with each field of `stated` that is not empty: None, False, an empty text or an empty list."""
    fields = asdict(stated).items()
    changes = {name: value for name, value in fields if value not in (None, "", []) and value is not False}
    return replace(held, **changes)


def amended_track(held: Track, track: Track, stated: frozenset[str]) -> Track:
    """`held` with the `stated` fields of `track`, and any others that it lacks.

    Filters rely on tags, so a file of genres does not take away "explicit" or "region:pt": tags replace their own kind.
    """
    new = replace(amended(track, held), **{name: getattr(track, name) for name in stated - {EXPLICIT}})
    if "artist" in stated and "artists" not in stated and track.artist != held.artist:
        new.artists = track.artists
    if track.tags or EXPLICIT in stated:
        replaced = {*map(_kind, track.tags or ()), *(stated & {EXPLICIT})}
        tags = [*(track.tags or ()), *(tag for tag in held.tags or () if _kind(tag) not in replaced)]
        new.tags = fitted_tags(tags) or None
    return new


def fitted_tags(tags: list[str]) -> list[str]:
    """As many as a track may have. Genres go first, since the earlier weigh more, and give way first."""
    genres, others = [tag for tag in tags if not _kind(tag)], [tag for tag in tags if _kind(tag)]
    others = sorted(others, key=lambda tag: _kind(tag) != EXPLICIT)[:MAX_TAGS]
    return genres[: MAX_TAGS - len(others)] + others


def _kind(tag: str) -> str:
    """Empty for a genre or a mood."""
    prefix, colon, _ = tag.strip().casefold().partition(":")
    return prefix + colon if colon or prefix == EXPLICIT else ""
