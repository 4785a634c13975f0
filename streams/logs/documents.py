"""Reads JSON Lines and whole JSON documents as tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import orjson
import polars as pl

from .columns import MAX_COLUMNS, Kind, Sample, Table
from .delimited import HEAD
from .files import MAX_WHOLE, LogError, NotALog
from .nested import Nested, Records, Route, early_values, full_paths, records_at, routes, sample_of
from .text import MAX_LINE, UNDECODED, blocks, line_fault, undecoded_cause

_ROWS = 10_000
_EARLY = 100  # records by which a file is recognised
_PLAIN = {str, int, bool, type(None)}
_NO_OBJECT = "not a JSON object"
_OPENING = re.compile(r'^\s*(\{\s*(["}]|$)|\[\s*([\[{\]]|$))', re.MULTILINE)

Record = tuple[int, Any, Any]  # its line, its fields or its fault, and the listener named around it


class _Fault(str):
    """Stands for a line that holds no record."""


def is_json(start: str) -> bool:
    return bool(_OPENING.search("\n".join(start.lstrip()[:MAX_LINE].split("\n", 3)[:3])))


def read_json(name: str, start: str, rest: Iterator[str], kinds: list[Kind], encoding: str) -> Table:
    """As the first of `kinds` that the early records fit."""
    by_line = _is_lines(start)
    pieces = chain([start], rest)
    values = _lines(blocks(pieces), encoding) if by_line else iter([(1, _document(name, pieces, encoding))])
    early = list(islice(values, _EARLY))
    kind, route, sample = _recognise(name, [value for _, value in early if not isinstance(value, _Fault)], kinds)
    records = ((line, *found) for line, value in chain(early, values) for found in records_at(value, route, kind.owner))
    if not by_line:
        records = ((number, record, owner) for number, (_, record, owner) in enumerate(records, 1))
    return Table(kind, "line" if by_line else "record", _frames(records, kind, sample), sample)


def read_records(
    name: str, records: Iterable[tuple[int, dict | str]], names: list[str], unit: str, kinds: list[Kind]
) -> Table:
    """Numbered records with the columns `names`, as the first of `kinds` that they fit. Text stands for a fault."""
    sample: Sample = dict.fromkeys(names)
    rows = ((number, _Fault(each) if isinstance(each, str) else each, None) for number, each in records)
    if kind := next(filter(None, (kind.recognise(names) for kind in kinds)), None):
        return Table(kind, unit, _frames(rows, kind, sample), sample)
    raise NotALog(name, kinds[0].complaint({name: [] for name in names}))


def cells_of(records: list[dict | str], kind: Kind) -> Iterator[pl.DataFrame]:
    """The frames that a file of these records would give. `line` is a record's place, and text stands for a fault."""
    numbered = ((number, _Fault(each) if isinstance(each, str) else each, None) for number, each in enumerate(records))
    return _frames(numbered, kind, {})


def _recognise(name: str, values: list[Any], kinds: list[Kind]) -> tuple[Kind, Route, Sample]:
    """Where the records are: at the top, if there are several and they fit; else wherever most of them fit."""
    found = {}
    for route in routes(values):
        early = (record for record, _ in islice(records_at(values, route), _EARLY))
        if records := [record for record in early if isinstance(record, dict)]:
            found[route] = records
    if not found:
        raise NotALog(name, "holds no records")
    several = len(found.get((), ())) > 1
    likeliest = sorted(found, key=lambda route: (bool(route) or not several, -len(found[route])))
    for kind in kinds:
        for route in likeliest:
            sample = sample_of(found[route], kind.paths)
            sample |= full_paths(sample, route, kind.asked)
            if exact := kind.recognise(list(sample)):
                return exact, route, sample
    raise NotALog(name, kinds[0].complaint(early_values(found[likeliest[0]], kinds[0].paths)))


