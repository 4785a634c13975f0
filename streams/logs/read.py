"""From a path to a log: every file's rows, checked, named, put in time order and labelled."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from ...schemas.errors import SkipwiseError
from ...schemas.reading import Reading
from ...schemas.wire import Listener
from .catalogue import Catalogue, Entry, Key, catalogue_tracks, read_catalogue
from .columns import History, Kind, parse_mapping
from .files import LogError, NotALog, naming_damage, open_files
from .identity import digests, repeats
from .lengths import Lengths, read_lengths, true_lengths
from .log import Log
from .profiles import Profiles, read_profiles
from .rows import check_rows
from .summary import Summary
from .tables import Table, read_table
from .values import MOMENT
from .verdicts import EVIDENCE, label

_DEFAULTS = Reading()
_ROUND_ROWS = 100  # so many times, all on the minute, have lost their seconds
_HOPELESS_ROWS = 10_000  # a file that starts with so many bad rows is not read to its end
_NAMES = ("listener", "track", "artist", "title")
_ORDER = ("listener", "track", "type", "at", "artist", "title", "played_ms", "duration_ms", "labelled", "digest")


def read_log(path: str | Path, reading: Reading = _DEFAULTS) -> Log:
    """Reads a listening history: a file, a folder or an archive, in any format of docs/logs.md."""
    _check_settings(reading)
    summary = Summary()
    # The small files first, so that a mistake in their names shows at once.
    given_profiles: dict[str, Listener] = {}
    for name, table in _tables(reading.profiles, [Profiles()], reading, summary) if reading.profiles else ():
        with naming_damage(name):
            given_profiles |= read_profiles(name, table, reading, summary.notes)
    lengths: list[pl.DataFrame] = []
    for name, table in _tables(reading.lengths, [Lengths()], reading, summary) if reading.lengths else ():
        with naming_damage(name):
            lengths += read_lengths(name, table)
    entries: dict[Key, Entry] = {}
    for name, table in _tables(reading.catalogue, [Catalogue()], reading, summary) if reading.catalogue else ():
        with naming_damage(name):
            read_catalogue(name, table, reading, entries, summary.notes)

    files, profiles = [], {}
    for name, table in _tables(path, [History(parse_mapping(reading.columns)), Profiles()], reading, summary):
        with naming_damage(name):
            if isinstance(table.kind, Profiles):
                profiles |= read_profiles(name, table, reading, summary.notes)
            else:
                files += _rows(name, table, reading, summary)
    if not files:
        raise _nothing_read(str(path), summary)

    events = _in_time_order(files, summary)
    if lengths:
        true = true_lengths(events, pl.concat(lengths))
        summary.notes.append(f"{reading.lengths} gave the length of {true.count():,} of {events.height:,} events.")
        events = events.with_columns(duration_ms=true.fill_null(events["duration_ms"]))
    events = label(events)
    _describe(events, summary)
    profiles |= given_profiles
    listeners = [profiles[name] for name in sorted(profiles.keys() & set(events["listener"].unique()))]
    tracks = catalogue_tracks(events, entries, summary.notes) if reading.catalogue else []
    return Log(events.select(*_ORDER, pl.exclude(*_ORDER, "evidence")), listeners, summary, tracks)


def _check_settings(reading: Reading) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), reading.encoding)
    except LookupError:
        raise SkipwiseError(f"--encoding: {reading.encoding!r} is unknown; try utf-8, utf-16 or cp1252") from None
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(reading.timezone)
    except pl.exceptions.PolarsError:
        raise SkipwiseError(f"--timezone: {reading.timezone!r} is unknown; give one like Europe/Lisbon") from None
    try:
        pattern = reading.time_format or "%F"
        pl.Series([0], dtype=MOMENT).dt.to_string(pattern).str.to_datetime(pattern)
    except pl.exceptions.PolarsError:
        raise SkipwiseError(f"--time-format: {reading.time_format!r} is not a pattern like '%d/%m/%Y %H:%M'") from None


def _tables(path: str | Path, kinds: list[Kind], reading: Reading, summary: Summary) -> Iterator[tuple[str, Table]]:
    for file in open_files(Path(path)):
        try:
            with naming_damage(file.name):
                table = read_table(file, kinds, reading.encoding)
        except NotALog as error:
            if file.alone:
                raise
            summary.ignored_files.append(f"{file.name}: {error.cause.partition('; ')[0]}")
        else:
            yield file.name, table


def _rows(name: str, table: Table, reading: Reading, summary: Summary) -> list[pl.DataFrame]:
    """One file's good rows, oldest first as far as the file has an order; no frame if it has none."""
    summary.files.append(name)
    kept, shows_seconds, has_seconds = [], False, False
    for cells in table.frames:
        rows = check_rows(cells, reading)
        summary.rows += rows.height
        if not kept and rows["fault"].count() == rows.height >= _HOPELESS_ROWS:
            raise LogError(f"{name}, {table.unit} {rows['line'][0]}", f"{rows['fault'][0]} (and so on in every row)")
        summary.refuse(name, table.unit, rows.filter(pl.col("fault").is_not_null()))
        for cause, count in rows["left_out"].drop_nulls().value_counts().sort("left_out").iter_rows():
            summary.leave_out(cause, count)
        rows = rows.filter(pl.col("fault").is_null() & pl.col("left_out").is_null())
        shows_seconds |= rows["shows_seconds"].any()
        has_seconds |= rows["has_seconds"].any()
        if rows.height:
            rows = rows.drop("line", "fault", "left_out", "shows_seconds", "has_seconds")
            kept.append(rows.cast(dict.fromkeys(_NAMES, pl.Categorical)))
    if not kept:
        return []
    rows = pl.concat(kept, how="diagonal")
    kept.clear()
    # Rows that share a time happened in the order of the file, which may run backwards.
    step = pl.col("at").to_physical().diff().sign().filter(pl.col("listener").to_physical().cast(pl.Int64).diff() == 0)
    if rows.select(step.sum()).item() < 0:
        rows = _gather(rows, np.arange(rows.height - 1, -1, -1, dtype=np.uint32))
    seconds = has_seconds or (shows_seconds and rows.height < _ROUND_ROWS)
    measured = (rows["played_ms"].is_not_null() & rows["duration_ms"].is_not_null()).all()
    evidence = "true" if rows["type"].count() else "inferred" if seconds or measured else "absent"
    return [rows.with_columns(digests(rows), evidence=pl.lit(evidence, EVIDENCE))]


