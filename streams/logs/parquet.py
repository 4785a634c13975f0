"""Reads a Parquet file as a table, a piece at a time."""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from .columns import Kind
from .files import File, LogError, NotALog
from .nested import Nested, sample_of

_ROWS = 200_000
_EARLY = 100  # rows by which a file is recognised


def read_parquet(file: File, kinds: list[Kind]) -> tuple[Kind, str, Iterator[pl.DataFrame]]:
    """The first of `kinds` that it fits, what `line` counts, and the frames."""

    def guarded(read: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        try:
            return read()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise LogError(file.name, f"damaged Parquet ({str(error).splitlines()[0]}); write it again") from None

    def frames(kind: Kind, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        named = scan.select(_column(column, early.columns).alias(field) for field, column in columns.items())
        for start in range(0, guarded(scan.select(pl.len()).collect).item(), _ROWS):
            frame = guarded(named.slice(start, _ROWS).cast({pl.Binary: pl.String}).collect)
            for field, held in frame.schema.items():
                listed = field in kind.lists and isinstance(held, pl.List | pl.Array) and not held.inner.is_nested()
                if (held.is_nested() and not listed) or held == pl.Duration:
                    raise LogError(file.name, f"the column {columns[field]!r} is a {held}; write a number or text")
            yield frame.with_row_index("line", start + 1).with_columns(fault=pl.lit(None, pl.String))

    # By its path where it has one: from an open file, polars takes the whole of it into memory.
    source = file.name if file.stream.seekable() else file.random_access()
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    scan = scan.with_columns(**_partition(file, guarded(scan.head(0).collect).columns))
    early = guarded(scan.head(_EARLY).collect)
    records = early.with_columns(pl.col(pl.Datetime, pl.Datetime(time_zone="*")).cast(pl.String)).to_dicts()
    records = records or [dict.fromkeys(early.columns)]
    for kind in kinds:
        names = list(sample_of(records, kind.paths))
        if exact := kind.recognise(names):
            return exact, "row", frames(exact, exact.fields(names) or {})
    raise NotALog(file.name, kinds[0].complaint(sample_of(records, kinds[0].paths)))


def _partition(file: File, columns: list[str]) -> dict[str, pl.Expr]:
    """The columns that a partitioned data set keeps in its folders' names, as in user_id=7/part-0.parquet."""
    pairs = (part.split("=", 1) for part in PurePath(file.name).parts[:-1] if "=" in part and not file.alone)
    return {name: pl.lit(unquote(value)) for name, value in pairs if name not in columns}


def _column(name: str, names: list[str]) -> pl.Expr:
    first, *steps = name.steps if isinstance(name, Nested) else [name]
    column = pl.nth(names.index(first))
    for step in steps:
        if step.startswith("?"):
            marked = column.list.filter(pl.element().struct.field(step[1:])).list.first()
            column = pl.coalesce(marked, column.list.first())
        else:
            column = column.list.get(int(step), null_on_oob=True) if step.isdecimal() else column.struct.field(step)
    return column