def _is_lines(start: str) -> bool:
    """Whether the first line, or most early ones, are whole objects."""
    lines = [line for line in start.lstrip().split("\n", HEAD)[:HEAD] if line.strip()]
    whole = [len(line) <= MAX_LINE and isinstance(_parse(line, ""), dict) for line in lines]
    return whole[0] or 2 * sum(whole) >= len(whole)


def _parse(line: str, encoding: str) -> dict | _Fault:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return _Fault(line_fault(line, encoding) or f"not JSON: {error.msg}")
    return value if isinstance(value, dict) else _Fault(_NO_OBJECT)


def _lines(blocks: Iterator[tuple[int, list[str]]], encoding: str) -> Iterator[tuple[int, dict | _Fault]]:
    for first, lines in blocks:
        for number, line in enumerate(lines, first):
            if line.strip():
                yield number, _parse(line, encoding)


def whole_text(name: str, pieces: Iterable[str], encoding: str) -> bytearray:
    """In UTF-8."""
    content = bytearray()
    for piece in pieces:
        if found := UNDECODED.search(piece):
            line = 1 + content.count(b"\n") + piece.count("\n", 0, found.start())
            raise LogError(f"{name}, line {line}", undecoded_cause(encoding))
        content += piece.encode()
        if len(content) > MAX_WHOLE:
            raise LogError(name, f"a document of over {MAX_WHOLE >> 20} MB; write it as JSON Lines")
    return content


def _document(name: str, pieces: Iterable[str], encoding: str) -> Any:
    try:
        return orjson.loads(whole_text(name, pieces, encoding))
    except orjson.JSONDecodeError as error:
        raise LogError(
            f"{name}, line {error.lineno}", f"not JSON: {error.msg}; correct it, or download it again"
        ) from None


def _frames(records: Iterator[Record], kind: Kind, sample: Sample) -> Iterator[pl.DataFrame]:
    inner = {name.steps[0] for name in sample if isinstance(name, Nested)}
    while chunk := list(islice(records, _ROWS)):
        lines, values, owners = zip(*chunk, strict=True)
        objects = [value if isinstance(value, dict) else {} for value in values]
        faults = [None if isinstance(v, dict) else str(v) if isinstance(v, _Fault) else _NO_OBJECT for v in values]
        # The columns of the whole file so far: writers leave out the fields that are empty.
        keys = (key for key in dict.fromkeys(chain.from_iterable(objects)) if key not in inner and key not in sample)
        sample |= dict.fromkeys(islice(keys, max(0, 2 * MAX_COLUMNS - len(sample))))
        table = Records(objects)
        sample |= table.sample([path for path in kind.paths if path not in sample])
        columns = kind.fields(list(sample)) or {}
        cells = {
            field: _texts(
                table.column(name),
                name,
                faults.copy() if field in kind.optional else faults,
                field.partition(" ")[0] in kind.lists,
            )
            for field, name in columns.items()
        }
        if any(owners):
            cells["listener outside"] = _texts(list(owners), "the listener", faults, lists=False)
        yield pl.DataFrame(
            {"line": pl.Series(lines, dtype=pl.UInt32), "fault": pl.Series(faults, dtype=pl.String), **cells}
        )


def _texts(cells: list[Any], column: str, faults: list[str | None], lists: bool) -> pl.Series:
    if set(map(type, cells)) <= _PLAIN:
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    cells = cells.copy()
    for index, cell in enumerate(cells):
        if cell is None or isinstance(cell, str):
            continue
        if isinstance(cell, bytes):  # of Avro
            cells[index] = cell.hex()
        elif not isinstance(cell, dict | list):
            cells[index] = str(cell).removesuffix(".0")
        elif lists and isinstance(cell, list):
            cells[index] = repr(cell)
        else:
            inner = next(iter(cell), "KEY") if isinstance(cell, dict) else 0
            advice = f"--columns takes a path into it, such as {column}.{inner}"
            cells[index], faults[index] = None, f"{column} is a list or an object; {advice}"
    return pl.Series(cells, dtype=pl.String)
