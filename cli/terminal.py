"""What the commands share in writing to a terminal."""

import json
import signal
import unicodedata
from collections.abc import Sequence
from typing import Any

import msgspec
from rich.cells import cell_len

FORMULA = r"^[=+\-@\t\r]"  # a spreadsheet would run a cell that starts so
# Joiners and direction marks are part of ordinary names; overrides and embeddings can disguise a line.
_HARMLESS = "\u00ad\u200b\u200c\u200d\u200e\u200f"


def plain(text: str) -> str:
    """Spells out control characters, so that a name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(
        letter.encode("unicode_escape").decode()
        if unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") and letter not in _HARMLESS
        else letter
        for letter in text
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def json_line(value: Any) -> str:
    """In ASCII, since JSON allows raw the control characters above 127, which terminals obey."""
    return json.dumps(msgspec.to_builtins(value))


def columns(rows: Sequence[Sequence[object]]) -> str:
    """A table that is never cut or wrapped, so that grep and awk can read it."""
    cells = [["-" if cell is None else plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def interrupt_on_signals() -> None:
    """Makes SIGTERM act as Ctrl-C, and Ctrl-C work even in a shell's background job, which starts with it ignored."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
