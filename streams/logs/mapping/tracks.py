"""Makes tracks of a service's rows."""

from typing import Any

import msgspec
import polars as pl

from ....schemas.amending import EXPLICIT, fitted_tags
from ....schemas.reading import Reading
from ....schemas.wire import Track
from ..catalogue.cells import Cells
from ..catalogue.entries import FACTS, MAX_TAG_LENGTH
from ..catalogue.layout import Catalogue
from ..catalogue.tracks import Tracks
from ..columns import Table
from ..formats import Format
from ..formats.rules import cleared
from ..summary import Summary
from .kind import Mapped, reworded

_NO_RULES = Format("a mapping")


class MappedTracks(Mapped):
    """Each row is all that there is to say of one track."""

    known_by = ("track",)
    lists = Catalogue.lists

    def check(self, cells: pl.DataFrame, reading: Reading) -> tuple[pl.DataFrame, dict[int, Track]]:
        """Each row's `line`, `fault`, `left_out` and `explicit`; and by line, the tracks of those to keep."""
        several = [name for name in cells.columns if name.partition(" ")[0] in ("tags", "territories", "vector")]
        cells = cleared(cells.drop(several), _NO_RULES).with_columns(cells[name] for name in several)
        left_out = pl.select(pl.coalesce(*self.left_out(cells), cells["fault"].clear(cells.height))).to_series()
        rows = Cells(reading, Summary()).read(cells, {"track": "track_id"})
        fault = cells["fault"].fill_null(
            pl.select(pl.when(rows["track"].is_null()).then(pl.lit(self.missing("track")))).to_series()
        )
        faults = reworded(fault.fill_null(rows["fault"])).set(left_out.is_not_null(), None).to_list()
        tracks = {}
        for place, (row, cause) in enumerate(zip(rows.iter_rows(named=True), left_out, strict=True)):
            if not (cause or faults[place]):
                try:
                    tracks[row["line"]] = _track(row)
                except msgspec.ValidationError as error:
                    faults[place] = str(error)
        return rows.select("line", "explicit", left_out=left_out, fault=pl.Series(faults, dtype=pl.String)), tracks

    def read(self, name: str, table: Table, reading: Reading, into: Tracks) -> None:
        """Adds a file's tracks. Of two rows for one track, the later holds."""
        records = {track.track: track for track in into.records}
        into.summary.files.append(name)
        for cells in table.frames:
            rows, tracks = self.check(cells, reading)
            into.summary.rows += rows.height
            for line, explicit in into.summary.sort_out(name, table.unit, rows).select("line", "explicit").iter_rows():
                track = records[tracks[line].track] = tracks[line]
                stated = [fact for fact in FACTS if getattr(track, fact) is not None and fact != "priority"]
                stated += ["priority"] * ("priority" in self.mapping.columns) + [EXPLICIT] * (explicit is not None)
                into.stated[track.track] = frozenset(stated)
        into.records = list(records.values())
        into.summary.notes += self.absences(table.columns)


def _track(row: dict[str, Any]) -> Track:
    tags = [*row["tags"], *(f"region:{each}" for each in row["territories"]), *[EXPLICIT] * bool(row["explicit"])]
    if long := [tag for tag in tags if len(tag) > MAX_TAG_LENGTH]:
        raise msgspec.ValidationError(f"the tag {long[0][:40]!r} has over {MAX_TAG_LENGTH} characters")
    facts = {fact.removesuffix("_"): row[fact] for fact in FACTS if row[fact] is not None}
    return msgspec.convert(
        facts | {"track": row["track"], "tags": fitted_tags(list(dict.fromkeys(tags))) or None}, Track
    )
