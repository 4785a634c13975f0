"""Reads and checks a mapping file."""

import difflib
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from ....schemas.errors import SkipwiseError
from ....schemas.reading import Reading
from ....schemas.wire import EventType
from ...files import read_toml
from .. import columns
from ..catalogue import layout
from ..times import check_time_settings

END = "end"  # a play or a skip, by how much was played
MEANINGS = (*get_args(EventType), END)
EVENT_FIELDS = [field for field in columns.FIELDS if field not in ("position", "time", "event")]

Value = str | int | bool
Test = dict[str, Value | list[Value]]  # holds for a row that has, at each path, the value or one of the values


class Mapping(Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of the file. docs/mapping.md describes them."""

    columns: dict[str, str | list[str]]  # of several paths, a row's first value counts
    topic: str = ""
    registry: str = ""
    records: Literal["events", "tracks"] = "events"
    timezone: str = ""
    time_format: str = ""
    types: dict[str, str] = {}
    chosen: Test = {}
    only: Test = {}
    leave_out: dict[str, Test] = {}  # by cause

    def paths_of(self, field: str) -> list[str]:
        paths = self.columns.get(field, [])
        return [path for path in ([paths] if isinstance(paths, str) else paths) if path]

    def reading(self, given: Reading) -> Reading:
        """`given`, with what the mapping says of times."""
        times = {"timezone": self.timezone or given.timezone, "time_format": self.time_format or given.time_format}
        return msgspec.structs.replace(given, **times)


def read_mapping(path: str | Path) -> Mapping:
    written = read_toml(path, "the mapping")
    try:
        _check_names(written, Mapping.__struct_fields__, "key")
        mapping = msgspec.convert(_with_dotted_keys(written), Mapping)
        _check(mapping)
    except (msgspec.ValidationError, SkipwiseError) as error:
        raise SkipwiseError(f"{path}: {str(error).replace('`$.', '`')}") from None
    return mapping


def _with_dotted_keys(written: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `a.b = 1` as a table inside a table, where a path or a type's name was meant."""
    flat = written | {key: _flattened(written[key]) for key in ("types", "chosen", "only") if key in written}
    if isinstance(tests := written.get("leave_out"), dict):
        flat["leave_out"] = {cause: _flattened(test) for cause, test in tests.items()}
    return flat


def _flattened(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    flat = {}
    for key, value in table.items():
        inner = _flattened(value)
        flat |= {f"{key}.{rest}": each for rest, each in inner.items()} if isinstance(inner, dict) else {key: inner}
    return flat


def _check(mapping: Mapping) -> None:
    of_events = mapping.records == "events"
    _check_names(mapping.columns, EVENT_FIELDS if of_events else layout.FIELDS, "field")
    _check_names(mapping.types.values(), MEANINGS, "type")
    check_time_settings(mapping.reading(Reading()), "timezone", "time_format")
    for needed in (("at", "ended_at"), ("track", "title")) if of_events else (("track",),):
        if not any(map(mapping.paths_of, needed)):
            raise SkipwiseError(f"[columns] must name {' or '.join(needed)}")
    if not of_events and (mapping.types or mapping.chosen):
        raise SkipwiseError("tracks have no [types] and no [chosen]")
    if mapping.types and not mapping.paths_of("type"):
        raise SkipwiseError("[types] needs a path for type in [columns]")
    if mapping.chosen and mapping.paths_of("chosen"):
        raise SkipwiseError("chosen is in [columns] and has a table: keep one")
    if END in mapping.types.values() and not any(
        map(mapping.paths_of, ("played_ms", "played_s", "played_pct", "skipped"))
    ):
        raise SkipwiseError('"end" needs played_ms, played_s, played_pct or skipped in [columns]')
    if empty := [cause for cause, test in mapping.leave_out.items() if not test]:
        raise SkipwiseError(f"[leave_out] {empty[0]!r} names no path, so it would leave out every row")
    if not re.fullmatch(r"[A-Za-z0-9._-]{0,249}", mapping.topic):
        raise SkipwiseError("topic is the name of one topic: letters, digits, dots, dashes and underscores")


def _check_names(names: Collection[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            near = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}"
            raise SkipwiseError(f"there is no {what} {name!r:.80}; {advice}")
