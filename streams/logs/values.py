"""Reads cells as text, times and numbers. A cell that cannot be read becomes null."""

import polars as pl

from ...schemas.reading import Reading

MOMENT = pl.Datetime("ms", "UTC")

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_DAYS = ("%Y-%m-%d", "%d %b %Y", "%Y/%m/%d", "%b %d %Y", "%d-%b-%Y", "%d.%m.%Y", "%d %B %Y", "%B %d %Y")
_ISO = "%Y-%m-%dT%H:%M:%SZ"
_NUMBER = r"^(-?\d+([.,]\d+)?|\d[.,]\d{9,}[eE]\+?\d+)$"
FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)


def text(cells: pl.Series) -> pl.Series:
    """Trimmed, and null where empty."""
    if cells.dtype.is_float():  # ids, from a writer that has no null for integers
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def column(cells: pl.DataFrame, field: str) -> pl.Series:
    """A field as text; all null if the table lacks it."""
    if field in cells.columns:
        return text(cells[field])
    return pl.repeat(None, cells.height, dtype=pl.String, eager=True).alias(field)


def present(cells: pl.Series) -> pl.Series:
    """As `text`, for cells that hold no names, so that the usual words for nothing can mean nothing."""
    words = text(cells)
    return words.set(words.str.contains(r"^(?i)(null|none|nan|nat|#?n/?a|\\N|-)$").fill_null(False), None)


def flags(words: pl.Series) -> pl.Series:
    return words.str.to_lowercase().replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)


def milliseconds(words: pl.Series, unit: int) -> pl.Series:
    """Lengths given in `unit` milliseconds, or as m:ss."""
    word = pl.first()
    # Whole milliseconds may be grouped in thousands. In seconds, 1,234 could be either, and is refused.
    grouped = word.str.contains(r"^\d{1,3}([,\s'’]\d{3})+(\.\d+)?$") & (unit == 1)
    dotted = word.str.contains(r"^\d{1,3}(\.\d{3})+$") & (unit == 1)
    number = (
        pl.when(grouped)
        .then(word.str.replace_all(r"[,\s'’]", ""))
        .when(dotted)
        .then(word.str.replace_all(".", "", literal=True))
        .otherwise(word.str.replace(r",(\d{1,2}|\d{4,})$", ".${1}"))
    ).cast(pl.Float64, strict=False)
    hours, minutes, seconds = (
        word.str.extract(r"^(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$", group).cast(pl.Float64) for group in (1, 2, 3)
    )
    length = pl.coalesce(number * unit, (hours.fill_null(0) * 3600 + minutes * 60 + seconds) * 1000)
    return words.to_frame().select(pl.when(length >= 0).then(length.round().cast(pl.Int32, strict=False))).to_series()


def moments(cells: pl.Series, reading: Reading, dates: bool = False) -> pl.Series:
    """Times in any spelling that has only one meaning. With `dates`, a day alone will do."""
    if isinstance(cells.dtype, pl.Datetime):
        return _in_utc(cells, reading.timezone)
    words = text(cells)
    found = words.str.to_datetime(_ISO, time_unit="ms", time_zone="UTC", strict=False, cache=False)
    if reading.time_format and found.null_count():
        found = _parsed(words, reading.time_format, reading.timezone).fill_null(found)
    if found.null_count() == words.null_count():
        return found
    found = found.fill_null(_epochs(words))
    words = words.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r"\s*(Z|UTC|GMT)$", "+00:00")
    words = words.str.replace(r"(:\d\d),(\d)", "${1}.${2}").str.replace_all(r",?\s+", " ").str.replace(r" ([+-])", "$1")
    clocks = [f" {clock}{zone}" for clock in _CLOCKS for zone in ("", "%#z")] + ([""] if dates else [])
    for pattern in (day + clock for day in _DAYS for clock in clocks):
        left = (found.is_null() & words.is_not_null()).arg_true()
        if left.is_empty():
            break
        parsed = _parsed(words[left], pattern, reading.timezone)
        # %Y also takes two digits, which would read 05/04/09 as the year 5.
        found = found.scatter(left, parsed.set((parsed.dt.year() < 1000).fill_null(False), None))
    return found


def from_wall_clock(times: pl.Series, zone: str) -> pl.Series:
    """Takes what a clock showed in `zone` to UTC. In the hour that autumn repeats, the first is meant."""
    return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(MOMENT)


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
