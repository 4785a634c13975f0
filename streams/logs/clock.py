"""The time of each row: which column gives it, and whether it is a start or an end."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
from msgspec.structs import replace

from ...schemas.parsing import CLOCK_SKEW_SECONDS, EARLIEST
from ...schemas.reading import Reading
from . import values
from .formats import Format
from .formats.rules import Check
from .times import MOMENT, Order, from_wall_clock, moments, time_fault
from .zones import in_zones, settled

_NO_DAY = datetime(2020, 1, 1, tzinfo=UTC)  # for positions in a table with no dates
_PROBES = "UTC", "Etc/GMT-1"  # a time that is another moment in each of these states no zone


@dataclass(frozen=True)
class Clock:
    """How one file's times are read."""

    reading: Reading
    format: Format
    order: Order | None
    says_utc: bool
    zoned: bool  # a column of zones holds for the times

    def read(self, cells: pl.DataFrame, played: pl.Series, duration: pl.Series, faults: list[Check]) -> pl.DataFrame:
        """Each row's `at`, and with it:

        ends: `at` is the play's end.
        id_at: the time that the event's id is made from. It is never corrected, so that the id stays the same.
        lasted: the milliseconds between a start and an end.
        undated, shows_seconds: what the cell holds.
        """
        if "position" in cells.columns:
            return self._sessions(cells, faults)
        (start_cell, start), (end_cell, end) = (self._column(cells, field, faults) for field in ("at", "ended_at"))
        ends = start_cell.is_null() & end_cell.is_not_null()
        heard = played.fill_null(duration).fill_null(0)
        id_at = start.fill_null((end.dt.epoch("ms") - heard).cast(MOMENT))
        start, end = (self._in_zone(cells, *each, faults) for each in ((start_cell, start), (end_cell, end)))
        at = start.fill_null(end)
        id_at = id_at.fill_null(at)
        if self.format.local_clock_unless:
            local = from_wall_clock(at, self.reading.timezone)
            faults.append((local.is_null() & at.is_not_null() & (not self.says_utc), "--timezone has no such time"))
            latest = from_wall_clock(at, self.reading.timezone, "latest")
            id_at, at = local.fill_null(at), at if self.says_utc else self._settled(cells, local, latest)
        lasted = (end.dt.epoch("ms") - start.dt.epoch("ms")).cast(pl.Int32, strict=False)
        faults.append(((lasted < 0) & played.is_null(), "it ends before it starts"))
        faults.append((at.dt.epoch("s") > int(time.time()) + CLOCK_SKEW_SECONDS, "the time is in the future"))
        return pl.select(
            at=at,
            ends=ends,
            id_at=id_at,
            lasted=lasted,
            undated=start_cell.is_null() & end_cell.is_null(),
            shows_seconds=self._shows_seconds(start_cell if "at" in cells.columns else end_cell),
        )

    def true_starts(self, cells: pl.DataFrame, at: pl.Series) -> pl.Series:
        """Starts that correct the rows' times. Devices also write 0 or 1 for none, and their clocks can be wrong."""
        starts = moments(values.present(cells["true_start"]), self.reading, order=self.order)
        possible = (starts.dt.epoch("s") >= EARLIEST) & (starts.dt.epoch("s") < at.dt.epoch("s") + 60)
        return starts.set(~possible.fill_null(False), None)

    def _column(self, cells: pl.DataFrame, field: str, faults: list[Check]) -> tuple[pl.Series, pl.Series]:
        """The times as written, and as read."""
        if field not in cells.columns:
            nothing = pl.repeat(None, cells.height, dtype=MOMENT, eager=True)
            return nothing, nothing
        written = cells[field]
        if written.dtype != pl.Datetime:
            written = values.present(written)
            if "date" in cells.columns:
                joined = values.column(cells, "date") + " " + written
                written = joined.zip_with(written.str.contains(r"^\d\d?:\d\d"), written)
            if (origin := self.format.origin) and _are_relative(seconds := values.whole_numbers(written)):
                at = ((seconds + origin.timestamp()) * 1000).cast(pl.Int64, strict=False).cast(MOMENT)
                faults.append((at.is_null() & written.is_not_null(), "the time is not a number of seconds"))
                return written, at
        at = moments(written, self.reading, order=self.order)
        cause = time_fault(pl.lit(written).cast(pl.String), self.reading)
        faults.append((at.is_null() & written.is_not_null(), cause))
        return written, at

    def _in_zone(self, cells: pl.DataFrame, written: pl.Series, read: pl.Series, faults: list[Check]) -> pl.Series:
        """Corrects the times that state no zone, which were `read` as in --timezone with no hour repeated."""
        if not written.count() or (self.reading.timezone == "UTC" and not self.zoned):
            return read
        shown, shifted = (moments(written, replace(self.reading, timezone=zone), order=self.order) for zone in _PROBES)
        if not (local := (shown != shifted).fill_null(False)).any():
            return read
        zones = values.present(values.column(cells, "zone") if self.zoned else written.clear(len(written)))
        earliest, latest = in_zones(shown, zones.fill_null(self.reading.timezone))
        cause = pl.format("the zone '{}' is unknown, or has no such time; --columns zone= ignores it", pl.lit(zones))
        faults.append((local & earliest.is_null() & zones.is_not_null(), cause))
        return self._settled(cells, earliest.zip_with(local, read), latest.zip_with(local, read))

    def _settled(self, cells: pl.DataFrame, earliest: pl.Series, latest: pl.Series) -> pl.Series:
        return settled(earliest, latest, values.column(cells, "listener"), self.format.newest_first)

    def _sessions(self, cells: pl.DataFrame, faults: list[Check]) -> pl.DataFrame:
        """Rows with a position have only the time of their session, to which timeline/order.py adds it."""
        if "at" in cells.columns:
            at = self._column(cells, "at", faults)[1]
        else:
            dates = values.present(values.column(cells, "date"))
            day = moments(dates, self.reading, dates=True, order=self.order)
            faults.append((day.is_null() & dates.is_not_null(), time_fault(pl.lit(dates), self.reading)))
            hours = values.number(values.column(cells, "hour")).clip(0, 23).fill_null(0)
            at = (day.dt.epoch("ms") + hours * 3_600_000).cast(pl.Int64).cast(MOMENT)
        at = at.fill_null(self.format.origin or _NO_DAY)
        return pl.select(at=at, ends=False, id_at=at, lasted=pl.lit(None, pl.Int32), undated=False, shows_seconds=False)

    def _shows_seconds(self, written: pl.Series) -> pl.Series | bool:
        if self.format.minutes or written.dtype != pl.String:
            return not self.format.minutes
        return written.str.contains(r"\d:\d\d:\d\d") | ~written.str.contains(":", literal=True)


def _are_relative(seconds: pl.Series) -> bool:
    return 2 * (seconds < EARLIEST).sum() > seconds.count()
