"""True track lengths, which take the place of estimates."""

import polars as pl

from . import values
from .columns import Kind, Table
from .files import LogError
from .formats import formats
from .formats.recognition import table_fields
from .identity import track_names


class Lengths(Kind):
    needs = "a file of lengths has a header with track (or artist and title) and duration_ms or duration_s"

    def fields(self, names: list[str]) -> dict[str, str] | None:
        wanted = ("track", "artist", "title", "duration_ms", "duration_s")
        columns = table_fields(names, {}, formats()["table"])
        found = {field: column for field, column in columns.items() if field in wanted}
        return found if found.keys() & wanted[-2:] and found.keys() & {"track", "title"} else None


def read_lengths(name: str, table: Table) -> list[pl.DataFrame]:
    """Lengths by `track`, and by the `name` made of artist and title. A bad row stops the reading."""
    frames = []
    for cells in table.frames:
        field, unit = ("duration_ms", 1) if "duration_ms" in cells.columns else ("duration_s", 1000)
        words = values.present(cells[field])
        lengths = values.milliseconds(words, unit)
        bad = cells.filter((lengths.is_null() & words.is_not_null()) | cells["fault"].is_not_null())
        if bad.height:
            cause = bad["fault"][0] or f"{field} {str(bad[field][0])[:40]!r} is not a length"
            raise LogError(f"{name}, {table.unit} {bad['line'][0]}", f"{cause}; correct or remove it")
        names = values.tidy(track_names(values.column(cells, "artist"), values.column(cells, "title")))
        frame = pl.DataFrame({"track": values.column(cells, "track"), "name": names, "length": lengths})
        frames.append(frame.filter(pl.col("length") > 0))
    return frames


def true_lengths(events: pl.DataFrame, lengths: pl.DataFrame) -> pl.Series:
    """Each event's length from the file, or null."""
    tracks = events.lazy().select("track", "artist", "title").unique("track", keep="first").collect(engine="streaming")
    names = track_names(tracks["artist"].cast(pl.String), tracks["title"].cast(pl.String))

    def look_up(keys: pl.Series, by: str) -> pl.Series:
        known = lengths.drop_nulls(by).unique(by, keep="last")
        return keys.replace_strict(known[by], known["length"], default=None, return_dtype=pl.Int32)

    found = look_up(tracks["track"].cast(pl.String), "track").fill_null(look_up(names, "name"))
    return events["track"].to_physical().replace_strict(tracks["track"].to_physical(), found)
