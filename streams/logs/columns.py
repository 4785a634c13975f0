"""Finds columns by their names, for any kind of table."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

import polars as pl

from ...schemas.errors import SkipwiseError

MAX_COLUMNS = 2048  # later ones are not looked at
TIMES = {"at", "ended_at", "position"}
# The fields that --columns takes.
FIELDS = (
    *("listener", "at", "ended_at", "track", "artist", "title", "type", "skipped", "played_ms", "played_s"),
    *("played_pct", "duration_ms", "duration_s", "id", "recommendation", "chosen", "position", "time", "zone"),
    *("event", "artists", "album", "disc_number", "track_number", "arm"),
)

Sample = dict[str, Any]  # each column, with an early value
Early = dict[str, list[Any]]  # each column, with its values in the first rows


@lru_cache(4096)
def plain(name: str) -> str:
    """A name without its case, spaces and punctuation, or the type that RecBole appends."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name.casefold())


def parse_mapping(flag: str, fields: Sequence[str] = FIELDS, name: str = "--columns") -> dict[str, str]:
    """Reads --columns. A field with no column is ignored, even if a column has its name."""
    mapping = {}
    for pair in filter(None, flag.split(",")):
        field, equals, column = (part.strip() for part in pair.partition("="))
        if field not in fields or not equals:
            raise SkipwiseError(f"{name}: {pair!r} is not FIELD=COLUMN; the fields are {', '.join(fields)}")
        mapping[field] = column
    return mapping


def find(spelling: str, names: Sequence[str]) -> str | None:
    """The first column with this name."""
    if "*" in spelling:
        return next((name for name in names if fnmatchcase(name[:100].casefold(), spelling)), None)
    place = _places(tuple(names)).get(plain(spelling))
    return None if place is None else names[place]


def match(names: Sequence[str], known: dict[str, str], mapping: dict[str, str]) -> dict[str, str]:
    """The column of each field that has one. `known` has each field's spellings, separated by spaces."""
    asked = {field: names[names.index(c)] if c in names else find(c, names) for field, c in mapping.items() if c}
    found = {field: name for field, name in asked.items() if name}
    for field, spellings in known.items():
        options = (find(spelling, names) for spelling in spellings.split())
        column = next((name for name in options if name and name not in found.values()), None)
        if column and field.partition(" ")[0] not in mapping:
            found[field] = column
    return found


@lru_cache(4)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {plain(name): place for place, name in reversed(list(enumerate(names)))}


@dataclass(frozen=True)
class Shape:
    """Where the fields are in a row of delimited text."""

    kind: "Kind"
    places: dict[str, int]
    width: int
    least: int  # cells that a row needs
    seen: int  # cells in the row that it was recognised by
    header: list[str] | None = None


class Kind(ABC):
    """A kind of table, known by its columns."""

    needs: str
    lists: frozenset[str] = frozenset()  # the fields whose cells may be lists
    optional: frozenset[str] = frozenset()  # those that a row is still of use without
    libraries = False  # it may also be read from a player's library
    paths: Sequence[str] = ()  # into nested records, which it may ask for
    asked: Sequence[str] = ()  # the columns that the user named
    owner: Sequence[str] = ()  # where the object around the records names their listener

    @abstractmethod
    def fields(self, names: list[str]) -> dict[str, str] | None:
        """The column of each field, or None if these are not the columns of such a table."""

    def recognise(self, names: list[str]) -> "Kind | None":
        """The kind, as exactly as it can be told, of a table with these columns."""
        return self if self.fields(names) else None

    def shape(self, cells: list[str]) -> Shape | None:
        """The shape of the table that starts with this row, if one does."""
        names = cells[:MAX_COLUMNS]
        if not (kind := self.recognise(names)):
            numbers = [str(number + 1) for number in range(len(names))]
            numbered = Kind.shape(self, numbers) if self.asked and names != numbers else None
            return replace(numbered, header=None) if numbered else None
        places = {field: cells.index(column) for field, column in (kind.fields(names) or {}).items()}
        least = 1 + max(place for field, place in places.items() if field not in kind.optional)
        return Shape(kind, places, len(cells), least, len(cells), cells)

    def by_values(self, early: Early) -> "Kind | None":
        """The kind that reads a table with no header, if its values leave no doubt which column is which."""
        return None

    def complaint(self, early: Early) -> str:
        return f"{self.needs}; found {listed(list(early))}"


@dataclass(frozen=True)
class Table:
    """Frames of `line`, `fault` (why the row could not be split) and the fields of one kind of table."""

    kind: Kind
    unit: str  # what `line` counts
    frames: Iterator[pl.DataFrame]
    columns: Collection[str]  # all that the file has. Those of records are complete once the frames have been read.
    top: Sequence[str] = ()  # the first lines of delimited text


def listed(names: list[str]) -> str:
    return ", ".join(repr(name[:32]) for name in names[:8]) + (", ..." if len(names) > 8 else "") or "nothing"
