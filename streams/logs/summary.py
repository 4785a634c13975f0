"""What a log held, and what became of every row."""

from datetime import datetime
from typing import Literal

import polars as pl
from msgspec import Struct, field

LISTED = 1000  # bad rows beyond these are only counted
SHOWN = 10

Skips = Literal["true", "inferred", "absent", "mixed"]
_SKIPS = {
    "true": "{:,} skips as recorded",
    "inferred": "{:,} inferred skips",
    "absent": "no skips: times with minute precision cannot show them, so none are inferred",
    "mixed": "{:,} skips; the files differ in whether skips are true, inferred or absent",
}


class BadRow(Struct):
    """A row that could not be read. In a JSON document or a Parquet file, `line` counts records."""

    file: str
    line: int
    cause: str
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.file}, {self.unit} {self.line}: {self.cause}"


class Summary(Struct):
    """`rows` is always `events` + `bad` + the sum of `left_out`."""

    rows: int = 0
    events: int = 0
    listeners: int = 0
    tracks: int = 0
    first: datetime | None = None
    last: datetime | None = None
    types: dict[str, int] = field(default_factory=dict)
    skips: Skips = "absent"
    left_out: dict[str, int] = field(default_factory=dict)
    bad: int = 0
    bad_rows: list[BadRow] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    ignored_files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, cause: str, rows: int) -> None:
        if rows:
            self.left_out[cause] = self.left_out.get(cause, 0) + rows

    def refuse(self, file: str, unit: str, rows: pl.DataFrame) -> None:
        self.bad += rows.height
        listed = rows.select("line", "fault").head(LISTED - len(self.bad_rows))
        self.bad_rows += [BadRow(file, line, cause, unit) for line, cause in listed.iter_rows()]

    def sort_out(self, file: str, unit: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Accounts for the rows that have a `fault` or are `left_out`, and returns the others."""
        self.refuse(file, unit, rows.filter(pl.col("fault").is_not_null()))
        for cause, count in rows["left_out"].drop_nulls().value_counts().sort("left_out").iter_rows():
            self.leave_out(cause, count)
        return rows.filter(pl.col("fault").is_null() & pl.col("left_out").is_null())

    def lines(self, headline: str = "", sought: str = "listening history") -> list[str]:
        """The summary in words, safe to print on a terminal."""
        lines = [
            headline
            or f"Read {_count(self.events, 'event')} from {_count(self.rows, 'row')}: "
            f"{_count(self.listeners, 'listener')}, {_count(self.tracks, 'track')}, "
            f"{self.first:%Y-%m-%d} to {self.last:%Y-%m-%d}, {_SKIPS[self.skips].format(self.types.get('skip', 0))}."
        ]
        lines += [f"Left out {_count(rows, 'row')}: {cause}." for cause, rows in self.left_out.items()]
        if self.bad:
            lines.append(f"Left out {_count(self.bad, 'bad row')}:")
            lines += _some([str(row) for row in self.bad_rows], self.bad)
        if self.ignored_files:
            lines.append(f"Ignored {_count(len(self.ignored_files), 'file')} with no {sought}:")
            lines += _some(self.ignored_files, len(self.ignored_files))
        return [printable(line) for line in lines + self.notes]


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _some(items: list[str], total: int) -> list[str]:
    return [f"  {item}" for item in items[:SHOWN]] + ([f"  and {total - SHOWN:,} more"] if total > SHOWN else [])
