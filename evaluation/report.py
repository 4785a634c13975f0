"""Builds a report as one HTML file that needs nothing from outside. Whatever it is given stays text."""

import base64
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import matplotlib.rcsetup
import numpy as np
from matplotlib.figure import Figure

from ..schemas.errors import SkipwiseError
from .intervals import Interval

COLOURS = ("#0f766e", "#d97706", "#2563eb", "#be185d", "#7c3aed", "#65a30d", "#64748b", "#0891b2", "#92400e", "#111827")

PANEL_INCHES = 3.6  # wide: on a phone's 390 px, 9-point text is then 12 px high

_PLOT_STYLE: Any = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#e8ecf1",
    "font.size": 9,
    "legend.frameon": False,
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.hashsalt": "skipwise",  # the same figures give the same bytes
}

_PAGE_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5b6675; --line: #dde3ea; --page: #fbfcfd; --mark: #e3f5f1 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #9aa5b4; --line: #2c3542; --page: #12161c; --mark: #14332f }
}
body { margin: 0 auto; padding: 2.5rem 1.25rem 4rem; max-width: 64rem; background: var(--page); color: var(--ink);
  font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word }
h1 { font-size: 2rem; line-height: 1.2; margin: 0 0 .75rem; letter-spacing: -.02em }
h2 { font-size: 1.3rem; margin: 2.75rem 0 .5rem; padding-top: 1rem; border-top: 1px solid var(--line) }
p { max-width: 48rem }
figure { margin: 1.5rem 0 }
.wide { overflow-x: auto }
figcaption, small { color: var(--soft) }
figcaption { font-size: .875rem; margin-top: .5rem; max-width: 48rem }
.panels { display: flex; flex-wrap: wrap; gap: .5rem; align-items: start }
img { width: 26rem; max-width: 100%; box-sizing: border-box; padding: .25rem; background: #fff;
  border: 1px solid var(--line); border-radius: .5rem }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .4rem .75rem; text-align: right; border-bottom: 1px solid var(--line); white-space: nowrap }
th { color: var(--soft); font-weight: 600; white-space: normal; vertical-align: bottom }
th:first-child, td:first-child { text-align: left }
tr.marked { background: var(--mark); font-weight: 600 }
small { font-weight: 400 }
@media (max-width: 40rem) {
  table { font-size: .8rem }
  th, td { padding: .3rem .4rem }
  td small { display: block }
  tr > :first-child { position: sticky; left: 0; background: var(--page); white-space: normal; min-width: 6rem }
  tr.marked > :first-child { background: var(--mark) }
}
"""


def cell_text(value: object) -> str:
    """How a table shows a value: three decimals, thousands apart, a dash for what is missing."""
    if isinstance(value, Interval):
        return value.text()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:,.3f}"
    return f"{value:,}" if type(value) is int else str(value)


class Report:
    """Add headings, text, tables and plots in order, then `write`."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(
        self, header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "", mark: str | None = None
    ) -> None:
        """Cells are shown by `cell_text`. The row whose first cell is `mark` stands out."""
        lines = ["<tr>" + "".join(f'<th scope="col">{escape(name)}</th>' for name in header) + "</tr>"]
        for row in rows:
            opening = '<tr class="marked">' if row[0] == mark else "<tr>"
            lines.append(opening + "".join(f"<td>{_cell(value)}</td>" for value in row) + "</tr>")
        self._figure('<div class="wide"><table>\n' + "\n".join(lines) + "\n</table></div>", caption)

    @contextmanager
    def plot(
        self, caption: str, rows: int = 1, columns: int = 1, height: float = 2.8, share: bool = False
    ) -> Iterator[Any]:
        """`with report.plot("...") as axes:` gives axes as `Figure.subplots` does, and adds them at the end.

        Each panel is an image of its own, so that they stack on a narrow screen. With `share`, a row has one y scale.
        """
        grid, lines = np.empty((rows, columns), object), []
        with matplotlib.rc_context(_PLOT_STYLE):
            for row, column in np.ndindex(rows, columns):
                figure = Figure(figsize=(PANEL_INCHES, height), layout="constrained")
                grid[row, column] = figure.add_subplot(sharey=grid[row, 0] if share else None)
            yield grid.squeeze()[()]
            for panels in grid:
                lines.append(f'<div class="panels">{"".join(_image(axes, caption) for axes in panels)}</div>')
        self._figure("".join(lines), caption)

    def html(self) -> str:
        return (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>{self._title}</title>\n<style>{_PAGE_STYLE}</style>\n<h1>{self._title}</h1>\n"
            + "\n".join(self._parts)
            + "\n</html>\n"
        )

    def write(self, path: Path) -> None:
        try:
            path.write_text(self.html(), encoding="utf-8")
        except OSError as error:
            raise SkipwiseError(f"cannot write {path}: {error.strerror}; choose another path") from error

    def _figure(self, content: str, caption: str) -> None:
        below = f"<figcaption>{escape(caption)}</figcaption>" if caption else ""
        self._parts.append(f"<figure>{content}{below}</figure>")


def _image(axes: Any, caption: str) -> str:
    image = io.BytesIO()
    axes.figure.savefig(image, format="svg", metadata={"Date": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{escape(axes.get_title() or caption)}" src="{source}">'


def _cell(value: object) -> str:
    text = escape(cell_text(value))
    figure, bracket, bounds = text.partition(" [")
    return f"{figure} <small>[{bounds}</small>" if bracket and isinstance(value, Interval) else text
