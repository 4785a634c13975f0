"""Puts rows in time order, and drops those that two files share."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ..identity import number_repeats, repeats
from ..summary import Summary
from .spellings import Renames
from .verdicts import EVIDENCE


@dataclass(frozen=True)
class Source:
    """What holds for all the rows of one file."""

    rows: int
    backwards: bool
    evidence: str  # one of EVIDENCE
    seconds: bool
    ends: tuple[bool, bool]  # whether the times are ends, in rows without and with `likely_end`


def in_time_order(rows: pl.DataFrame, sources: list[Source], renames: Renames, summary: Summary) -> pl.DataFrame:
    """Empties `rows`, which are in the order of `place`, their number in the whole log.

    Rows that share a time happened in the order of their file, so `place` is turned round in one that runs backwards.
    """
    places, digests = (rows.drop_in_place(name).to_numpy(writable=True) for name in ("place", "digest"))
    firsts = np.cumsum([0, *(source.rows for source in sources)]).tolist()
    edges = np.searchsorted(places, np.array(firsts, places.dtype)).tolist()
    order = np.arange(len(places), dtype=np.uint32)
    given = rows["id"].is_not_null().to_numpy() if "id" in rows.columns else np.zeros(len(places), bool)
    for number, source in enumerate(sources):
        part, step = slice(edges[number], edges[number + 1]), -1 if source.backwards else 1
        number_repeats(digests[part][::step], given[part][::step])
        if source.backwards:
            order[part] = order[part][::-1]
            places[part] = firsts[number] + (firsts[number + 1] - 1 - places[part])
    files = np.repeat(np.arange(len(sources), dtype=np.min_scalar_type(len(sources))), np.diff(edges))
    _add_facts(rows, pl.Series(files), sources)
    renames.apply(rows)

    keep = np.ones(len(order), bool)
    if len(sources) > 1 or given.any():
        keep[order[repeats(digests[order])[0]]] = False
    if len(sources) > 1 and renames.columns:
        keep[_respelt_copies(rows, files, renames, given)] = False
    summary.leave_out("the same event as an earlier row, by its id or in another file", int((~keep).sum()))
    order = order[keep[order]]
    order = order[np.argsort(rows["at"].to_physical().to_numpy()[order], kind="stable")]
    rows.hstack([pl.Series("place", places), pl.Series("digest", digests)], in_place=True)
    del places, digests
    return gather(rows, order)


def gather(rows: pl.DataFrame, order: np.ndarray | pl.Series) -> pl.DataFrame:
    """Empties `rows` a column at a time, so that the log is never in memory twice."""
    places = pl.Series(order, dtype=pl.UInt32)
    return pl.DataFrame([rows.drop_in_place(name).rechunk().gather(places) for name in rows.columns])


def _add_facts(rows: pl.DataFrame, files: pl.Series, sources: list[Source]) -> None:
    def fact(each: list, dtype: pl.DataType | type[pl.DataType] = pl.Boolean) -> pl.Series:
        return pl.Series(each, dtype=dtype).gather(files)

    unlikely, likely = (fact([source.ends[kind] for source in sources]) for kind in (0, 1))
    ends = likely.zip_with(rows.drop_in_place("likely_end"), unlikely) | rows.drop_in_place("ends")
    if "settled" in rows.columns:
        ends &= ~rows.drop_in_place("settled").fill_null(False)
    if "position" in rows.columns:  # a second apart, from the session's earliest time
        at, position = pl.col("at"), pl.col("position")
        placed = at.filter(position.is_not_null()).min().over("listener") + pl.duration(
            seconds=position, time_unit="ms"
        )
        rows.replace_column(rows.get_column_index("at"), rows.select(placed.fill_null(at)).to_series())
        rows.drop_in_place("position")
    evidence = fact([source.evidence for source in sources], EVIDENCE)
    seconds = fact([source.seconds for source in sources])
    rows.hstack([ends.alias("ends"), evidence.alias("evidence"), seconds.alias("seconds")], in_place=True)


def _respelt_copies(rows: pl.DataFrame, files: np.ndarray, renames: Renames, given: np.ndarray) -> np.ndarray:
    """The rows that an earlier file has under another name, as when a later export has found the track's MBID."""
    play = ("listener", "track", "at")
    return (
        rows.select(*play, file=files)
        .with_row_index()
        .filter(renames.concern() & pl.Series(~given))
        .with_columns(earlier=pl.int_range(pl.len()).over("file", *play))
        .filter(~pl.struct("earlier", *play).is_first_distinct())["index"]
        .to_numpy()
    )
