"""Proposes --columns for a table that is not recognised. Names give hints, and the first rows must bear them out."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import permutations

import polars as pl

from ..columns import FIELDS, TIMES, Early
from ..times import are_times
from ..values import FLAGS, whole_numbers
from . import formats

Values = list[str | None]

_OTHER = "playlist|context|device|image|client|agent|country|genre|platform|version"
_NOT_PLAYED = "added|saved|release|modified|updated|last|first|expir|birth|regist"
_STARTS, _ENDS = "start|beg[ia]n", "(?<![a-z])end|finish|stop"
_VERBS = r"(?i)(?<![a-z])(start|beg[ia]n|end|finish|complet|stop|play|skip|pause|resum|seek|like|dislike|search)"
_ID = r"(?=.*\d|.{16})[\w:/.?=-]+"
_SLIPS = 0.1  # the share of a column's cells that may be mistyped
_MOST_LOOKED_AT = 64  # columns
_NEEDS = "a history needs the time of each play and a track; --columns at=COLUMN,track=COLUMN names them"


def _are_names(values: Values) -> bool:
    return not _are_flags(values)


def _are_words(values: Values) -> bool:
    return _are_names(values) and not _most_match(r"[\d.,]+|\w+://.*|spotify:.*|[0-9a-f-]{36}", values)


def _are_flags(values: Values) -> bool:
    return all(value.lower() in FLAGS for value in values if value)


def _are_milliseconds(values: Values) -> bool:
    lengths = whole_numbers(pl.Series([value for value in values if value], dtype=pl.String))
    return lengths.count() >= (1 - _SLIPS) * len(lengths) and (lengths >= 10_000).any() and (lengths < 10**8).all()


def _are_seconds(values: Values) -> bool:
    return _most_match(r"\d{1,4}(\.\d+)?|\d+(:\d\d){1,2}", values) and not _are_flags(values)


_PLAYED, _LENGTH = "(?=.*(played|listen|stream|heard|elapsed))", "(?=.*(duration|length))"
_MS, _S = r".*(ms\b|milli|(?<![a-z])ms)", r".*(sec|(?<![a-z])s\b)"
# For each field, what a column's name holds and what its values are. Earlier fields and patterns choose first.
_HINTS: dict[str, tuple[list[str], Callable[[Values], bool]]] = {
    "listener": (
        [
            "(user|listener|account|customer|member|person|profile|who).*id$",
            r"(user|listener|account|who)(.*(name|login))?$",
        ],
        _are_names,
    ),
    "album": (["(album|release).*(name|title)", "album$"], _are_words),
    "artist": (
        ["(artist|performer|band|singer).*name", r"(artist|performer|band|singer|\bby\b)(?!.*(id|ur[il]))"],
        _are_words,
    ),
    "played_ms": ([_PLAYED + _MS], _are_milliseconds),
    "played_s": ([_PLAYED + _S], _are_seconds),
    "duration_ms": ([_LENGTH + _MS], _are_milliseconds),
    "duration_s": ([_LENGTH + _S], _are_seconds),
    "skipped": (["skip"], _are_flags),
    "track": ([r"(track|song|item|recording)[\W_]*(id|uri|mbid|code)$", "isrc"], _are_names),
    "title": (["title", "(track|song|item|recording).*name", "(track|song|what)$", r"(?<![a-z_ ])name$"], _are_words),
}


def propose(early: Early, found: dict[str, str]) -> str:
    """`found` has the fields that need no flag, or were given one."""
    columns = _texts(early)
    if "1" in early:
        return _proposed(_by_values(columns)[0], "the file has no header; --columns time=1,track=2 takes numbers")
    guessed = {field: name for field, name in found.items() if field not in TIMES}
    free = {name: values for name, values in columns.items() if name not in found.values()}
    free = {name: values for name, values in free.items() if not re.search(_OTHER, name.lower())}
    times = [name for name, values in free.items() if _are_times(values)]
    if TIMES & found.keys():
        guessed |= {
            _time_field(name) if field == "at" else field: name for field, name in found.items() if field in TIMES
        }
    else:
        guessed |= _time_fields([name for name in times if not re.search(_NOT_PLAYED, name.lower())])
    free = {name: values for name, values in free.items() if name not in times}
    for name, values in list(free.items()):
        kinds = {value.lower() for value in values if value}
        if len(kinds) > 8 or not all(re.search(_VERBS, kind) and len(kind) < 24 for kind in kinds) or len(kinds) < 2:
            continue
        if not (field := _kind_field(kinds)) or field in guessed:
            shown = ", ".join(repr(kind) for kind in sorted(kinds)[:4])
            return (
                f"{name[:32]!r} has several kinds of row ({shown}); keep one row for each play, and then give --columns"
            )
        guessed[field], _ = name, free.pop(name)
    for field, (patterns, fits) in _HINTS.items():
        options = (
            name for pattern in patterns for name in free if re.search(pattern, name.lower()) and fits(free[name])
        )
        if field not in guessed and (name := next(options, None)):
            guessed[field], _ = name, free.pop(name)
    ids = [name for name, values in free.items() if _most_match(_ID, values) and not _most_match(r"[\d.,:]+", values)]
    if not guessed.keys() & {"track", "title"} and len(ids) == len(free) == 1:
        guessed["track"] = ids[0]
    track = columns.get(guessed.get("track") or guessed.get("title", ""), [])
    for unit in ("ms", "s"):  # a track has one length, so one that varies is the time played
        length = guessed.get(f"duration_{unit}", "")
        if length in columns and length not in found.values() and _varies(columns[length], track):
            guessed.setdefault(f"played_{unit}", guessed.pop(f"duration_{unit}"))
    return _proposed(guessed, _NEEDS)


def certain(early: Early) -> dict[str, str] | None:
    """The fields of a table with no header, if its values show what every column is."""
    mapping, whole = _by_values(_texts(early)) if "1" in early else ({}, False)
    return mapping if whole else None


def _proposed(fields: dict[str, str], otherwise: str) -> str:
    if not (fields.keys() & {*TIMES, "time"} and fields.keys() & {"track", "title"}):
        return otherwise
    flag = ",".join(f"{field}={fields[field].replace(',', ' ')}" for field in FIELDS if field in fields)
    return f"if this is right, add --columns {shlex.quote(flag)}"


def _by_values(columns: dict[str, Values]) -> tuple[dict[str, str], bool]:
    """An artist has several titles and a title one artist, while an id and a length go with the title.

    Returns no fields if a column of words is left over: it might be the listener. And whether none at all is left.
    """
    times = [name for name, values in columns.items() if _are_times(values)]
    rest = {name: values for name, values in columns.items() if name not in times}
    words = [name for name, values in rest.items() if _are_words(values) and not _most_match(_ID, values)]
    pairs = [
        (title, artist)
        for title, artist in permutations(words, 2)
        if len(words) == 2 and _varies(rest[title], rest[artist]) and not _varies(rest[artist], rest[title])
    ]
    if len(times) != 1 or len(pairs) != 1:
        return {}, False
    [(title, artist)] = pairs
    if not _repeats(rest[title]) or len({*rest[artist]}) < 2 or not any(" " in (name or "") for name in rest[artist]):
        return {}, False
    fields = {"time": times[0], "artist": artist, "title": title}
    for name in sorted(rest.keys() - {title, artist}, key=int):
        values, steady = rest[name], not _varies(rest[name], rest[title])
        if _are_milliseconds(values) and (
            not steady or _varies(rest[title], values) or max(map(len, filter(None, values))) > 5
        ):
            fields.setdefault("duration_ms" if steady else "played_ms", name)
        elif steady and _most_match(_ID, values) and not _varies(rest[title], values):
            fields.setdefault("track", name)
    return (fields, True) if len(fields) == len(columns) else ({}, False)


def _time_fields(names: list[str]) -> dict[str, str]:
    """Of several times, only one that is named for the play is taken."""
    fields = defaultdict(list)
    for name in names:
        fields[_time_field(name)].append(name)
    if len(fields["time"]) > 1:
        fields["time"] = [name for name in fields["time"] if re.search("play|listen|stream", name.lower())]
    found = {field: options[0] for field, options in fields.items() if len(options) == 1}
    return {field: name for field, name in found.items() if field != "time" or len(found) == 1}


def _time_field(name: str) -> str:
    """`time` leaves it to the whole file to show whether they are starts or ends."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return "at" if re.search(_STARTS, name) else "ended_at" if re.search(_ENDS, name) else "time"


