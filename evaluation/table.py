"""A table of results, for the terminal and a report alike."""

from collections.abc import Sequence
from typing import NamedTuple

from .report import Report, cell_text


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    note: str = ""

    def add_to(self, report: Report) -> None:
        report.heading(self.title)
        if self.rows:
            report.table(self.header, self.rows, self.note, mark="skipwise")
        else:
            report.text(self.note)

    def markdown(self) -> str:
        """Padded, so that it also reads well in a terminal."""
        if not self.rows:
            return f"## {self.title}\n\n{self.note}\n"
        cells = [list(self.header), *([cell_text(value) for value in row] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
        return "\n\n".join(filter(None, [f"## {self.title}", "\n".join(lines), self.note])) + "\n"
