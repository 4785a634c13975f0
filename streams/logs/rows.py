"""Turns named cells into checked, compact rows, and gives every other row its cause."""

from collections.abc import Set
from typing import Protocol

import polars as pl

from ...schemas.parsing import EARLIEST, MAX_RECORD_BYTES
from ...schemas.wire import MAX_NAME, MAX_TEXT
from . import values
from .clock import Clock
from .credits import credits
from .formats import Format
from .formats.rules import VERDICTS, Check, cleared, holds, rewritten, verdicts
from .identity import track_names
from .timeline.verdicts import PLAYED_SHARE
from .times import MOMENT
from .videos import video_names

_LIMITS = dict.fromkeys(["listener", "track", "id", "recommendation", "arm"], MAX_NAME)
_LIMITS |= {"artist": MAX_TEXT, "title": MAX_TEXT}
_TEXT_BYTES = MAX_RECORD_BYTES - 256  # the rest holds the keys and the numbers
_NO_ARTIST = r"(?i)^[\[<(]?(unknown([ _]artist)?|untagged)[\]>)]?$"
_NO_TITLE = r"(?i)^[\[<(]?(unknown([ _](track|title|song))?|untagged)[\]>)]?$"
NO_DATE, NO_TRACK = "empty date (now playing, or never recorded)", "no track and no title"


class Layout(Protocol):
    """What is known of a file beyond its cells: see formats/recognition.py."""

    format: Format
    says_start: bool
    names_as_written: bool
    listener: str

    @property
    def not_in_id(self) -> Set[str]: ...


def check_rows(cells: pl.DataFrame, layout: Layout, clock: Clock) -> pl.DataFrame:
    """`cells` has `line`, `fault` and the layout's fields. Rows to keep get neither `fault` nor `left_out`.

    `type` is a `Verdict`. Columns that start with `id_` are what the event's id is made from.
    """
    format_, faults = layout.format, list[Check]()
    cells = cleared(cells, format_)
    rows = _names(cells, layout, clock.reading.listener_name, faults)
    played, duration = (_length(cells, field, faults) for field in ("played", "duration"))
    times = clock.read(cells, played, duration, faults)
    rows = rows.with_columns(
        cells["line"],
        *times.select("at", "ends", "id_at", "shows_seconds"),
        type=verdicts(cells, format_, faults),
        played_ms=played.fill_null(times["lasted"]),
        duration_ms=duration.replace(0, None),
        chosen=_chosen(cells, format_, faults),
        likely_end=holds([] if layout.says_start else format_.when.ends, cells),
        has_seconds=times["at"].dt.epoch("ms") % 60_000 != 0,
    )
    rows = _with_rare_fields(_with_albums(rows, cells), cells, clock, faults)

    left_out: list[Check] = [(holds(condition, cells), cause) for cause, condition in format_.leave_out.items()]
    if (started := holds(format_.when.started, cells)).any() and (ended := holds(format_.when.ended, cells)).any():
        rows = rows.with_columns(pl.col("ends") | ended)
        left_out.append((started, "the start of a play, in a file that has a row for each end"))
    spoken = values.column(cells, "episode").is_not_null() | values.column(cells, "audiobook").is_not_null()
    left_out += [
        (spoken & rows["track"].is_null(), "podcast or audiobook"),
        (times["undated"], NO_DATE),
        (times["at"].dt.epoch("s") < EARLIEST, "dated 1970 or otherwise before 1990, as by an unset clock"),
        (rows["track"].is_null(), NO_TRACK),
        (_placeholders(rows), "a placeholder for an unknown track"),
    ]
    # A line that could not be split is bad whatever its cells seem to say.
    rows = rows.with_columns(left_out=pl.when(cells["fault"].is_null()).then(_first(left_out)))
    fault = pl.coalesce(cells["fault"], _first(faults))
    return rows.with_columns(fault=pl.when(pl.col("left_out").is_null()).then(fault))


def _first(checks: list[Check]) -> pl.Expr:
    failed = [(bad, pl.lit(cause) if isinstance(cause, str) else cause) for bad, cause in checks if bad.any()]
    return pl.coalesce(*(pl.when(bad).then(cause) for bad, cause in failed), pl.lit(None, pl.String))


def _names(cells: pl.DataFrame, layout: Layout, listener: str, faults: list[Check]) -> pl.DataFrame:
    optional = [field for field in ("id", "recommendation", "arm") if field in cells.columns]
    written = pl.DataFrame(values.column(cells, name) for name in ("listener", "track", "artist", "title", *optional))
    # In a table an empty listener is a fault. In one person's export it is that person.
    if "listener" not in cells.columns or not (layout.format.is_table or layout.format.cells):
        written = written.with_columns(pl.col("listener").fill_null(layout.listener or listener))
    if not layout.names_as_written:
        written = written.with_columns(values.tidy(written[name]) for name in ("listener", "artist", "title"))
    names = written.with_columns(rewritten(column, layout.format) for column in written)
    if layout.format.videos:
        own = (names["artist"] != written["artist"]).fill_null(False)
        names = names.with_columns(*video_names(names["artist"], names["title"], own))
    names, ids = _with_tracks(names), {}
    artist, artists = credits(names.select("artist").with_columns(values.column(cells, "artists")))
    if not artist.equals(names["artist"]):
        ids = {"id_track": names["track"]}
        names = _with_tracks(names.with_columns(artist, written["track"]))
    if hidden := layout.not_in_id & {"listener", "track", "artist"}:
        blanks = (pl.lit(listener if field == "listener" else None, pl.String).alias(field) for field in hidden)
        bare = _with_tracks(written.with_columns(blanks))
        ids = {"id_listener": bare["listener"], "id_track": bare["track"].fill_null(names["track"])}
    names = names.with_columns(values.tidy(names["artist"]), values.tidy(names["title"]))
    faults.append((names["listener"].is_null(), "the listener is empty"))
    _check_sizes(names, faults)
    return names.with_columns(*([artists] if artists.count() else []), **ids, unnamed=written["track"].is_null())