def _kind_field(kinds: set[str]) -> str | None:
    """The field that understands these kinds of row, if one does."""
    table = formats()["table"]
    if kinds <= table.types["type"].keys():
        return "type"
    started, ended = (
        {kind for kind in kinds if re.search(when[0]["event"], kind)} for when in (table.when.started, table.when.ended)
    )
    return "event" if started and ended and started | ended == kinds else None


def _texts(early: Early) -> dict[str, Values]:
    """The columns that have values."""
    texts = (
        (name, [None if value in (None, "") else str(value) for value in values]) for name, values in early.items()
    )
    return dict([(name, values) for name, values in texts if name and any(values)][:_MOST_LOOKED_AT])


def _are_times(values: Values) -> bool:
    present = [value for value in values if value]
    return any(letter.isdigit() for letter in present[0]) and sum(are_times(present)) >= (1 - _SLIPS) * len(present)


def _most_match(pattern: str, values: Values) -> bool:
    matches = [bool(re.fullmatch(pattern, value)) for value in values if value]
    return sum(matches) >= (1 - _SLIPS) * len(matches)


def _repeats(values: Values) -> bool:
    return len(set(values)) < len(values)


def _varies(values: Values, by: Values) -> bool:
    """Whether rows that agree in `by` differ in `values`, more often than by a slip."""
    commonest = Counter[str | None]()
    for (key, _), rows in Counter(zip(by, values, strict=False)).items():
        commonest[key] = max(commonest[key], rows)
    return commonest.total() < (1 - _SLIPS) * min(len(by), len(values))
