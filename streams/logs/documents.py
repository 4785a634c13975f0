"""Reads JSON Lines and whole JSON documents as tables."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import orjson
import polars as pl

from .columns import Kind
from .delimited import HEAD
from .files import MAX_WHOLE, LogError, NotALog
from .services import unwrap
from .text import MAX_LINE, UNDECODED, blocks, line_fault, undecoded_cause

_ROWS = 20_000
_NO_OBJECT = "not a JSON object"
_OPENING = re.compile(r'^\s*(\{\s*(["}]|$)|\[\s*([\[{\]]|$))', re.MULTILINE)

Record = tuple[int, dict | str]  # its line, and its fields or its fault


def is_json(start: str) -> bool:
    return bool(_OPENING.search("\n".join(start.lstrip()[:MAX_LINE].split("\n", 3)[:3])))


def read_json(
    name: str, start: str, rest: Iterator[str], kinds: list[Kind], encoding: str
) -> tuple[Kind, str, Iterator[pl.DataFrame]]:
    """The first of `kinds` that the early records fit, what `line` counts, and the frames."""
    if _is_lines(start):
        unit, records = "line", _lines(blocks(chain([start], rest)), encoding)
    else:
        unit, records = "record", enumerate(_flat(_document(name, chain([start], rest), encoding)), 1)
    early = list(islice(records, 100))
    shapes = [list(record) for _, record in early if isinstance(record, dict)]
    for kind in kinds:
        if any(map(kind.fields, shapes)):
            return kind, unit, _frames(chain(early, records), kind)
    raise NotALog(name, kinds[0].complaint(shapes[0]) if shapes else "holds no records")


def _is_lines(start: str) -> bool:
    """Whether the first line, or most early ones, are whole objects."""
    lines = [line for line in start.lstrip().split("\n", HEAD)[:HEAD] if line.strip()]
    whole = [len(line) <= MAX_LINE and isinstance(_parse(line, ""), dict) for line in lines]
    return whole[0] or 2 * sum(whole) >= len(whole)


def _parse(line: str, encoding: str) -> dict | str:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        return line_fault(line, encoding) or f"not JSON: {error.msg}"
    return value if isinstance(value, dict) else _NO_OBJECT


def _lines(blocks: Iterator[tuple[int, list[str]]], encoding: str) -> Iterator[Record]:
    for first, lines in blocks:
        for number, line in enumerate(lines, first):
            if line.strip():
                value = _parse(line, encoding)
                for record in _flat(value) if isinstance(value, dict) else [value]:
                    yield number, record


def _document(name: str, pieces: Iterable[str], encoding: str) -> Any:
    content = bytearray()
    for piece in pieces:
        if found := UNDECODED.search(piece):
            line = 1 + content.count(b"\n") + piece.count("\n", 0, found.start())
            raise LogError(f"{name}, line {line}", undecoded_cause(encoding))
        content += piece.encode()
        if len(content) > MAX_WHOLE:
            raise LogError(name, f"a JSON document of over {MAX_WHOLE >> 20} MB; write it as JSON Lines")
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError as error:
        raise LogError(
            f"{name}, line {error.lineno}", f"not JSON: {error.msg}; correct it, or download it again"
        ) from None


def _flat(value: Any) -> Iterator[dict | str]:
    return (record if isinstance(record, dict) else _NO_OBJECT for record in unwrap(value))


def _frames(records: Iterator[Record], kind: Kind) -> Iterator[pl.DataFrame]:
    keys: dict[str, None] = {}  # of the whole file so far: writers leave out the fields that are empty
    while chunk := list(islice(records, _ROWS)):
        faults = [record if isinstance(record, str) else None for _, record in chunk]
        objects = [record if isinstance(record, dict) else {} for _, record in chunk]
        keys |= dict.fromkeys(chain.from_iterable(objects))
        columns = kind.fields(list(keys)) or {}
        cells = {field: _cells(objects, key, faults, field in kind.lists) for field, key in columns.items()}
        lines = pl.Series([line for line, _ in chunk], dtype=pl.UInt32)
        yield pl.DataFrame({"line": lines, "fault": pl.Series(faults, dtype=pl.String), **cells})


def _cells(objects: list[dict], key: str, faults: list[str | None], lists: bool) -> pl.Series:
    cells = [record.get(key) for record in objects]
    for index, cell in enumerate(cells):
        if lists and isinstance(cell, list):
            cells[index] = repr(cell)
        elif isinstance(cell, dict | list):
            cells[index], faults[index] = None, f"{key} is a list or an object; flatten it"
        elif cell is not None and not isinstance(cell, str):
            cells[index] = str(cell).removesuffix(".0")
    return pl.Series(cells, dtype=pl.String)
