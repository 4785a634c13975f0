"""Reads a file of any format as a table, a piece at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import PurePath

import polars as pl

from .columns import Kind
from .delimited import first_row, head, read_delimited
from .documents import is_json, read_json
from .files import File, NotALog, naming_damage
from .parquet import read_parquet
from .text import blocks, pieces


@dataclass(frozen=True)
class Table:
    """Frames of `line`, `fault` (why the row could not be split) and the fields of one kind of table."""

    kind: Kind
    unit: str  # what `line` counts
    frames: Iterator[pl.DataFrame]
    top: Sequence[str] = ()  # the first lines of delimited text


def read_table(file: File, kinds: list[Kind], encoding: str) -> Table:
    """The file as the first of `kinds` that it fits."""

    def named_damage(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        with naming_damage(file.name):
            yield from frames

    with naming_damage(file.name):
        table = _open(file, kinds, encoding)
    return replace(table, frames=named_damage(table.frames))


def _open(file: File, kinds: list[Kind], encoding: str) -> Table:
    if not file.alone and PurePath(file.name).stem.lower() == "readme":  # its example rows would pass for plays
        raise NotALog(file.name, "a description")
    if file.head.startswith(b"PAR1"):
        return Table(*read_parquet(file, kinds))
    text = pieces(file, encoding)
    first = next(text)
    if not first.strip():
        raise NotALog(file.name, "the file is empty")
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", first):
        raise NotALog(file.name, "HTML or XML; export the history as JSON or CSV (in Google Takeout, choose JSON)")
    if is_json(first):
        return Table(*read_json(file.name, first, text, kinds, encoding))
    for kind in kinds:
        if found := read_delimited(first, blocks(chain([first], text)), kind, encoding):
            return Table(found[0], "line", found[1], head(first))
    raise NotALog(file.name, kinds[0].complaint(first_row(first)))
