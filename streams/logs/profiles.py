"""Listeners' profiles, as in Last.fm's userid-profile.tsv."""

import polars as pl

from ...schemas.reading import Reading
from ...schemas.wire import MAX_TEXT, Listener
from . import values
from .columns import Kind, Table, match
from .formats import usual_names
from .times import moments

_NAMES = {
    "listener": usual_names("listener") + " id",
    "gender": "gender sex",
    "age": "age",
    "country": "country",
    "joined": "joined registered signup",
}


class Profiles(Kind):
    needs = "a profile file has a header with listener (or #id) and two of gender, age, country and joined"

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = match(names, _NAMES, {})
        return found if "listener" in found and len(found) > 2 else None


def read_profiles(name: str, table: Table, reading: Reading, notes: list[str]) -> dict[str, Listener]:
    """A value that cannot be read is left empty and noted: the rest of that profile is still of use."""
    profiles, bad = {}, []
    for cells in table.frames:
        words = pl.DataFrame(values.column(cells, field) for field in _NAMES)
        words = words.with_columns(values.present(words["age"]), values.present(words["joined"]))
        age = words["age"].cast(pl.Float64, strict=False)
        read = words.with_columns(
            pl.when(pl.col("gender", "country").str.len_chars() <= MAX_TEXT).then(pl.col("gender", "country")),
            age=pl.when(age.is_between(0, 150)).then(age.cast(pl.Int32, strict=False)),
            joined=moments(words["joined"], reading, dates=True),
        )
        for line, fault, written, row in zip(cells["line"], cells["fault"], words.rows(), read.rows(), strict=True):
            if fault or not row[0] or row.count(None) > written.count(None):
                bad.append(line)
            if row[0] and not fault:
                profiles[row[0]] = Listener(*row)
    if bad:
        lines = ", ".join(map(str, bad[:10])) + (", ..." if len(bad) > 10 else "")
        notes.append(f"{name}: profiles not read in full: {len(bad):,}, at {table.unit} {lines}.")
    return profiles
