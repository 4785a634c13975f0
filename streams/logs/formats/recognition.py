"""Recognises a history's format by its columns, and works out which column is which."""

import re

from ..columns import TIMES, Early, Kind, Shape, find, listed, match, plain
from ..nested import Nested
from . import Format, formats
from .proposal import certain, propose

_STARTS = {"at", "startedat", "starttime", "start", "startts", "starttimestamp", "startdatetime"}
LISTS = frozenset({"artist", "artists"})
OPTIONAL = frozenset({"artists", "album", "disc_number", "track_number", "zone", "event", "link", "alias"})


class History(Kind):
    """A listening history. `mapping` is --columns. Unless `lenient`, a table's columns need their usual names."""

    def __init__(self, mapping: dict[str, str], lenient: bool = True, note: str = "") -> None:
        """`note` is for the account of the rows."""
        self.says_start, self.lenient, self.note = "at" in mapping, lenient, note
        self.mapping = {"at" if field == "time" else field: column for field, column in mapping.items()}
        self.asked = [column for column in mapping.values() if column]
        self.paths = [path for format_ in formats().values() for path in _paths(format_)] + self.asked

    def fields(self, names: list[str]) -> dict[str, str] | None:
        return (layout := self.recognise(names)) and layout.fields(names)

    def recognise(self, names: list[str]) -> "Layout | None":
        for format_ in formats().values():
            if _is_known(format_, names):
                if format_.lacks and not self.asked:
                    return None
                if not format_.lacks and (layout := Layout(format_, self, names)).fields(names):
                    return layout
        return None

    def shape(self, cells: list[str]) -> Shape | None:
        if all(cell.startswith("#") for cell in cells if cell):  # a comment, like Rockbox's line of headings
            return None
        if (shape := super().shape(cells)) or self.asked:
            return shape
        while cells and not cells[-1]:
            cells = cells[:-1]
        for format_ in formats().values():
            least, most = format_.width
            row = dict(enumerate(cells, 1))
            fits = (re.search(pattern, row.get(place, ""), re.IGNORECASE) for place, pattern in format_.cells.items())
            if format_.cells and least - 1 <= len(cells) <= most and all(fits):
                places = {field: int(str(place)) - 1 for field, place in format_.columns.items()}
                return Shape(Layout(format_, self, []), places, most, least, len(cells))
        return None

    def by_values(self, early: Early) -> "History | None":
        if self.asked or not (mapping := certain(early)):
            return None
        flag = ",".join(f"{field}={column}" for field, column in mapping.items())
        return History(mapping, note=f"The file has no header. By its values, it is read as --columns {flag}")

    def complaint(self, early: Early) -> str:
        names = list(early)
        if known := next((each for each in formats().values() if each.lacks and _is_known(each, names)), None):
            return f"{known.name}: it {known.lacks}"
        found = Layout(formats()["table"], self, names).columns(names)
        return f"{_lacking(found, self.mapping)} among {listed(names)}; {propose(early, found)}"


class Layout(Kind):
    """A history whose format is known."""

    lists, optional = LISTS, OPTIONAL

    def __init__(self, format_: Format, history: History, names: list[str]) -> None:
        self.format, self._mapping = format_, history.mapping
        self._lenient = history.lenient or bool(format_.listener_heading)
        self.asked, self.paths, self.owner = history.asked, [*_paths(format_), *history.asked], format_.owner
        usual, found = self._usual(names), self.columns(names)
        # A table that its usual names suffice for has ids made from those columns alone.
        suffice = bool(format_.cells) or not _lacking(usual, self._mapping)
        self.not_in_id = {*format_.not_in_id, *(found.keys() - usual.keys() if suffice else ())}
        self.names_as_written = format_.names_as_written and suffice
        self.note = history.note
        self.zoned = "zone" in found and not any(re.search("(?i)utc|gmt", found.get(field, "")) for field in TIMES)
        self.says_start = history.says_start or "ended_at" in found or plain(found.get("at", "")) in _STARTS
        heading = format_.listener_heading and find(format_.listener_heading + "*", names)
        self.listener = heading[len(format_.listener_heading) :] if heading else ""

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = self.columns(names)
        return None if _lacking(found, self._mapping) else found

    def columns(self, names: list[str]) -> dict[str, str]:
        found = self._usual(names)
        for field, spellings in self.format.other_names.items() if self._lenient else ():
            rivals = {"at": TIMES, "ended_at": TIMES, "track": {"title"}}.get(field, set())
            if field not in found | self._mapping and not rivals & found.keys():
                free = [name for name in names if name not in found.values() and not isinstance(name, Nested)]
                found |= match(free, {field: spellings}, {})
        return found

    def _usual(self, names: list[str]) -> dict[str, str]:
        if self.format.is_table:
            return table_fields(names, self._mapping, self.format)
        return match(names, _spellings(self.format), self._mapping)


def table_fields(names: list[str], mapping: dict[str, str], format_: Format) -> dict[str, str]:
    """The column of each field of a table. A path is used only if `mapping` names it."""
    mapped = match(names, {}, mapping)
    names = [name for name in names if not isinstance(name, Nested) or name in mapped.values()]
    found = match(names, _spellings(format_), mapping)
    # Beside an artist and with no other title, "track" is the title, as Last.fm has it; but not in our events.
    track = next((name for name in names if plain(name) == "track" and name not in mapped.values()), None)
    beside = found.get("track") != track or ("artist" in found and not {"listener", "type", "at"} <= set(names))
    if track and beside and "title" not in found | mapping:
        found["title"] = track
        if found.get("track") == track:
            del found["track"]
    if mapping.get("ended_at") and "at" not in mapping:
        found.pop("at", None)
    # In other tables a bare "id" is as likely the track's, or a row number that the next export uses again.
    if "id" not in mapping and plain(found.get("id", "")) == "id" and not {"type", "listener"} <= found.keys():
        del found["id"]
    return found


def _is_known(format_: Format, names: list[str]) -> bool:
    return any(all(find(name, names) for name in needed.split()) for needed in format_.known_by)


def _spellings(format_: Format) -> dict[str, str]:
    return {
        field + (f" {number}" if number > 1 else ""): names
        for field, columns in format_.columns.items()
        for number, names in enumerate([columns] if isinstance(columns, str) else columns, 1)
    }


def _paths(format_: Format) -> list[str]:
    return [
        name for names in (*_spellings(format_).values(), *format_.known_by) for name in names.split() if "." in name
    ]


def _lacking(found: dict[str, str], mapping: dict[str, str]) -> str | None:
    fields = {field.partition(" ")[0] for field in found}
    if missing := [column for field, column in mapping.items() if column and field not in found]:
        return f"no column {missing[0]!r}"
    if not fields & TIMES:
        return "no column for the time"
    if not fields & {"track", "title", "episode", "audiobook"}:
        return "no column for the track"
    return None
