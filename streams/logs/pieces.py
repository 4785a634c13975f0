"""Tells apart different pieces that have the same artist and title, and no id."""

import re
from collections.abc import Container

from ...models.catalogue.forms import is_form
from ...schemas.wire import MAX_NAME

LENGTH_RATIO = 4 / 3


def are_one_piece(title: str, length: int | None, other_length: int | None) -> bool:
    """For two tracks of one name on different albums: a single and its album's track are, and two "Intro"s are not."""
    if is_form(re.findall(r"\w+", title.lower())):
        return bool(length and other_length and abs(length - other_length) <= 3000)
    return not (length and other_length) or max(length, other_length) <= LENGTH_RATIO * min(length, other_length)


def free_name(name: str, album: str | None, taken: Container[str]) -> str:
    """The name itself if it is free, or else with the album and, if need be, a number."""
    stem, found, number = f"{name} ({album})" if album else name, name, 0
    while found in taken:
        number += 1
        found = stem[: MAX_NAME - 10] + (f" ({number})" if number > 1 else "")
    return found
