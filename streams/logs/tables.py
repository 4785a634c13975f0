"""Reads a file of any format as a table, a piece at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePath

import polars as pl

from .columns import Kind, Table
from .delimited import early_rows, head, read_delimited
from .documents import is_json, read_json
from .files import File, NotALog, naming_damage
from .libraries import is_itunes, is_m3u, read_itunes, read_m3u
from .parquet import read_parquet
from .text import blocks, pieces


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
        return read_parquet(file, kinds)
    text = pieces(file, encoding)
    first = next(text)
    if not first.strip():
        raise NotALog(file.name, "the file is empty")
    if is_itunes(first):
        return read_itunes(file, chain([first], text), kinds, encoding)
    if is_m3u(file, first):
        return read_m3u(file, blocks(chain([first], text)), kinds, encoding)
    if re.match(r"(?i)\s*<(!doctype|html|\?xml)", first):
        raise NotALog(file.name, "HTML or XML; export the history as JSON or CSV (in Google Takeout, choose JSON)")
    if is_json(first):
        return read_json(file.name, first, text, kinds, encoding)
    for kind in _kinds(kinds, first, file.alone):
        if found := read_delimited(first, blocks(chain([first], text)), kind, encoding):
            shape, frames = found
            names = shape.header or [str(number + 1) for number in range(shape.seen)]
            return Table(shape.kind, "line", frames, names, head(first))
    raise NotALog(file.name, kinds[0].complaint(early_rows(first)))


def _kinds(kinds: list[Kind], start: str, alone: bool) -> Iterator[Kind]:
    """Values tell the columns only of a file that the user has named."""
    yield from kinds
    if alone and (told := kinds[0].by_values(early_rows(start))):
        yield told
