"""`skipwise weigh`: a listening log's events with their attention, relevance and weight."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from ..models.catalogue.tracks import milliseconds
from ..models.steps.fed import Fed
from ..schemas.errors import SkipwiseError
from ..streams.files import replacing
from .history import add_history, open_history
from .terminal import FORMULA, json_line, plain

TEXT = ("id", "listener", "track", "type", "artist", "title", "recommendation")
WEIGHTS = ("attention", "relevance", "weight")
SCHEMA = pl.Schema(
    dict.fromkeys(TEXT[:4], pl.String())
    | {"at": pl.Datetime("ms", "UTC"), "artist": pl.String(), "title": pl.String()}
    | {"played_ms": pl.Int64(), "duration_ms": pl.Int64(), "recommendation": pl.String(), "chosen": pl.Boolean()}
    | dict.fromkeys(WEIGHTS, pl.Float32())
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_history(parser, "FILE", "a .parquet or .csv file")


def run(args: argparse.Namespace) -> int:
    if (suffix := args.output.suffix.lower()) not in (".parquet", ".csv"):
        raise SkipwiseError(f"--output must end in .parquet or .csv, which {args.output} does not")
    quoted = 0
    with open_history(args) as history, replacing(args.output) as file:
        frames = map(_frame, history.feed("Weighed"))
        if suffix == ".csv":
            quoted = _write_csv(frames, file)
        else:
            _write_parquet(frames, file, history.scratch)
    if quoted:
        history.steps.say(
            f"{quoted:,} cells would be formulas in a spreadsheet, and start with '. Parquet has no need."
        )
    if args.json:
        counts = {"events": history.events, "dropped": history.dropped(), "quoted": quoted}
        print(json_line(counts | {"output": str(args.output), "log": history.log.summary}))
    else:
        print(f"Wrote {history.events:,} events to {plain(str(args.output))}.{history.dropped_in_words()}")
    return 0


def _frame(fed: Fed) -> pl.DataFrame:
    columns: dict[str, object] = {}
    for name in SCHEMA:
        if name in WEIGHTS:
            columns[name] = pl.Series(np.ascontiguousarray(getattr(fed, name)), nan_to_null=True)
        elif name == "at":
            columns[name] = [milliseconds(event.at) for event in fed.events]
        else:
            columns[name] = [getattr(event, name) for event in fed.events]
    return pl.DataFrame(columns, SCHEMA)


def _write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> int:
    """Returns how many cells it has marked as text."""
    quoted = 0
    SCHEMA.to_frame().write_csv(file)
    for frame in frames:
        quoted += sum(frame.select(pl.col(TEXT).str.contains(FORMULA).sum()).row(0))
        marked = frame.with_columns(pl.col(TEXT).str.replace(FORMULA, "'$0"))
        marked.write_csv(file, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    return quoted


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO, scratch: Path) -> None:
    """A Parquet file cannot be appended to, so the parts are joined at the end."""
    parts = []
    for frame in frames:
        parts.append(scratch / f"{len(parts)}.parquet")
        frame.write_parquet(parts[-1], compression="lz4")
    (pl.scan_parquet(parts, glob=False) if parts else SCHEMA.to_frame().lazy()).sink_parquet(file)
