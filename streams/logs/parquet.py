"""Reads a Parquet file as a table, a piece at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs

from .columns import Kind, Sample, Table
from .files import File, LogError, NotALog
from .nested import Nested, Records, early_values, sample_of

_ROWS = 200_000
_EARLY = 100  # rows by which nested columns are recognised
_NESTED = cs.struct() | cs.list(cs.struct())


def read_parquet(file: File, kinds: list[Kind]) -> Table:
    """As the first of `kinds` that it fits."""
    with _naming_damage(file.name):
        # By its path where it has one, so that only the rows asked for are in memory.
        source = file.name if file.stream.seekable() else file.random_access()
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        scan = scan.with_columns(**_partition(file, scan.collect_schema().names()))
        early = scan.head(_EARLY).collect()
        for kind in kinds:
            names = list(_sample(early, kind))
            if exact := kind.recognise(names):
                return Table(exact, "row", _frames(file.name, scan, exact, exact.fields(names) or {}), names)
        raise NotALog(file.name, kinds[0].complaint(early_values(early.to_dicts(), kinds[0].paths)))


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise LogError(name, f"damaged Parquet ({str(error).splitlines()[0]}); write it again") from None


def _partition(file: File, columns: list[str]) -> dict[str, pl.Expr]:
    """The columns that a partitioned data set keeps in its folders' names, as in user_id=7/part-0.parquet."""
    pairs = (part.split("=", 1) for part in PurePath(file.name).parts[:-1] if "=" in part and not file.alone)
    return {name: pl.lit(unquote(value)) for name, value in pairs if name not in columns}


def _sample(early: pl.DataFrame, kind: Kind) -> Sample:
    values = early.select((cs.string() | cs.numeric() | cs.datetime()).cast(pl.String)).head(1).to_dicts()
    flat = dict.fromkeys(early.select(~_NESTED).columns) | (values[0] if values else {})
    return flat | sample_of(early.select(_NESTED).to_dicts(), kind.paths)


def _frames(name: str, scan: pl.LazyFrame, kind: Kind, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
    paths = {field: column for field, column in columns.items() if isinstance(column, Nested)}
    flat = {field: column for field, column in columns.items() if field not in paths}
    outer = {path.steps[0] for path in paths.values()}
    with _naming_damage(name):
        needed = scan.select(pl.nth([scan.collect_schema().names().index(c) for c in {*flat.values(), *outer}]))
        for start in range(0, scan.select(pl.len()).collect().item(), _ROWS):
            rows = needed.slice(start, _ROWS).collect()
            records = Records(pl.DataFrame([rows[column] for column in outer]).to_dicts())
            cells = {field: rows[column] for field, column in flat.items()}
            cells |= {field: pl.Series(records.column(path)) for field, path in paths.items()}
            frame = pl.DataFrame(cells).cast({pl.Binary: pl.String})
            for field, held in frame.schema.items():
                listed = (
                    field.partition(" ")[0] in kind.lists
                    and isinstance(held, pl.List | pl.Array)
                    and not held.inner.is_nested()
                )
                if held.is_nested() and not listed and field in kind.optional:
                    frame = frame.drop(field)
                elif (held.is_nested() and not listed) or held == pl.Duration:
                    raise LogError(name, f"the column {columns[field]!r} is a {held}; write a number or text")
            yield frame.with_row_index("line", start + 1).with_columns(fault=pl.lit(None, pl.String))
