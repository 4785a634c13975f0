"""Proposes --columns for a table that is not recognised, from its own names and its first values."""

import re
import shlex
import time

import polars as pl

from ....schemas.parsing import EARLIEST
from ....schemas.reading import Reading
from ..columns import TIMES, Sample
from ..times import moments

_OTHER = "album|release|playlist|context|device|image|client"
# What a column's name holds, for each field. Earlier fields and earlier patterns choose first.
_HINTS = {
    "listener": ["(user|listener|account|customer|member|person|profile|who).*id$", "user|listener|account|who"],
    "artist": ["(artist|performer|band|singer).*name", r"(artist|performer|band|singer|\bby\b)(?!.*(id|ur[il]))"],
    "played_ms": [r"(played|listened).*ms$|\bms.*played"],
    "duration_ms": ["(duration|length).*ms$"],
    "track": [r"(track|song|item|recording)[\W_]*(id|uri|mbid)$", "isrc"],
    "title": ["title", "(track|song|item|recording).*name", "(track|song|what)$", "name$"],
}


def propose(sample: Sample, found: dict[str, str]) -> str:
    """`found` has the fields that need no flag, or were given one."""
    guessed = dict(found)
    free = [name for name in sample if name and name not in found.values() and not re.search(_OTHER, name.lower())]
    if not TIMES & found.keys() and (times := _times({name: sample[name] for name in free})):
        guessed["at"] = min(times, key=lambda name: not re.search("play|listen|start", name.lower()))
        free = [name for name in free if name not in times]
    for field, patterns in _HINTS.items():
        options = (name for pattern in patterns for name in free if re.search(pattern, name.lower()))
        if field not in guessed and (name := next(options, None)):
            guessed[field] = name
            free.remove(name)
    if not guessed.keys() & {"track", "title"} and free:
        guessed["track"] = free[0]
    if not (TIMES & guessed.keys() and guessed.keys() & {"track", "title"}):
        return "a history needs a time and a track; --columns at=COLUMN,track=COLUMN names them"
    shown = (field for field in ("listener", "at", "ended_at", *list(_HINTS)[1:]) if field in guessed)
    flag = ",".join(f"{field}={guessed[field].replace(',', ' ')}" for field in shown)
    return f"if this is right, add --columns {shlex.quote(flag)}"


def _times(sample: Sample) -> list[str]:
    """The columns whose first value could be the time of a play."""
    words = pl.Series([None if value is None else str(value) for value in sample.values()], dtype=pl.String)
    seconds = moments(words, Reading(), order="day").fill_null(moments(words, Reading(), order="month")).dt.epoch("s")
    return [name for name, second in zip(sample, seconds, strict=True) if second and EARLIEST < second < time.time()]
