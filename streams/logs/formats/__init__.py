"""The formats of listening logs. Each is one TOML file in this folder, whose keys are the fields of `Format`."""

import tomllib
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import msgspec
from msgspec import Struct

Verdict = Literal[
    "play",
    "skip",
    "stop",
    "like",
    "touch",
    "dislike",
    "unrate",
    "start",
    "heard",  # the file does not say how it ended
    "finished",  # it ran to its end, so the time played is its length
    "interrupted",  # ended by hand: a skip, unless nearly all of it was played
    "paused",  # one play with the next row, if that is the same track; otherwise a stop
    "half_heard",  # at least half of it was played
    "barely_heard",  # less than half
]

# Holds for a row if any of its tables does. A table holds if each field matches its regular expression, in any
# letter case. "!" negates an expression, and "true" and "false" match every usual spelling.
Condition = list[dict[str, str]]


class When(Struct, frozen=True, forbid_unknown_fields=True):
    chosen: Condition = []  # the listener started the track by hand
    chooses_next: Condition = []  # they ended it by starting another
    resumed: Condition = []  # it began part of the way in
    ends: Condition = []  # `at` is an end, unless the lengths show otherwise
    started: Condition = []  # with `ended`: a file that has both has two rows for a play
    ended: Condition = []


class Format(Struct, frozen=True, forbid_unknown_fields=True):
    """How to recognise one exporter's files, and what their columns mean.

    A column is given by its names, separated by spaces, of which the first that the file has is used. Case and
    punctuation do not count, and `*` is a wildcard. In nested records a name is a path; see nested.py.
    """

    name: str
    extends: str = ""  # the file whose keys hold wherever this one has none
    known_by: list[str] = []  # a file is of this format if it has every column of one of these
    cells: dict[int, str] = {}  # or, with no header, if the cells at these places match
    width: tuple[int, int] = (0, 0)  # with no header: the fewest and the most cells in a row
    priority: int = 0  # of the formats that fit, the highest is taken
    # Each field's column. A list is of several columns, of which a row's first value counts: the second is the
    # field "NAME 2". Fields beyond those in columns.py serve the format's own conditions and types.
    columns: dict[str, str | list[str]] = {}
    other_names: dict[str, str] = {}  # less certain names, for fields that `columns` did not find
    owner: list[str] = []  # where the object around a list of records names their listener
    listener_heading: str = ""  # a heading that starts like this ends in the listener's name
    clear: dict[str, Condition] = {}  # the rows in which a field's value means nothing
    rewrite: dict[str, dict[str, str]] = {}  # for a name, regular expressions and what replaces them
    leave_out: dict[str, Condition] = {}  # by cause
    types: dict[str, dict[str, Verdict]] = {}  # the first of these fields with a value decides; "*" is any other
    when: When = When()
    not_in_id: list[str] = []  # fields that events' ids are not made from
    names_as_written: bool = False  # stored ids of this format were made from names that had not been tidied
    newest_first: bool = False  # the order of a file whose times do not show one
    minutes: bool = False  # ":00" may be padding
    origin: datetime | None = None  # the day from which relative times and positions count
    local_clock_unless: str = ""  # Unix times are in --timezone, unless a line at the top says this
    videos: bool = False  # the artist is a channel, and the title may start with the artist
    lacks: str = ""  # why such a file is of no use, and which one is
    is_table: bool = False  # its columns are whatever someone chose to save, so `track` may be a title


@cache
def formats() -> dict[str, Format]:
    """Every format by the name of its file, in order of priority."""
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    written = {file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8")) for file in found}

    def whole(name: str) -> dict[str, Any]:
        own: dict[str, Any] = {"priority": 0} | written[name]
        return _merged(own, whole(own["extends"])) if "extends" in own else own

    read = {name: msgspec.convert(whole(name), Format, str_keys=True) for name in sorted(written)}
    return dict(sorted(read.items(), key=lambda item: -item[1].priority))


def usual_names(field: str) -> str:
    """What a table may call a field."""
    return str(formats()["table"].columns[field])


def _merged(own: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    deep = {key: _merged(own[key], inherited[key]) for key in own if isinstance(inherited.get(key), dict)}
    return own | {key: value for key, value in inherited.items() if key not in own} | deep
