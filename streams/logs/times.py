"""Reads cells as times. A cell that cannot be read becomes null."""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import polars as pl

from ...schemas.errors import SkipwiseError
from ...schemas.parsing import EARLIEST
from ...schemas.reading import Reading
from .values import text

MOMENT = pl.Datetime("ms", "UTC")

Order = Literal["day", "month"]  # which comes first in a date of three numbers

_ISO, _ISO_IN_FULL = "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S%.f%#z"
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_DAYS = ("%Y-%m-%d", "%d %b %Y", "%Y/%m/%d", "%b %d %Y", "%d-%b-%Y", "%d.%m.%Y", "%d %B %Y", "%B %d %Y", "%Y.%m.%d")
_ORDERED = {"day": ("%d/%m/%Y", "%d/%m/%y"), "month": ("%m/%d/%Y", "%m/%d/%y"), None: ()}
_NUMERIC_DATE = r"^\s*(\d\d?)([/.-])(\d\d?)[/.-](\d\d(?:\d\d)?)\b"
_NUMBER = r"^(-?\d+([.,]\d+)?|\d[.,]\d{9,}[eE]\+?\d+)$"
# Differences of spelling that the patterns above need not know, removed in this order.
_PLAINER = {
    r"(\d)T(\d)": "${1} ${2}",
    r"\s*(Z|UTC|GMT)$": "+00:00",
    r"(:\d\d),(\d)": "${1}.${2}",
    r",?\s+(at\s+)?": " ",
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]* ": "",
    r"(\d)(st|nd|rd|th) ": "$1 ",
    r"(?i)(\d) ?([ap])\.?m\b\.?": "$1 ${2}m",
    r" (UTC|GMT)?([+-])": "$2",
}


def moments(cells: pl.Series, reading: Reading, dates: bool = False, order: Order | None = None) -> pl.Series:
    """Times in any spelling that has only one meaning. With `dates`, a day alone will do."""
    if isinstance(cells.dtype, pl.Datetime):
        return _in_utc(cells, reading.timezone)
    words = text(cells)
    found = _parsed(words, _ISO, "UTC")
    if reading.time_format and found.null_count():
        found = _parsed(words, reading.time_format, reading.timezone).fill_null(found)
    if found.null_count() > words.null_count():
        found = found.fill_null(_parsed(words, _ISO_IN_FULL, "UTC"))
    if found.null_count() > words.null_count():
        found = found.fill_null(_epochs(words))
    if found.null_count() == words.null_count():
        return found
    for pattern, replacement in _PLAINER.items():
        words = words.str.replace_all(pattern, replacement)
    if order:
        words = words.str.replace(_NUMERIC_DATE, "$1/$3/$4")
    clocks = [f" {clock}{zone}" for clock in _CLOCKS for zone in ("", "%#z")] + ([""] if dates else [])
    for pattern in (day + clock for day in _ORDERED[order] + _DAYS for clock in clocks):
        left = (found.is_null() & words.is_not_null()).arg_true()
        if left.is_empty():
            break
        parsed = _parsed(words[left], pattern, reading.timezone)
        # %Y also takes two digits, which would read 05/04/09 as the year 5.
        found = found.scatter(left, parsed.set((parsed.dt.year() < 1000).fill_null(False), None))
    return found


def check_time_settings(reading: Reading, zone_name: str = "--timezone", format_name: str = "--time-format") -> None:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(reading.timezone)
    except pl.exceptions.PolarsError:
        raise SkipwiseError(f"{zone_name}: {reading.timezone!r} is unknown; give one like Europe/Lisbon") from None
    try:
        pattern = reading.time_format or "%F"
        pl.Series([0], dtype=MOMENT).dt.to_string(pattern).str.to_datetime(pattern)
    except pl.exceptions.PolarsError:
        raise SkipwiseError(f"{format_name}: {reading.time_format!r} is not a pattern like '%d/%m/%Y %H:%M'") from None


def are_times(cells: Sequence[object]) -> list[bool]:
    """Which values could be the time of a play."""
    words = pl.Series([None if cell is None else str(cell)[:80] for cell in cells], dtype=pl.String)
    found = moments(words, Reading(), order="day")
    if words.str.contains(_NUMERIC_DATE).any():
        found = found.fill_null(moments(words, Reading(), order="month"))
    return found.dt.epoch("s").is_between(EARLIEST, time.time()).fill_null(False).to_list()


