"""Turns a catalogue's cells into checked values, and gives every other row its cause."""

import re

import polars as pl

from ....schemas.reading import Reading
from .. import values
from ..columns import plain
from ..credits import NAMES, credits, lists_in
from ..identity import track_names
from ..summary import Summary
from ..times import date_orders, moments, settled_order

_TEXTS = ("track", "title", "album", "album_artist", "path", "song", "class", "category")
_EXPLICIT = {"explicit": "true", "e": "true", "clean": "false", "cleaned": "false", "notexplicit": "false"}
_LEAST_MS = 10_000  # a typical length with no unit is in milliseconds if it is above this, and in seconds if below
_UNESCAPED_COMMA = re.compile(r"(?i)(?<!\\),(?! the\b)")


class Cells:
    """Reads one file's frames. What its first rows show of a column holds for the rest."""

    def __init__(self, reading: Reading, summary: Summary) -> None:
        self._reading, self._summary = reading, summary
        self._track_holds, self._unit = "", 0

    def read(self, cells: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
        """`columns` has the name of each field's column. Rows to keep get neither `fault` nor `left_out`."""
        cells = self._with_track_settled(cells, columns)
        artist, artists = credits(cells)
        if plain(columns.get("artist", "")) == "artistnames":
            artist, artists = _exportify(artist, artists)
        rows = pl.DataFrame([artist, artists, *(values.column(cells, name) for name in (*_TEXTS, "id_or_title"))])
        rows = rows.with_columns(values.tidy(rows[name]) for name in ("artist", "title", "album", "album_artist"))
        words = {name: values.present(values.column(cells, name)) for name in ("released", "priority", "weight")}
        words["released"] = words["released"].replace(["0", "0000", "0000-00-00"], None)  # how writers say "unknown"
        words["explicit"] = values.present(values.column(cells, "explicit")).str.to_lowercase().replace(_EXPLICIT)
        words["length"], unit = self._lengths(cells, columns)
        words["vector"] = _vector_words(cells)
        read = {
            "released": self._releases(words["released"]),
            "priority": values.flags(words["priority"]),
            "explicit": values.flags(words["explicit"]),
            "weight": values.number(words["weight"]),
            "length": values.milliseconds(words["length"], unit),
            "vector": _vectors(words["vector"]),
        }
        unread = [pl.when(read[n].is_null() & words[n].is_not_null()).then(_unread(n, words[n])) for n in read]
        names = track_names(rows["artist"], rows["title"])
        describes_artists = not {"track", "title"} & set(cells.columns)
        nameless = pl.col("artist").is_null() if describes_artists else pl.col("track").is_null() & names.is_null()
        unread.insert(0, pl.when(nameless).then(pl.lit("it names no track")))
        label = pl.coalesce("track", "title").str.contains(r"(?i)^(grand )?totals?:?$")
        total = label & pl.all_horizontal(pl.col("artist", "album").is_null()) & ("artist" in cells.columns)
        spoken = cells["fault"].is_null() & values.flags(values.column(cells, "not_music"))
        rows = rows.with_columns(
            cells["line"],
            *(self._positions(cells, field) for field in ("disc_number", "track_number")),
            **read,
            name=names,
            tags=_tags(cells, "tags", "|;,"),
            territories=_tags(cells, "territories", "|;, "),
            untagged=values.flags(values.column(cells, "untagged")),
            left_out=pl.when(spoken).then(pl.lit("a podcast, book or video")).when(total).then(pl.lit("a total")),
        )
        rows = rows.with_columns(fault=pl.when(pl.col("left_out").is_null()).then(pl.coalesce(cells["fault"], *unread)))
        return rows.with_columns(pl.col("length").replace(0, None)).rename({"length": "duration_ms", "class": "class_"})

    def _with_track_settled(self, cells: pl.DataFrame, columns: dict[str, str]) -> pl.DataFrame:
        """A column that is called just "track" may hold ids, titles or numbers."""
        if not self._track_holds and "track" in cells.columns and (words := values.text(cells["track"])).count():
            self._track_holds = _what_track_holds(words, cells) if plain(columns["track"]) == "track" else "track"
        if self._track_holds in ("", "track") or "track" not in cells.columns:
            return cells
        cells = cells.with_columns(id_or_title="track") if self._track_holds == "title" else cells
        return cells.rename({"track": self._track_holds})

    def _lengths(self, cells: pl.DataFrame, columns: dict[str, str]) -> tuple[pl.Series, int]:
        for field, unit in (("duration_ms", 1), ("duration_s", 1000)):
            if field in cells.columns:
                return values.present(cells[field]), unit
        words = values.present(values.column(cells, "duration"))
        numbers = values.whole_numbers(words.filter(~words.str.contains(":", literal=True)))
        if not self._unit and numbers.count():
            typical = numbers.to_frame().select(pl.first().median()).item()
            self._unit, unit = (1, "milliseconds") if typical > _LEAST_MS else (1000, "seconds")
            if typical < 20:
                self._unit, unit = 60_000, "minutes"
            self._summary.note(f"{columns['duration']!r} states no unit. By its values, it is read as {unit}.")
        return words, self._unit or 1000

    def _releases(self, words: pl.Series) -> pl.Series:
        day = words.str.replace(r"^(\d{4})([.,]0+)?$", "$1-01").str.replace(r"^(\d{4}-\d\d)(-00)?$", "$1-01")
        day = day.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", "$1-$2-$3")
        day = day.str.replace(r"^[\d.,]{1,8}$", "?")  # a spreadsheet's serial date is no Unix time
        read = moments(day, self._reading, dates=True, order=settled_order(date_orders(day)))
        return read.set(~read.dt.year().is_between(1, 9999).fill_null(False), None)  # Python has no other dates

    def _positions(self, cells: pl.DataFrame, field: str) -> pl.Series:
        words = values.present(values.column(cells, field))
        read = values.positions(words)
        if len(odd := words.filter(read.is_null() & (words != "0"))):
            self._summary.note(f"A {field} that is no number, such as {odd[0]!r:.20}, is left empty.")
        return read


def _what_track_holds(words: pl.Series, cells: pl.DataFrame) -> str:
    present = words.drop_nulls()
    if "title" in cells.columns:
        numbers = "track_number" not in cells.columns and present.str.contains(r"^\d{1,3}(/\d+)?$").all()
        titles = pl.DataFrame([words, cells["title"]]).drop_nulls().n_unique()
        shared = titles > present.n_unique() or present.str.contains("/").any()
        return (
            "track_number"
            if numbers and (shared or values.column(cells, "album").drop_nulls().n_unique() == 1)
            else "track"
        )
    ids = present.str.contains(r"^\S*[\d:_/]\S*$| — ").sum()
    return "title" if "artist" in cells.columns and 2 * ids < len(present) else "track"


def _exportify(shown: pl.Series, artists: pl.Series) -> tuple[pl.Series, pl.Series]:
    """One tool of that name parts artists by semicolons. The other uses commas, and escapes those within a name."""
    if artists.count() or shown.str.contains(";", literal=True).any():
        return shown, artists
    parts = ([name.strip().replace("\\,", ",") for name in _UNESCAPED_COMMA.split(text or "")] for text in shown)
    several = pl.Series("artists", [names if len(names) > 1 else None for names in parts], NAMES)
    return shown.str.replace_all("\\,", ",", literal=True), several


def _unread(field: str, words: pl.Series) -> pl.Expr:
    if words.dtype != pl.String:
        return pl.lit(f"{field} cannot be read")
    advice = pl.lit("")
    if field == "released":
        advice = (
            pl.when(words.str.contains(r"^\d\d?[/.-]\d\d?[/.-]\d\d"))
            .then(pl.lit(" (day or month first?); give --time-format, such as '%d/%m/%Y'"))
            .when(words.str.contains(r"^\d{5}([.,]\d+)?$"))
            .then(pl.lit(", a spreadsheet's serial date; format the column as a date"))
            .otherwise(advice)
        )
    return pl.format(f"{field} cannot be read: '{{}}'{{}}", pl.lit(words).str.head(40), advice)


def _of_field(cells: pl.DataFrame, field: str) -> list[pl.Series]:
    return [cells[name] for name in cells.columns if name.partition(" ")[0] == field]


def _vector_words(cells: pl.DataFrame) -> pl.Series:
    """From a list, from text such as `[0.1, 0.2]`, or from numbered columns."""
    if "vector" in cells.columns and cells["vector"].dtype.is_nested():
        words = cells["vector"].cast(NAMES)
    elif "vector" not in cells.columns and (parts := _of_field(cells, "vector")):
        words = pl.select(pl.concat_list(map(values.present, parts))).to_series()
    else:
        words = values.present(values.column(cells, "vector")).str.extract_all(r"[^\s,;|\[\](){}]+")
    return pl.select(pl.when(words.list.drop_nulls().list.len() > 0).then(words)).to_series()


def _vectors(words: pl.Series) -> pl.Series:
    number = pl.element().str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    # Through text, so that a 32-bit number keeps its few digits in the record's JSON.
    vectors = words.list.eval(number.cast(pl.String).cast(pl.Float64))
    return pl.select(
        pl.when(vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()).then(vectors)
    ).to_series()


def _tags(cells: pl.DataFrame, field: str, marks: str) -> pl.Series:
    """Each cell is a list as JSON or Python writes it, or has tags between some of the `marks`."""
    columns, between = [pl.repeat([], cells.height, dtype=NAMES, eager=True)], f"[^{marks}]+"
    for column in _of_field(cells, field):
        if column.dtype.is_nested():
            columns.append(column.cast(NAMES).fill_null([]))
        else:
            words = values.present(column)
            columns.append(
                lists_in(words).fill_null(words.str.strip_chars("[]").str.extract_all(between)).fill_null([])
            )
    tag = pl.element().str.strip_chars().str.normalize("NFC").str.to_lowercase()
    return pl.select(pl.concat_list(columns)).to_series().list.eval(tag.filter(tag != ""))
