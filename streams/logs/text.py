"""A file's text, a block of lines at a time."""

import codecs
import io
import re
from collections.abc import Iterator

from .files import File, NotALog

BLOCK = 2**22
MAX_LINE = 2**20
TOO_LONG = "\ud800"  # stands for a line over the limit; no decoder gives this character
UNDECODED = re.compile("[\ud800-\udfff]")


def undecoded_cause(encoding: str) -> str:
    return f"the encoding is not {encoding.upper()}; save it as UTF-8, or give --encoding (cp1252, utf-16, ...)"


def line_fault(line: str, encoding: str) -> str | None:
    """Why a line is not text, if it is not."""
    if line.isascii() or not UNDECODED.search(line):
        return None
    return f"the line is longer than {MAX_LINE:,} characters" if TOO_LONG in line else undecoded_cause(encoding)


def pieces(file: File, encoding: str) -> Iterator[str]:
    """The text, with every line ending in \\n. Bytes that the encoding lacks become surrogates, and cost their row."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    text = io.TextIOWrapper(file.stream, codec, "surrogateescape")
    try:
        first = text.read(BLOCK)
        if "\0" in first[:20]:
            raise NotALog(file.name, undecoded_cause(encoding))
        yield first
        yield from iter(lambda: text.read(BLOCK), "")
    except UnicodeError:
        raise NotALog(file.name, undecoded_cause(encoding)) from None


def blocks(pieces: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Whole lines, and the number of the first of them."""
    number, rest = 1, ""
    for piece in pieces:
        *lines, rest = (rest + piece).split("\n")
        if len(rest) > MAX_LINE:
            rest = TOO_LONG
        if max(map(len, lines), default=0) > MAX_LINE:
            lines = [TOO_LONG if len(line) > MAX_LINE else line for line in lines]
        if lines:
            yield number, lines
        number += len(lines)
    if rest:
        yield number, [rest]
