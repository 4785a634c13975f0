"""Reads a file of any format as a table, a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import PurePath

import polars as pl

from .columns import Kind
from .delimited import first_cells, read_delimited
from .documents import is_json, read_json
from .files import File, LogError, NotALog
from .text import blocks, pieces

_PARQUET_ROWS = 200_000


@dataclass(frozen=True)
class Table:
    """Frames of `line`, `fault` (why the row could not be split) and the fields of one kind of table."""

    kind: Kind
    unit: str  # what `line` counts
    frames: Iterator[pl.DataFrame]


def read_table(file: File, kinds: list[Kind], encoding: str) -> Table:
    """The file as the first of `kinds` that it fits."""
    if not file.alone and PurePath(file.name).stem.lower() == "readme":  # its example rows would pass for plays
        raise NotALog(file.name, "a description")
    if file.head.startswith(b"PAR1"):
        return _parquet(file, kinds)
    text = pieces(file, encoding)
    first = next(text)
    if not first.strip():
        raise NotALog(file.name, "the file is empty")
    if is_json(first):
        return Table(*read_json(file.name, first, text, kinds, encoding))
    for kind in kinds:
        if found := read_delimited(first, blocks(chain([first], text)), kind, encoding):
            return Table(kind, "line", found)
    raise NotALog(file.name, kinds[0].complaint(first_cells(first)))


def _parquet(file: File, kinds: list[Kind]) -> Table:
    def guarded(read: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        try:
            return read()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise LogError(file.name, f"damaged Parquet ({str(error).splitlines()[0]}); write it again") from None

    def frames(kind: Kind, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        named = scan.select(pl.nth(names.index(column)).alias(field) for field, column in columns.items())
        for start in range(0, guarded(scan.select(pl.len()).collect).item(), _PARQUET_ROWS):
            frame = guarded(named.slice(start, _PARQUET_ROWS).cast({pl.Binary: pl.String}).collect)
            for field, held in frame.schema.items():
                listed = field in kind.lists and isinstance(held, pl.List | pl.Array) and not held.inner.is_nested()
                if (held.is_nested() and not listed) or held == pl.Duration:
                    raise LogError(file.name, f"the column {columns[field]!r} is a {held}; write a number or text")
            yield frame.with_row_index("line", start + 1).with_columns(fault=pl.lit(None, pl.String))

    scan = pl.scan_parquet(file.random_access())
    names = guarded(scan.head(0).collect).columns
    for kind in kinds:
        if columns := kind.fields(names):
            return Table(kind, "row", frames(kind, columns))
    raise NotALog(file.name, kinds[0].complaint(names))
