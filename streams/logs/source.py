"""Reads one file of a history a frame at a time, and learns what only the whole file can tell."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import polars as pl

from ...schemas.reading import Reading
from .clock import Clock
from .columns import Table
from .files import LogError
from .formats.recognition import Layout
from .identity import Digests
from .mapping import MappedEvents
from .rows import check_rows
from .summary import Summary
from .timeline.estimates import LONGEST_MS, SHORTEST_MS
from .timeline.order import Source
from .times import Order, date_orders, settled_order

_ROUND_ROWS = 100  # so many times, all on the minute, have lost their seconds
_HOPELESS_ROWS = 10_000  # a file that starts with so many bad rows is not read to its end
_UNDECIDED_ROWS = 2_000_000  # held back while no date shows whether the day comes first
_FIT_MS = 5000  # how near a gap must be to a track's length to count as that track's
_REPEAT_MS = 1000  # how near two gaps beside one track must be to count as its length
_LEAST_REPEATS = 5  # fewer may be chance
_REPEATS_ROWS = 50_000  # enough to tell by them
_NAMES = ("listener", "track", "artist", "title")
_RECORDED = ["start", "play", "skip", "stop", "finished", "interrupted", "paused", "half_heard", "barely_heard"]


@dataclass
class _Signs:
    """Counts over a file's good rows."""

    rows: int = 0
    steps: int = 0  # forward in time less backward, between a listener's neighbouring rows
    any_steps: int = 0  # between any neighbours
    shows_seconds: bool = False
    has_seconds: bool = False
    recorded: bool = False
    measured: bool = True
    # By whether the format takes the times for ends: "rows", and the "gaps" that fit a "start" or an "end".
    fits: Counter[tuple[bool, str]] = field(default_factory=Counter)


def read_rows(
    name: str, table: Table, layout: Layout | MappedEvents, reading: Reading, summary: Summary, sources: list[Source]
) -> Iterator[pl.DataFrame]:
    """The file's good rows, in its order. After the last, its `Source` joins `sources`."""
    summary.files.append(name)
    if layout.format.name not in summary.formats:
        summary.formats.append(layout.format.name)
    if layout.note:
        summary.note(layout.note)
    mapped = layout if isinstance(layout, MappedEvents) else None
    reading = mapped.mapping.reading(reading) if mapped else reading
    order, frames = (None, table.frames) if mapped or reading.time_format else _date_order(table.frames, summary)
    mark = layout.format.local_clock_unless
    says_utc = any(line.strip('\t,;" ') == mark for line in table.top)
    clock, signs, digests = Clock(reading, layout.format, order, says_utc, layout.zoned), _Signs(), Digests()
    for cells in frames:
        rows = mapped.check(cells, clock) if mapped else check_rows(cells, layout, clock)
        summary.rows += rows.height
        if not signs.rows and rows["fault"].count() == rows.height >= _HOPELESS_ROWS:
            raise LogError(f"{name}, {table.unit} {rows['line'][0]}", f"{rows['fault'][0]} (and so on in every row)")
        rows = summary.sort_out(name, table.unit, rows)
        if rows.height:
            rows = rows.cast(dict.fromkeys(_NAMES, pl.Categorical))
            _count(rows, signs, layout)
            passing = ("line", "fault", "left_out", "shows_seconds", "has_seconds", "^id_.*$")
            yield rows.with_columns(digests.of(rows)).select(pl.exclude(passing))
    for absence in mapped.absences(table.columns) if mapped else ():
        summary.note(absence)
    if signs.rows:
        sources.append(_source(signs, layout, summary))


def _date_order(frames: Iterator[pl.DataFrame], summary: Summary) -> tuple[Order | None, Iterator[pl.DataFrame]]:
    """Whether the day or the month comes first, by the earliest dates that tell; and the frames again."""
    held, seen = [], Counter[str]()
    for cells in frames:
        held.append(cells)
        for column in {"at", "ended_at", "date"} & set(cells.columns):
            seen.update(date_orders(cells[column]))
        if not seen or seen["day"] or seen["month"] or sum(map(len, held)) > _UNDECIDED_ROWS:
            break
    order = settled_order(seen)
    if order and seen["ambiguous"]:
        summary.note(f"Dates are read with the {order} first, as some of them can only be.")
    return order, chain((held.pop(0) for _ in range(len(held))), frames)


