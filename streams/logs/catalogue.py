"""Reads a catalogue file: tags, vectors and other facts of tracks or artists."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from ...schemas.reading import Reading
from . import values
from .columns import Kind, match, plain
from .files import LogError
from .formats import usual_names
from .identity import track_names
from .tables import Table
from .times import date_orders, moments, settled_order

MAX_TAG_LENGTH = 128

_NAMES = {name: usual_names(name) for name in ("artist", "title", "duration_ms", "duration_s")} | {
    "track": usual_names("track") + " id uri",
    "tags": "tags genres",
    "tag": "tag tag_name tag_value genre track_genre",
    "weight": "weight count people score",
    "vector": "vector embedding embed",
    "released": "released release_date",
    "class_": "class",
    "category": "category",
    "priority": "priority",
}
_NUMBERED = {"tag": r"(?:tag|genre)(\d+)", "vector": r"(?:v|f|x|dim|emb|vec|[a-z]*vector|embedding|feature)(\d+)"}
_FACTS = ("artist", "title", "duration_ms", "released", "class_", "category", "priority", "vector")

Key = tuple[str, str]  # "track", "name" or "artist", and its value


class Catalogue(Kind):
    needs = "a catalogue has a header with track or artist, and tags, tag or vector"
    lists = frozenset({"tags", "vector"})

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = match(names, _NAMES, {})
        for name, pattern in _NUMBERED.items():
            numbered = sorted(
                (int(hit[1]), column) for column in names if (hit := re.fullmatch(pattern, plain(column)))
            )
            found |= {f"{name} {number}": column for number, column in numbered}
        if "title" not in found and plain(found.get("track", "")) == "id":
            del found["track"]  # a row number, or the artist's
        return found if found.keys() & {"track", "artist"} and found.keys() - {"track", "artist", "weight"} else None


@dataclass(slots=True)
class Entry:
    """What the rows of one track or artist say. `place` is its first row."""

    place: str
    facts: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, float] = field(default_factory=dict)  # with their weights


def read_catalogue(name: str, table: Table, reading: Reading, entries: dict[Key, Entry], notes: list[str]) -> None:
    """Adds a file's rows to `entries`. A bad row stops the reading."""
    long_tags = 0
    for cells in table.frames:
        for row in _typed(cells, reading).iter_rows(named=True):
            place = f"{name}, {table.unit} {row['line']}"
            if row["fault"]:
                raise LogError(place, f"{row['fault']}; correct or remove it")
            key = next((by, row[f"by_{by}"]) for by in ("track", "name", "artist") if row[f"by_{by}"])
            entry = entries.get(key) or entries.setdefault(key, Entry(place))
            entry.facts |= {fact: row[fact] for fact in _FACTS if row[fact] is not None}
            for tag in filter(None, row["tags"]):
                if len(tag) > MAX_TAG_LENGTH:
                    long_tags += 1
                else:
                    entry.tags[tag] = entry.tags.get(tag, 0) + row["weight"]
    if long_tags:
        notes.append(f"{name}: left out {long_tags:,} tags of more than {MAX_TAG_LENGTH} characters.")


def _typed(cells: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    rows = pl.DataFrame(values.column(cells, name) for name in ("track", "artist", "title", "class_", "category"))
    rows = rows.with_columns(values.tidy(rows["artist"]), values.tidy(rows["title"]))
    words = {name: values.present(values.column(cells, name)) for name in ("released", "priority", "weight")}
    unit = "duration_ms" if "duration_ms" in cells.columns else "duration_s"
    words["duration_ms"] = values.present(values.column(cells, unit))
    words["vector"] = _vector_words(cells)
    day = words["released"].str.replace(r"^(\d{4})$", "$1-01").str.replace(r"^(\d{4}-\d\d)$", "$1-01")
    day = day.str.replace(r"^\d{5,8}$", "?")  # a spreadsheet's serial date, or 20240314, is no Unix time
    number = pl.element().str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    # Through text, so that a 32-bit number keeps its few digits in the record's JSON.
    vectors = words["vector"].list.eval(number.cast(pl.String).cast(pl.Float64))
    read = {
        "released": moments(day, reading, dates=True, order=settled_order(date_orders(day))),
        "priority": values.flags(words["priority"]),
        "weight": values.number(words["weight"]),
        "duration_ms": values.milliseconds(words["duration_ms"], 1 if unit == "duration_ms" else 1000),
        "vector": pl.select(
            pl.when(vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()).then(vectors)
        ).to_series(),
    }
    unread = [pl.when(read[n].is_null() & words[n].is_not_null()).then(pl.lit(f"{n} cannot be read")) for n in read]
    nameless = pl.when(pl.all_horizontal(pl.col("track", "artist", "title").is_null()))
    return rows.with_columns(
        cells["line"],
        **read,
        tags=_tags(cells),
        by_track="track",
        by_name=folded(track_names(rows["artist"], rows["title"])),
        by_artist=folded(rows["artist"]),
        fault=pl.coalesce(cells["fault"], nameless.then(pl.lit("it names no track and no artist")), *unread),
    ).with_columns(pl.col("weight").fill_null(0))


def _vector_words(cells: pl.DataFrame) -> pl.Series:
    """From a list, from text such as `[0.1, 0.2]`, or from numbered columns."""
    if "vector" in cells.columns and cells["vector"].dtype.is_nested():
        words = cells["vector"].cast(pl.List(pl.String))
    elif "vector" not in cells.columns and (parts := [name for name in cells.columns if name.startswith("vector ")]):
        words = pl.select(pl.concat_list(values.present(cells[name]) for name in parts)).to_series()
    else:
        words = values.present(values.column(cells, "vector")).str.extract_all(r"[^\s,;|\[\](){}]+")
    return pl.select(pl.when(words.list.drop_nulls().list.len() > 0).then(words)).to_series()


def _tags(cells: pl.DataFrame) -> pl.Series:
    if "tags" in cells.columns and cells["tags"].dtype.is_nested():
        listed = cells["tags"].cast(pl.List(pl.String)).fill_null([])
    else:
        listed = pl.Series([_split(text or "") for text in values.column(cells, "tags")], dtype=pl.List(pl.String))
    single = [values.text(cells[name]) for name in cells.columns if name.partition(" ")[0] == "tag"]
    tags = pl.select(pl.concat_list(listed, *single)).to_series()
    return tags.list.eval(pl.element().str.strip_chars().str.normalize("NFC").str.to_lowercase())


def _split(text: str) -> list[str]:
    """A cell of tags: a list as JSON or Python writes it, or tags between bars, semicolons or commas."""
    if text.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [str(tag) for tag in ast.literal_eval(text) if tag is not None]
    return text.strip("[]").split(next((mark for mark in "|;" if mark in text), ","))


def folded(names: pl.Series) -> pl.Series:
    """Names as a catalogue and a log are matched by."""
    return values.tidy(names).str.to_lowercase()
