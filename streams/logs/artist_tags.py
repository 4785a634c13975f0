"""How many people have given each artist each tag: what `skipwise radio` judges its picks by."""

import polars as pl

from . import values
from .columns import Kind, Table, match
from .files import LogError
from .formats import usual_names

_NAMES = {"artist": usual_names("artist"), "tag": "tag tagvalue genre", "people": "people count weight"}


class ArtistTags(Kind):
    needs = "a file of artists' tags has a header with artist, tag and people"

    def fields(self, names: list[str]) -> dict[str, str] | None:
        found = match(names, _NAMES, {})
        return found if len(found) == len(_NAMES) else None


def artist_tags(name: str, table: Table) -> list[pl.DataFrame]:
    """A bad row stops the reading."""
    frames, people = [], pl.col("people")
    grouped = people.str.contains(r"^\d{1,3}([.,\s]\d{3})+$")  # a count is whole, so 1.200 is in thousands
    people = pl.when(grouped).then(people.str.replace_all(r"\D", "")).otherwise(people)
    for cells in table.frames:
        rows = pl.DataFrame(values.column(cells, field) for field in _NAMES)
        rows = rows.with_columns(pl.col("tag").str.to_lowercase(), people.cast(pl.Float64, strict=False))
        whole = pl.all_horizontal(pl.all().is_not_null()) & pl.col("people").is_between(0, 1e12)
        bad = cells.filter(~rows.select(whole).to_series() | cells["fault"].is_not_null())
        if bad.height:
            cause = bad["fault"][0] or "a row needs an artist, a tag and a number of people"
            raise LogError(f"{name}, {table.unit} {bad['line'][0]}", f"{cause}; correct or remove it")
        frames.append(rows)
    return frames