def _with_albums(rows: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """A play is worth keeping whatever these cells hold."""
    if "album" in cells.columns:
        rows = rows.with_columns(values.tidy(values.text(cells["album"])).str.head(MAX_TEXT).cast(pl.Categorical))
    numbers = (field for field in ("disc_number", "track_number") if field in cells.columns)
    rows = rows.with_columns(values.positions(values.text(cells[field])) for field in numbers)
    return rows.with_columns(values.text(cells["alias"]).cast(pl.Categorical)) if "alias" in cells.columns else rows


def _with_tracks(names: pl.DataFrame) -> pl.DataFrame:
    if (unnamed := names["track"].is_null().arg_true()).is_empty():
        return names
    made = track_names(names["artist"][unnamed], names["title"][unnamed])
    return names.with_columns(names["track"].clone().scatter(unnamed, made))


def _check_sizes(names: pl.DataFrame, faults: list[Check]) -> None:
    size = names.select(pl.sum_horizontal(pl.all().str.len_bytes())).to_series()
    if (size > MAX_NAME).any():
        for column in names:
            limit = _LIMITS[column.name]
            faults.append((column.str.len_chars() > limit, f"the {column.name} is longer than {limit:,} characters"))
        escaped = names.select(pl.sum_horizontal(pl.all().str.count_matches(r'[\x00-\x1f"\\]'))).to_series()
        faults.append((size + 5 * escaped > _TEXT_BYTES, f"the event is larger than {MAX_RECORD_BYTES:,} bytes"))


def _placeholders(rows: pl.DataFrame) -> pl.Series:
    if not rows["unnamed"].any():
        return rows["unnamed"]
    no_artist = rows["artist"].str.contains(_NO_ARTIST).fill_null(True)
    return rows["unnamed"] & no_artist & rows["title"].str.contains(_NO_TITLE)


def _length(cells: pl.DataFrame, field: str, faults: list[Check]) -> pl.Series:
    length = pl.repeat(None, cells.height, dtype=pl.Int32, eager=True)
    for column, unit in ((f"{field}_ms", 1), (f"{field}_s", 1000)):
        if column in cells.columns:
            words = values.present(cells[column])
            read = values.milliseconds(words, unit)
            faults.append(_unread(words, read, "a plain number from 0 to 24 days"))
            length = length.fill_null(read)
    return length


def _unread(words: pl.Series, read: pl.Series, expected: str) -> Check:
    cause = pl.format(f"{words.name} '{{}}' is not {expected}", pl.lit(words).str.head(40))
    return read.is_null() & words.is_not_null(), cause


def _chosen(cells: pl.DataFrame, format_: Format, faults: list[Check]) -> pl.Series:
    if "chosen" not in cells.columns:
        return holds(format_.when.chosen, cells)
    words = values.present(cells["chosen"])
    faults.append(_unread(words, chosen := values.flags(words), "true or false"))
    return chosen.fill_null(False)


def _with_rare_fields(rows: pl.DataFrame, cells: pl.DataFrame, clock: Clock, faults: list[Check]) -> pl.DataFrame:
    """What few formats have, so that the others do not pay for its columns."""
    verdict, when = pl.col("type"), clock.format.when
    if "played_pct" in cells.columns:
        words = values.present(cells["played_pct"])
        share = values.number(words.str.strip_suffix("%")) / 100
        faults.append(_unread(words, share := share.set((share < 0).fill_null(False), None), "a percentage"))
        by_share = pl.when(share < PLAYED_SHARE).then(pl.lit("skip")).when(share >= 0).then(pl.lit("play"))
        rows = rows.with_columns(
            pl.col("played_ms").fill_null((pl.col("duration_ms") * share).round().cast(pl.Int32, strict=False)),
            type=pl.when(verdict != "heard").then(verdict).otherwise(by_share.cast(VERDICTS)),
        )
    if "position" in cells.columns:
        words = values.present(cells["position"]).fill_null("")
        faults.append(
            _unread(words, position := values.number(words).cast(pl.UInt16, strict=False), "a number up to 65,535")
        )
        rows = rows.with_columns(position, id_at=(pl.col("id_at").dt.epoch("ms") + position).cast(MOMENT))
    if "true_start" in cells.columns:
        start = pl.lit(clock.true_starts(cells, rows["at"]))
        rows = rows.with_columns(pl.col("ends", "likely_end") & start.is_null(), at=start.fill_null(pl.col("at")))
        rows = rows.with_columns(settled=start.is_not_null())
    if when.chooses_next:
        rows = rows.with_columns(chooses_next=holds(when.chooses_next, cells))
    if when.resumed:
        rows = rows.with_columns(resumed=holds(when.resumed, cells))
    return rows
