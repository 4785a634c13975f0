"""Gathers a catalogue's rows by the track or the artist that they are about."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec
import polars as pl

from ....schemas.reading import Reading
from ....schemas.wire import Track
from .. import values
from ..columns import Table
from ..files import LogError
from ..identity import track_names
from ..pieces import are_one_piece
from ..summary import Summary
from .cells import Cells

MAX_TAG_LENGTH = 128
_MOST_NAMESAKES = 64  # the latest tracks of a name, that a row is compared with
_PLACE = ("album", "disc_number", "track_number", "path")  # two tracks of one name differ in one of these
FACTS = ("artist", "artists", "title", "duration_ms", "released", "class_", "category", "priority", "vector")
FACTS += (*_PLACE, "album_artist", "song")

Facts = dict[str, Any]  # fields of a Track


@dataclass(slots=True, eq=False)
class Entry:
    """What the rows of one track or artist say."""

    track: str | None = None  # its id, if they give one
    name: str | None = None  # as a log would name it
    facts: Facts = field(default_factory=dict)
    tags: dict[str, float] = field(default_factory=dict)  # with their weights
    explicit: bool | None = None


@dataclass
class Entries:
    """Names are `folded`."""

    tracks: list[Entry] = field(default_factory=list)
    by_id: dict[str, Entry] = field(default_factory=dict)
    by_name: dict[str, list[Entry]] = field(default_factory=dict)
    by_id_or_title: dict[str, Entry] = field(default_factory=dict)  # from a column "track" that was taken for titles
    artists: dict[str, Entry] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    _vector_length: int = 0

    def read(self, name: str, table: Table, reading: Reading) -> None:
        summary, reader, long_tags, untagged = self.summary, Cells(reading, self.summary), 0, 0
        summary.files.append(name)
        for cells in table.frames:
            rows = reader.read(cells, table.kind.fields(list(table.columns)) or {})
            summary.rows += rows.height
            rows = summary.sort_out(name, table.unit, rows)
            untagged += int(rows["untagged"].sum())
            tags = pl.concat_list("tags", pl.col("territories").list.eval("region:" + pl.element()))
            rows = rows.with_columns(tags=tags, name=main_names(rows), by_artist=folded(rows["artist"]))
            rows = rows.with_columns(by_name=folded(rows["name"]))
            stated = [fact for fact in FACTS if rows[fact].count()]
            for row in rows.iter_rows(named=True):
                facts = {fact: row[fact] for fact in stated if row[fact] is not None}
                if fault := self._fault(row["track"], facts, f"{name}, {table.unit} {row['line']}"):
                    summary.refuse(name, table.unit, pl.DataFrame({"line": row["line"], "fault": fault}))
                    continue
                entry = self._entry(row, facts)
                entry.facts |= facts
                entry.explicit = entry.explicit or (entry.explicit if row["explicit"] is None else row["explicit"])
                for tag in row["tags"]:
                    if len(tag) > MAX_TAG_LENGTH:
                        long_tags += 1
                    else:
                        entry.tags[tag] = entry.tags.get(tag, 0) + (row["weight"] or 0)
        if long_tags:
            summary.note(f"{name}: left out {long_tags:,} tags of more than {MAX_TAG_LENGTH} characters.")
        if untagged:
            summary.note(f"Files with no title among their tags go by their names: {untagged:,}.")
        used = (table.kind.fields(list(table.columns)) or {}).values()
        names = ((place, column) for place, column in enumerate(table.columns, 1) if not _within(column, used))
        if unused := [repr(column[:40]) if column else f"column {place}" for place, column in names]:
            summary.note(f"{name}: columns that were not used: {', '.join(unused)}.")

    def _entry(self, row: dict[str, Any], facts: Facts) -> Entry:
        if not (row["track"] or row["name"]):
            return self.artists.setdefault(row["by_artist"], Entry())
        if row["track"]:
            entry = self.by_id.get(row["track"])
        else:
            namesakes = self.by_name.get(row["by_name"], [])[-_MOST_NAMESAKES:]
            entry = next((each for each in namesakes if _may_be_one(each.facts, facts)), None)
        if entry is None:
            self.tracks.append(entry := Entry(row["track"]))
            if entry.track:
                self.by_id[entry.track] = entry
        if row["name"] and not entry.name:
            entry.name = row["name"]
            self.by_name.setdefault(row["by_name"], []).append(entry)
        if row["id_or_title"]:
            self.by_id_or_title[row["id_or_title"]] = entry
        return entry

    def _fault(self, track: str | None, facts: Facts, place: str) -> str | None:
        """Holds a row to the limits of the tracks topic."""
        try:
            msgspec.convert(
                {"class" if k == "class_" else k: v for k, v in facts.items()} | {"track": track or "-"}, Track
            )
        except msgspec.ValidationError as error:
            return str(error)
        if length := len(facts.get("vector", ())):
            first = self._vector_length = self._vector_length or length
            if length != first:
                raise LogError(place, f"the vector has {length} numbers and earlier ones {first}; use one length")
        return None


def folded(names: pl.Series) -> pl.Series:
    """Names as a catalogue and a log are matched by."""
    return values.tidy(names).str.to_lowercase()


def main_names(rows: pl.DataFrame) -> pl.Series:
    """Where several artists are listed, a log names a track by the first."""
    main = rows["artists"].list.first().fill_null(rows["artist"].str.replace(r"\s*;.*", ""))
    return track_names(main, rows["title"])


def _may_be_one(facts: Facts, others: Facts) -> bool:
    if any(
        name in facts and name in others and str(facts[name]).lower() != str(others[name]).lower() for name in _PLACE
    ):
        return False
    lengths = facts.get("duration_ms"), others.get("duration_ms")
    return not all(lengths) or are_one_piece(others["title"], *lengths)


def _within(column: str, used: Collection[str]) -> bool:
    return column in used or any(column.startswith(f"{name}.") for name in used)
