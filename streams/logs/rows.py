"""Turns named cells into checked, compact rows, and gives every other row its cause."""

import time

import polars as pl

from ...schemas.parsing import CLOCK_SKEW_SECONDS, EARLIEST, MAX_RECORD_BYTES
from ...schemas.reading import Reading
from . import values
from .identity import MAX_NAME, track_names
from .verdicts import TYPES

_LIMITS = {"listener": MAX_NAME, "track": MAX_NAME, "id": MAX_NAME, "recommendation": MAX_NAME}
_LIMITS |= {"artist": 1024, "title": 1024}
_TEXT_BYTES = MAX_RECORD_BYTES - 256  # the rest holds the keys and the numbers
_SPOTIFY = {"trackdone": "play"} | dict.fromkeys(("fwdbtn", "backbtn", "endplay", "clickrow", "nextbtn"), "skip")

_BY_HAND = ["clickrow", "playbtn", "backbtn", "clickside", "uriopen", "popup"]

Check = tuple[pl.Series, str | pl.Expr]


def check_rows(cells: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """`cells` has `line`, `fault` and the fields of columns.py. Rows to keep get neither `fault` nor `left_out`."""
    faults: list[Check] = []
    rows = _names(cells, reading, faults)
    played, duration = (_length(cells, field, faults) for field in ("played", "duration"))
    field = next(field for field in ("at", "ended_at", "minute") if field in cells.columns)
    written, stated = _times(cells, field, reading, faults)
    at, epoch = stated, stated.dt.epoch("ms")
    if field == "ended_at":
        at = (epoch - played.fill_null(duration).fill_null(0)).cast(values.MOMENT)
    elif "ended_at" in cells.columns:
        lasted = (_times(cells, "ended_at", reading, faults)[1].dt.epoch("ms") - epoch).cast(pl.Int32, strict=False)
        faults.append((lasted < 0, "it ends before it starts"))
        played = played.fill_null(lasted)
    verdicts = _verdicts(cells, faults)

    nameless = rows["track"].is_null()
    spoken = values.column(cells, "episode").is_not_null() | values.column(cells, "audiobook").is_not_null()
    left_out: list[Check] = [
        (spoken & (nameless | rows["artist"].is_null()), "podcast or audiobook"),
        (values.flags(values.column(cells, "now_playing")), "now playing"),
        (written.is_null(), "empty date (now playing, or never recorded)"),
        (at.dt.epoch("s") < EARLIEST, "dated 1970 or otherwise before 1990, as by an unset clock"),
        (nameless, "no track and no title"),
    ]
    rows = rows.with_columns(
        cells["line"],
        at=at,
        type=verdicts,
        played_ms=played,
        duration_ms=duration.replace(0, None),
        chosen=_chosen(cells, faults),
        # A line that could not be split is bad whatever its cells seem to say.
        left_out=pl.when(cells["fault"].is_null()).then(_first(left_out)),
        shows_seconds=_shows_seconds(field, written),
        has_seconds=epoch % 60_000 != 0,
    )
    fault = pl.coalesce(cells["fault"], _first(faults))
    return rows.with_columns(fault=pl.when(pl.col("left_out").is_null()).then(fault))


def _first(checks: list[Check]) -> pl.Expr:
    failed = [(bad, pl.lit(cause) if isinstance(cause, str) else cause) for bad, cause in checks if bad.any()]
    return pl.coalesce(*(pl.when(bad).then(cause) for bad, cause in failed), pl.lit(None, pl.String))


def _names(cells: pl.DataFrame, reading: Reading, faults: list[Check]) -> pl.DataFrame:
    optional = [field for field in ("id", "recommendation") if field in cells.columns]
    names = pl.DataFrame(values.column(cells, field) for field in ("listener", "track", "artist", "title", *optional))
    if "listener" not in cells.columns:
        names = names.with_columns(listener=pl.lit(reading.listener_name))
    if len(unnamed := names["track"].is_null().arg_true()):
        made = track_names(names["artist"][unnamed], names["title"][unnamed])
        names = names.with_columns(names["track"].scatter(unnamed, made))
    faults.append((names["listener"].is_null(), "the listener is empty"))
    size = names.select(pl.sum_horizontal(pl.all().str.len_bytes())).to_series()
    if (size > MAX_NAME).any():
        for column in names:
            limit = _LIMITS[column.name]
            faults.append((column.str.len_chars() > limit, f"the {column.name} is longer than {limit:,} characters"))
        escaped = names.select(pl.sum_horizontal(pl.all().str.count_matches(r'[\x00-\x1f"\\]'))).to_series()
        faults.append((size + 5 * escaped > _TEXT_BYTES, f"the event is larger than {MAX_RECORD_BYTES:,} bytes"))
    return names


def _length(cells: pl.DataFrame, field: str, faults: list[Check]) -> pl.Series:
    length = pl.repeat(None, cells.height, dtype=pl.Int32, eager=True)
    for column, unit in ((f"{field}_ms", 1), (f"{field}_s", 1000)):
        if column in cells.columns:
            words = values.present(cells[column])
            read = values.milliseconds(words, unit)
            cause = pl.format(f"{column} '{{}}' is not a plain number from 0 to 24 days", pl.lit(words).str.head(40))
            faults.append((read.is_null() & words.is_not_null(), cause))
            length = length.fill_null(read)
    return length


def _times(cells: pl.DataFrame, field: str, reading: Reading, faults: list[Check]) -> tuple[pl.Series, pl.Series]:
    """The times as written, and as read."""
    written = cells[field]
    if written.dtype != pl.Datetime:
        written = values.present(written)
        if "date" in cells.columns:
            joined = values.column(cells, "date") + " " + written
            written = joined.zip_with(written.str.contains(r"^\d\d?:\d\d"), written)
    at = values.moments(written, reading)
    if "rating" in cells.columns:  # Rockbox counts the seconds of the device's own clock
        at = values.from_wall_clock(at, reading.timezone)
    faults.append((at.is_null() & written.is_not_null(), values.time_fault(pl.lit(written).cast(pl.String), reading)))
    faults.append((at.dt.epoch("s") > int(time.time()) + CLOCK_SKEW_SECONDS, "the time is in the future"))
    return written, at


def _shows_seconds(field: str, written: pl.Series) -> pl.Expr:
    if field == "minute":
        return pl.lit(False)
    if written.dtype != pl.String:
        return pl.lit(True)
    return pl.lit(written.str.contains(r"\d:\d\d:\d\d") | ~written.str.contains(":", literal=True))


def _chosen(cells: pl.DataFrame, faults: list[Check]) -> pl.Series:
    if "chosen" in cells.columns:
        words = values.present(cells["chosen"])
        chosen = values.flags(words)
        cause = pl.format("chosen '{}' is not true or false", pl.lit(words).str.head(40))
        faults.append((chosen.is_null() & words.is_not_null(), cause))
        return chosen.fill_null(False)
    return values.column(cells, "reason_start").str.to_lowercase().is_in(_BY_HAND).fill_null(False)


def _verdicts(cells: pl.DataFrame, faults: list[Check]) -> pl.Series:
    """Each row's type, where the file gives it."""

    def choice(field: str, meanings: dict[str, str], expected: str) -> pl.Series:
        words = values.present(cells[field])
        verdicts = words.str.to_lowercase().replace_strict(meanings, default=None, return_dtype=TYPES)
        cause = pl.format(f"{field} '{{}}' is not {expected}", pl.lit(words).str.head(40))
        faults.append((verdicts.is_null() & words.is_not_null(), cause))
        return verdicts

    verdicts = pl.repeat(None, cells.height, dtype=TYPES, eager=True)
    if "type" in cells.columns:
        return choice("type", {name: name for name in TYPES.categories}, "play, skip, stop, like, dislike or touch")
    if "rating" in cells.columns:
        return choice("rating", {"l": "play", "s": "skip"}, "L or S")
    if "skipped" in cells.columns:
        meanings = {word: "skip" if flag else "play" for word, flag in values.FLAGS.items()}
        verdicts = choice("skipped", meanings, "true or false")
    if "reason_end" in cells.columns:
        # Spotify's own `skipped` is empty for whole years and is set on some logouts, so the reason decides.
        reasons = values.column(cells, "reason_end").str.to_lowercase()
        given = reasons.replace_strict(_SPOTIFY, default="stop", return_dtype=TYPES)
        return given.zip_with(reasons.is_not_null(), verdicts).fill_null("stop")
    return verdicts
