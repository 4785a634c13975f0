"""Splits delimited text into cells, keeping each row's line number."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, pairwise, zip_longest

import polars as pl

from .columns import MAX_COLUMNS, Early, Kind, Shape
from .text import UNDECODED, line_fault
from .times import are_times

SEPARATORS = "\t,;|"
HEAD = 30  # lines in which the table must start
EARLY = 200  # lines by whose values columns are told
MAX_ROW_LINES = 20  # a quote still open after these was never meant to span lines

_QUOTED = r'^"([^"]|"")*"$'
_CELLS = {"line": pl.UInt32, "cells": pl.List(pl.String), "fault": pl.String}

Blocks = Iterator[tuple[int, list[str]]]


def read_delimited(
    start: str, blocks: Blocks, kind: Kind, encoding: str
) -> tuple[Shape, Iterator[pl.DataFrame]] | None:
    """The table's shape and its frames; None, with `blocks` untouched, if `start` shows no such table."""
    headings = 0  # the most words in a line so far that may have been a header, of names that we do not know
    for number, line in enumerate(head(start), 1):
        splits = {separator: _cells(line, separator) for separator in SEPARATORS}
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            shape = kind.shape(cells)
            if shape and (shape.header or headings < shape.seen):
                # Lines above a header are a title. With no header they are rows like any other, if bad ones.
                rest = _after(blocks, number if shape.header else 0)
                split = _split_tabs(rest, encoding) if separator == "\t" else _split_quoted(rest, separator, encoding)
                return shape, (_columns(rows, shape) for rows in split if rows.height)
        headings = max(headings, *(sum(cell[:1].isalpha() for cell in cells) for cells in splits.values()))
    return None


def early_rows(start: str) -> Early:
    """The first rows, under the likeliest header. A first row that holds a time is none, so columns go by number."""
    lines = [line for line in head(start, EARLY) if line.strip(SEPARATORS + '" ')] or [""]
    options = ((number, separator) for number in range(min(5, len(lines))) for separator in SEPARATORS)
    number, separator = max(options, key=lambda option: _width(_cells(lines[option[0]], option[1])))
    names, *rows = (_cells(line, separator)[:MAX_COLUMNS] for line in lines[number:])
    if any(are_times(names)):
        names, rows = [str(number + 1) for number in range(len(names))], [names, *rows]
    columns = islice(zip_longest(names, *rows), len(names))
    return {name: [cell or None for cell in cells] for name, *cells in columns}


def _width(cells: list[str]) -> int:
    """A spreadsheet pads a title with empty cells."""
    return len(cells) if sum(map(bool, cells)) > 1 else 1


def head(start: str, lines: int = HEAD) -> list[str]:
    return [UNDECODED.sub("?", line[: csv.field_size_limit()]) for line in start.split("\n", lines)[:lines]]


def _after(blocks: Blocks, skipped: int) -> Blocks:
    for number, lines in blocks:
        yield max(number, skipped + 1), lines[max(0, skipped + 1 - number) :]


def _cells(line: str, separator: str) -> list[str]:
    if separator == "\t":
        return [cell.strip('" ') for cell in line.split("\t")]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _split_tabs(blocks: Blocks, encoding: str) -> Iterator[pl.DataFrame]:
    """In tab-separated logs a quote is an ordinary character, unless a spreadsheet has saved them."""
    cell, saved = pl.element(), True
    bare = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    doubled = cell.str.contains(_QUOTED) & cell.str.contains('."".')
    for number, lines in blocks:
        try:
            text, faults = pl.Series(lines, dtype=pl.String), pl.lit(None, pl.String)
        except UnicodeError:
            faults = pl.Series([line_fault(line, encoding) for line in lines])
            text = pl.Series([None if UNDECODED.search(line) else line for line in lines], dtype=pl.String)
        cells = text.str.split("\t")
        quoted = cells.filter(text.str.contains('"', literal=True))
        saved = saved and _spreadsheet_quotes(quoted)
        if saved:
            cells = cells.list.eval(bare)
        elif quoted.list.eval(doubled).list.any().any():
            cells = cells.list.eval(pl.when(doubled).then(bare).otherwise(cell))
        yield pl.DataFrame({"cells": cells}).with_row_index("line", number).with_columns(fault=faults)


def _spreadsheet_quotes(rows: pl.Series) -> bool:
    """Whether every quote is where a spreadsheet puts one: around cells that need it, or around all text."""
    cell = pl.element()
    wrapped = cell.str.contains(_QUOTED)
    needed = ~cell.str.contains('"', literal=True) | (wrapped & cell.str.contains('^".*[",;].*"$'))
    always = wrapped | cell.str.contains(r"^[\d.]*$")
    return bool(rows.list.eval(needed).list.all().all() or rows.list.eval(always).list.all().all())


def _split_quoted(blocks: Blocks, separator: str, encoding: str) -> Iterator[pl.DataFrame]:
    number, lines = 1, []
    for (first, block), following in pairwise(chain(blocks, [None])):  # pyright: ignore[reportGeneralTypeIssues]
        number, lines = first - len(lines), lines + block
        # A row that starts near the end of a block may go on in the next.
        rows, used = _rows(lines, len(lines) - MAX_ROW_LINES if following else len(lines), separator, encoding)
        yield pl.DataFrame(rows, _CELLS, orient="row").with_columns(pl.col("line") + number)
        number, lines = number + used, lines[used:]


def _rows(lines: list[str], stop: int, separator: str, encoding: str) -> tuple[list[tuple], int]:
    rows, index = [], 0
    while index < stop:
        line, fault, used = lines[index], None, 1
        if '"' not in line:
            cells = line.split(separator)
        else:
            ahead = (line + "\n" for line in lines[index : index + MAX_ROW_LINES])
            reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, used = next(reader), reader.line_num
            except csv.Error:
                cells, fault = None, "a quoted cell is not closed, or text follows its closing quote"
        if not_text := line_fault("".join(lines[index : index + used]), encoding):
            cells, fault = None, not_text
        if line:
            rows.append((index, cells, fault))
        index += used
    return rows, index


def _columns(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    cells, width = pl.col("cells"), shape.width
    # Blank lines, comments and the header of a second file pasted below are not rows.
    comment = cells.list.eval(pl.element().str.contains(r"^\s*(#|$)")).list.all()
    header = cells == shape.header if shape.header else pl.lit(False)
    extra = cells.list.slice(width).list.join("").str.strip_chars() != ""
    misfit = pl.when((cells.list.len() < shape.least) | extra)
    fault = misfit.then(pl.format(f"expected {width} cells, found {{}}", cells.list.len()))
    return rows.filter((~comment & ~header).fill_null(True)).select(
        pl.col("line"),
        pl.coalesce("fault", fault),
        *(cells.list.get(place, null_on_oob=True).alias(field) for field, place in shape.places.items()),
    )