def _gather(rows: pl.DataFrame, order: np.ndarray) -> pl.DataFrame:
    """Empties `rows` a column at a time, so that the log is never in memory twice."""
    places = pl.Series(order, dtype=pl.UInt32)
    return pl.DataFrame([rows.drop_in_place(name).rechunk().gather(places) for name in rows.columns])


def _in_time_order(files: list[pl.DataFrame], summary: Summary) -> pl.DataFrame:
    events, several = pl.concat(files, how="diagonal"), len(files) > 1
    files.clear()
    keep = np.ones(events.height, bool)
    if several or "id" in events.columns:
        again, _ = repeats(events["digest"].to_numpy())
        keep[again] = False
        summary.leave_out("the same event as an earlier row, by its id or in another file", len(again))
    order = np.argsort(events["at"].to_physical().to_numpy(), kind="stable")
    return _gather(events, order[keep[order]])


def _describe(events: pl.DataFrame, summary: Summary) -> None:
    summary.events = events.height
    summary.listeners, summary.tracks = events["listener"].n_unique(), events["track"].n_unique()
    summary.first, summary.last = events["at"][0], events["at"][-1]
    summary.types = dict(events["type"].value_counts().sort("type").iter_rows())
    evidence = events["evidence"].unique()
    summary.skips = evidence[0] if len(evidence) == 1 else "mixed"
    unsure = (pl.col("evidence") == "inferred") & (pl.col("type") != "stop") & ~pl.col("labelled")
    if guessed := events.select(unsure.sum()).item():
        summary.notes.append(
            f"{guessed:,} plays and skips rest on a guess of the track's length, and stay out of skip metrics; "
            "--lengths takes true ones."
        )
    if len(evidence) > 1 and _overlap(events):
        summary.notes.append(
            "Files in different formats cover the same time for one listener. "
            "If they record the same plays, those count twice: read one of them."
        )


def _overlap(events: pl.DataFrame) -> bool:
    spans = events.group_by("listener", "evidence").agg(start=pl.col("at").min(), end=pl.col("at").max()).sort("start")
    return spans.select((pl.col("start") < pl.col("end").shift()).over("listener").any()).item()


def _nothing_read(path: str, summary: Summary) -> SkipwiseError:
    if summary.bad_rows:
        row = summary.bad_rows[0]
        return LogError(f"{row.file}, {row.unit} {row.line}", f"{row.cause} (no row could be read)")
    if summary.left_out:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in summary.left_out.items())
        return LogError(path, f"every row was left out: {causes}")
    if summary.files:
        return LogError(summary.files[0], "has a header and no rows")
    example = f" ({summary.ignored_files[0]})" if summary.ignored_files else ""
    return LogError(path, f"holds no listening history{example}")