def date_orders(cells: pl.Series) -> Counter[str]:
    """How many dates of three numbers can only have the "day" first, or the "month", or are "ambiguous" or "same"."""
    if cells.dtype != pl.String or (dates := cells.filter(cells.str.contains(_NUMERIC_DATE))).is_empty():
        return Counter()
    parts = dates.str.extract_groups(_NUMERIC_DATE).struct.unnest()
    first, second, whole_year = pl.col("1").cast(int), pl.col("3").cast(int), pl.col("4").str.len_bytes() == 4
    no_year_first = whole_year | (first > datetime.now(UTC).year % 100)  # 14/03/24 may be a day of 2014
    order = (
        pl.when((first > 12) & (second <= 12) & no_year_first)
        .then(pl.lit("day"))
        .when((first <= 12) & (second > 12))
        .then(pl.lit("month"))
        .when(whole_year & ((first == second) | (pl.col("2") == ".")))
        .then(pl.lit("same"))
        .otherwise(pl.lit("ambiguous"))
    )
    return Counter(dict(parts.select(order).to_series().value_counts().iter_rows()))


def settled_order(seen: Counter[str]) -> Order | None:
    """The order that `date_orders` shows, if all but a few mistyped dates agree."""
    if seen["day"] > 100 * seen["month"] or seen.keys() == {"same"}:
        return "day"
    return "month" if seen["month"] > 100 * seen["day"] else None


def from_wall_clock(times: pl.Series, zone: str, repeated: Literal["earliest", "latest"] = "earliest") -> pl.Series:
    """Takes what a clock showed in `zone` to UTC. `repeated` says which is meant in the hour that autumn repeats."""
    return times.dt.replace_time_zone(zone, ambiguous=repeated, non_existent="null").cast(MOMENT)


def time_fault(word: pl.Expr, reading: Reading) -> pl.Expr:
    """Why a time could not be read."""
    advice = (
        pl.when(bool(reading.time_format))
        .then(pl.lit("does not match --time-format"))
        .when(word.str.contains(r"^\d([.,]\d+)?[eE]\+?\d+$"))
        .then(pl.lit("was rounded to scientific notation by a spreadsheet; use the original file"))
        .when(word.str.contains(r"^\d\d?[/.-]\d\d?[/.-]\d\d"))
        .then(pl.lit("is ambiguous (day or month first?); give --time-format, such as '%d/%m/%Y %H:%M'"))
        .when(word.str.contains(r"^\d{5}([.,]\d+)?$"))
        .then(pl.lit("looks like a spreadsheet's serial date; format the column as a date and time"))
        .otherwise(pl.lit("is not a date with a time of day; write it in ISO 8601, or give --time-format"))
    )
    return pl.format("the time '{}' {}", word.str.head(40), advice)


def _parsed(words: pl.Series, pattern: str, zone: str) -> pl.Series:
    times = words.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False)
    return _in_utc(times, zone)


def _in_utc(times: pl.Series, zone: str) -> pl.Series:
    return times.cast(MOMENT) if getattr(times.dtype, "time_zone", None) else from_wall_clock(times, zone)


def _epochs(words: pl.Series) -> pl.Series:
    """Unix times. Since 1990, seconds, milliseconds, microseconds and nanoseconds differ in their digits."""
    word = pl.first().str.replace_all(r"[\s'’]", "")
    word = (
        pl.when(word.str.contains(r"^\d{1,3}([.,]\d{3}){3,}$")).then(word.str.replace_all("[.,]", "")).otherwise(word)
    )
    # Five digits are a spreadsheet's serial date, and an exponent with few digits has lost the seconds.
    usable = word.str.contains(_NUMBER) & ~word.str.contains(r"^\d{5}[.,]\d+$")
    number = pl.when(usable).then(word.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    scale = (
        pl.when(number < 1e11).then(1e3).when(number < 1e14).then(1.0).when(number < 1e17).then(1e-3).otherwise(1e-6)
    )
    epoch = (number * scale).round().clip(0, 1e14).cast(pl.Int64)
    return words.to_frame().select(epoch.cast(MOMENT)).to_series()
