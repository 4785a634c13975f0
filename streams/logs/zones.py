"""Takes what clocks showed to UTC: in each row's own zone, and through the hour that autumn repeats."""

import re
import zoneinfo
from functools import cache

import numpy as np
import polars as pl

from .times import MOMENT, from_wall_clock

_OFFSET = re.compile(r"(?i)(?:UTC|GMT)?\s*(?:([+-])(\d\d?)(?::?(\d\d))?)?|Z")
_HOUR_MS = 3_600_000


def in_zones(shown: pl.Series, zones: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The earliest and the latest moment that each time can mean; null if its zone is unknown or has no such time."""
    rows = pl.DataFrame({"shown": shown, "zone": zones}).with_row_index()
    parts = [
        part.select(
            "index", *(_in_zone(part["shown"], str(zone), latest).alias(str(latest)) for latest in (False, True))
        )
        for (zone,), part in rows.group_by("zone")
    ]
    _, earliest, latest = pl.concat(parts).sort("index")
    return earliest, latest


def settled(earliest: pl.Series, latest: pl.Series, listeners: pl.Series, newest_first: bool) -> pl.Series:
    """Chooses between two meanings by the order of the rows: a clock that jumps back has begun the second hour."""
    doubtful = (earliest != latest).fill_null(False)
    if not doubtful.any():
        return earliest
    rows = pl.DataFrame({"at": earliest.dt.epoch("ms"), "late": latest.dt.epoch("ms"), "listener": listeners})
    rows = rows.with_row_index().drop_nulls("at")
    steps = rows.select(pl.col("at").diff().sign().over("listener").sum()).item()
    rows = rows.reverse() if steps < 0 or (not steps and newest_first) else rows
    second: list[int] = []
    for _, own in rows.filter((pl.col("at") != pl.col("late")).any().over("listener")).group_by("listener"):
        second += own["index"].to_numpy()[_second_hour(own["at"].to_numpy(), own["late"].to_numpy())].tolist()
    return earliest.clone().scatter(sorted(second), latest.gather(sorted(second))) if second else earliest


def _second_hour(early: np.ndarray, late: np.ndarray) -> np.ndarray:
    """For one listener's rows in order. Where the clock is not seen to jump, the nearer neighbour decides."""
    second, doubtful = np.zeros(len(early), bool), np.flatnonzero(early != late)
    apart = (np.diff(doubtful) > 1) | (np.abs(np.diff(early[doubtful])) > 2 * _HOUR_MS)
    for run in np.split(doubtful, np.flatnonzero(apart) + 1):
        first, last = run[0], run[-1]
        if len(jumps := np.flatnonzero(np.diff(early[run]) < 0)):
            second[run[jumps[0] + 1 :]] = True
        elif last + 1 < len(early):
            before = abs(early[first] - early[first - 1]) if first else _HOUR_MS
            second[run] = 0 <= early[last + 1] - late[last] < min(before, _HOUR_MS)
    return second


def _in_zone(shown: pl.Series, zone: str, latest: bool) -> pl.Series:
    if offset := _OFFSET.fullmatch(zone):
        minutes = int(offset[2] or 0) * 60 + int(offset[3] or 0)
        return (shown.dt.epoch("ms") - (-1 if offset[1] == "-" else 1) * minutes * 60_000).cast(MOMENT)
    try:
        return from_wall_clock(shown, _names().get(zone.lower(), zone), "latest" if latest else "earliest")
    except pl.exceptions.PolarsError:
        return shown.clear(len(shown))


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}
