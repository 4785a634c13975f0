"""A file's text, a block of lines at a time."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise

from .files import File, LogError, NotALog

BLOCK = 2**22
MAX_LINE = 2**20
MAX_BLANK = 5_000_000  # more empty lines than others; a spreadsheet saves up to a million
TOO_LONG = "\ud800"  # stands for a line over the limit; no decoder gives this character
_SAMPLED = 2048  # characters, of every 64 times as many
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
        blank = 0
        for piece in chain([first], iter(lambda: text.read(BLOCK), "")):
            blank += _surplus_blank(piece)
            if blank > MAX_BLANK:
                raise LogError(file.name, f"has over {MAX_BLANK:,} empty lines; remove them")
            yield piece
    except UnicodeError:
        raise NotALog(file.name, undecoded_cause(encoding)) from None


def _surplus_blank(piece: str) -> int:
    """By how many its empty lines outnumber the others, judged by a sample. A row of empty cells is empty too."""
    starts = range(0, len(piece), _SAMPLED * 64)
    lines = [line for start in starts for line in piece[start : start + _SAMPLED].split("\n")[1:-1]]
    blank = sum(not line.strip(' \t,;|"#') for line in lines)
    return piece.count("\n") * (2 * blank - len(lines)) // len(lines) if 2 * blank > len(lines) else 0


def blocks(pieces: Iterator[str]) -> Iterator[tuple[int, list[str]]]:
    """Whole lines, and the number of the first of them."""
    number, rest = 1, ""
    for piece, following in pairwise(chain(pieces, [""])):
        *lines, rest = (rest + piece).split("\n")
        if rest and not following:
            lines.append(rest)
        if len(rest) > MAX_LINE:
            rest = TOO_LONG
        if max(map(len, lines), default=0) > MAX_LINE:
            lines = [TOO_LONG if len(line) > MAX_LINE else line for line in lines]
        if lines:
            yield number, lines
        number += len(lines)