def _count(rows: pl.DataFrame, signs: _Signs, layout: Layout | MappedEvents) -> None:
    at, listener = pl.col("at").to_physical(), pl.col("listener").to_physical()
    step, same = at.diff().sign(), listener == listener.shift()
    steps, any_steps = rows.select(own=step.filter(same).sum(), any=step.sum()).row(0)
    signs.rows += rows.height
    signs.steps += steps
    signs.any_steps += any_steps
    signs.shows_seconds |= rows["shows_seconds"].any()
    signs.has_seconds |= rows["has_seconds"].any()
    signs.recorded |= rows["type"].is_in(_RECORDED).any()
    signs.measured &= (rows["played_ms"].is_not_null() & rows["duration_ms"].is_not_null()).all()
    if layout.says_start:
        return
    for likely_end, count in rows["likely_end"].value_counts().iter_rows():
        signs.fits[likely_end, "rows"] += count
    # The gap between two starts is the first track's length, and between two ends the second's.
    length = pl.coalesce("played_ms", "duration_ms")
    if rows["played_ms"].count() or rows["duration_ms"].count():
        first, second = ((at.diff() - each).abs() <= _FIT_MS for each in (length.shift(), length))
        fits = (
            rows.sort(listener, at)
            .with_columns(start=first & ~second, end=second & ~first, gaps=(first | second).is_not_null())
            .filter(same & (pl.col("likely_end") == pl.col("likely_end").shift()))
            .group_by("likely_end")
            .agg(pl.col("start", "end", "gaps").sum())
        )
        for row in fits.iter_rows(named=True):
            signs.fits.update({(row["likely_end"], name): row[name] for name in ("start", "end", "gaps")})
    elif layout.format.is_table and signs.rows == rows.height and rows["has_seconds"].any():
        signs.fits.update(_fits_of_repeats(rows.head(_REPEATS_ROWS)))


def _fits_of_repeats(rows: pl.DataFrame) -> dict[tuple[bool, str], int]:
    """With no lengths: whenever a track is played whole, the same gap follows its start, or precedes its end."""
    at = pl.col("at").to_physical()
    gaps = rows.sort("listener", "at").select(
        "track", "likely_end", end=at.diff().over("listener"), start=-at.diff(-1).over("listener")
    )
    start, end = (
        (pl.col(side).is_between(SHORTEST_MS, LONGEST_MS) & (pl.col(side).diff().abs() <= _REPEAT_MS))
        .fill_null(False)
        .over("track")
        for side in ("start", "end")
    )
    fits = gaps.with_columns(start=start & ~end, end=end & ~start, gaps=~pl.col("track").is_first_distinct())
    counts = fits.group_by("likely_end").agg(pl.col("start", "end", "gaps").sum()).iter_rows(named=True)
    enough = (row for row in counts if max(row["start"], row["end"]) >= _LEAST_REPEATS)
    return {(row["likely_end"], name): row[name] for row in enough for name in ("start", "end", "gaps")}


def _source(signs: _Signs, layout: Layout | MappedEvents, summary: Summary) -> Source:
    seconds = signs.has_seconds or (signs.shows_seconds and signs.rows < _ROUND_ROWS)
    steps = signs.steps or signs.any_steps
    return Source(
        rows=signs.rows,
        backwards=steps < 0 if steps else layout.format.newest_first,
        evidence="true" if signs.recorded else "inferred" if seconds or signs.measured else "absent",
        seconds=seconds,
        ends=(_are_ends(signs.fits, False, summary), _are_ends(signs.fits, True, summary)),
    )


def _are_ends(fits: Counter[tuple[bool, str]], likely: bool, summary: Summary) -> bool:
    """Whether the times that the format takes for ends, or those that it takes for starts, are ends."""
    starts, ends, least = fits[likely, "start"], fits[likely, "end"], max(2, fits[likely, "gaps"] / 20)
    if ends >= max(least, 3 * starts):
        summary.note("Times are read as the ends of plays, as the tracks' lengths show.")
        return True
    if likely and starts >= max(least, 3 * ends):
        summary.note("Times are read as the starts of plays, as the tracks' lengths show, though Spotify's are ends.")
        return False
    if likely and fits[likely, "rows"]:
        summary.note("Times that come from Spotify are read as the ends of plays; --columns at=COLUMN reads starts.")
    return likely
