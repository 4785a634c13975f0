"""Holds a log's rows between the steps of reading it: in memory, or in temporary files if there are many."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from ....schemas.errors import SkipwiseError
from ..values import tidy

HELD_ROWS = 500_000  # in memory at a time, until the log is so long that `_held_rows` allows more
_GROUP_ROWS = 16_384  # of a temporary file: the least that is read from it at once
_SAMPLED = 256  # one row in so many tells where to cut a file's rows into parts


class Spool:
    """Rows are added in the order of the log, and then go through steps that each see all the rows of a listener.

    Unless it `spills`, it keeps everything in one frame. In files, names are stored as their categorical codes.
    """

    def __init__(self, spills: bool) -> None:
        self.rows = 0
        self._spills = spills
        self._held: list[pl.DataFrame] = []
        self._files: list[Path] = []
        self._folder: Path | None = None
        self._written = 0
        self._marks: list[np.ndarray] = []  # a sample of the column by which the files are sorted
        self._columns = pl.DataFrame()  # no rows; while it lives, the codes keep their names

    def add(self, rows: pl.DataFrame) -> None:
        if self._spills:
            rows = rows.with_columns(place=pl.int_range(self.rows, self.rows + rows.height, dtype=pl.Int64))
        self.rows += rows.height
        self._held.append(rows)
        if self._spills and sum(map(len, self._held)) >= self._held_rows():
            self._spill()

    def close(self) -> None:
        """No more rows come."""
        if self._files and self._held:
            self._spill()
        elif self._held:
            rows = pl.concat(self._held, how="diagonal")
            self._held = [rows if self._spills else rows.with_row_index("place")]

    def scan(self) -> pl.LazyFrame:
        """Every row, in no order."""
        return self._named(self._scan()) if self._files else self._held[0].lazy()

    def step(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Replaces the rows, some listeners at a time. The first step gets them by `place`, and sorts them by time."""
        if not self._files:
            self._held = [change(self._held.pop())]
            return
        old, first = self._files, "share" in self._columns.columns
        if first:
            parts = (part.drop("share").sort("place") for part in self._parts("share"))
        else:
            parts = (self._named(pl.scan_parquet(path, glob=False)).collect() for path in old)
        files, marks, columns = [], [], pl.DataFrame()
        for part in parts:
            rows = change(part)
            columns = pl.concat([columns, rows.clear()], how="diagonal")
            files.append(self._write(rows, "at", marks))
        self._files, self._marks, self._columns = files, marks, columns
        for path in old:
            path.unlink()

    def frames(self) -> Iterator[pl.DataFrame]:
        """Every row in time order, after a step."""
        if self._files:
            yield from (part.sort("at", "place") for part in self._parts("at"))
        else:
            yield self._held[0]

    def _held_rows(self) -> int:
        """A part reads a row group or more of every file. Were parts not to grow, that would take quadratic time."""
        return max(HELD_ROWS, math.isqrt(self.rows * _GROUP_ROWS))

    def _spill(self) -> None:
        rows, self._held = pl.concat(self._held, how="diagonal"), []
        listeners = rows["listener"].unique()
        shares = (tidy(listeners.cast(pl.String)).hash() % 2**24).cast(pl.Int64)  # the same for each spelling of a name
        rows = rows.with_columns(share=pl.col("listener").replace_strict(listeners, shares)).sort("share")
        self._columns = pl.concat([self._columns, rows.clear()], how="diagonal")
        self._files.append(self._write(rows, "share", self._marks))

    def _write(self, rows: pl.DataFrame, by: str, marks: list[np.ndarray]) -> Path:
        marks.append(rows[by].to_physical().gather_every(_SAMPLED).to_numpy(writable=True))
        self._written += 1
        try:
            if not self._folder:
                self._folder = Path(tempfile.mkdtemp(prefix="skipwise-log-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
            path = self._folder / f"{self._written}.parquet"
            codes = rows.with_columns(pl.col(pl.Categorical).to_physical())
            codes.write_parquet(path, compression="lz4", row_group_size=_GROUP_ROWS)
        except (OSError, pl.exceptions.ComputeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise SkipwiseError(f"cannot sort the log on disk ({cause}); set TMPDIR to a folder with room") from None
        return path

    def _scan(self) -> pl.LazyFrame:
        schema = self._columns.with_columns(pl.col(pl.Categorical).to_physical()).schema
        return pl.scan_parquet(self._files, schema=schema, missing_columns="insert", glob=False)

    def _named(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(pl.col(self._columns.select(pl.col(pl.Categorical)).columns).cat.to(pl.Categorical))

    def _parts(self, by: str) -> Iterator[pl.DataFrame]:
        """Ranges of the column by which each file is sorted, each with about as many rows as may be held."""
        every = max(1, self._held_rows() // _SAMPLED)
        cuts = np.unique(np.sort(np.concatenate(self._marks))[::every]).tolist()
        bounds = [pl.lit(cut, pl.Int64).cast(self._columns.schema[by]) for cut in cuts]
        for low, high in pairwise([*bounds, None]):
            within = pl.col(by) >= low if high is None else (pl.col(by) >= low) & (pl.col(by) < high)
            yield self._named(self._scan().filter(within)).collect(engine="streaming")
