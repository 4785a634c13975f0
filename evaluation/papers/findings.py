"""What the reproduction of a paper hands back."""

from typing import Any, NamedTuple

from ..report import Report
from ..table import Table

QUICK_NOTE = "This is a --quick run. It shows that everything works, and is too small to rank policies."


class Findings(NamedTuple):
    summary: dict[str, Any]  # what --json prints
    tables: list[Table]
    report: Report
