"""Draws the demo: a live screen on a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from .demo_stage import Row, Stage
from .terminal import plain

LINE_SECONDS = 5
PICKS = 5
LEVELS = "▁▂▃▄▅▆▇█"
VERBS = {"play": ("played", "green"), "skip": ("skipped", "red"), "stop": ("stopped", "yellow")}


class View:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._console = Console(stderr=True)
        self._live: Live | None = None
        self._printed = time.monotonic()

    def say(self, message: str) -> None:
        self._console.print(Text(plain(message)), soft_wrap=True)

    @contextmanager
    def waiting(self, message: str) -> Iterator[None]:
        if not self._console.is_interactive:
            self.say(message)
        with self._console.status(message, refresh_per_second=4) if self._console.is_interactive else nullcontext():
            yield

    def open(self) -> None:
        if self._console.is_interactive:
            self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        else:
            self.say(self._stage.source)
            self.say(self._stage.addresses)
            self._printed = time.monotonic()

    def draw(self) -> None:
        stage = self._stage
        if self._live:
            self._live.update(screen(stage, *self._console.size), refresh=True)
        elif time.monotonic() - self._printed >= LINE_SECONDS:
            self._printed = time.monotonic()
            sent = f"{stage.sent:,}" + (f" of {stage.total:,}" if stage.total else "")
            counts = f"{sent} events sent, {stage.answered:,} answered, {stage.waiting:,} waiting, model {stage.model}"
            print(f"{stage.status}: {counts}", file=sys.stderr)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def screen(stage: Stage, width: int, height: int) -> RenderableType:
    """A low terminal shows fewer listeners, and below 22 lines loses the single listener's panel."""
    parts: list[RenderableType] = [
        Text.assemble(("Skipwise", "bold cyan"), "  ", plain(stage.source), no_wrap=True),
        _line(stage.addresses, "dim"),
        _figures(stage),
    ]
    if stage.total:
        parts.append(ProgressBar(stage.total, min(stage.answered, stage.total), complete_style="cyan"))
    room, focus = height - 10, height >= 22 and stage.rows
    parts.append(_listeners(stage, stage.rows[: max(1, room - PICKS - 3 if focus else room)], width))
    if focus:
        awake = (row for row in stage.rows if time.monotonic() - row.heard < 2)
        parts.append(_focus(stage, next(awake, stage.rows[0]), width))
    parts.append(_line(f"{stage.status}. Ctrl-C stops everything.", "dim"))
    return Group(*parts)


def _figures(stage: Stage) -> Panel:
    figures = {
        "events": f"{stage.sent:,}",
        "answered": f"{stage.answered:,}",
        "waiting": f"{stage.waiting:,}",
        "a second": f"{stage.rate:,.0f}",
        "model": str(stage.model),
        "skipped": "-" if stage.skip_rate is None else f"{stage.skip_rate:.0%}",
        "event time": f"{stage.clock:%Y-%m-%d}" if stage.clock else "-",
    }
    grid = Table.grid(*(Column(justify="center", ratio=1, no_wrap=True) for _ in figures), expand=True)
    grid.add_row(*figures.values(), style="bold")
    grid.add_row(*figures, style="dim")
    return Panel(grid, border_style="dim")


def _listeners(stage: Stage, rows: list[Row], width: int) -> Table:
    columns = [
        Column("listener", width=11),
        Column("", width=7),
        Column("track", ratio=1),
        Column("attention", width=10),
        Column("next pick", ratio=1),
    ]
    table = Table(*columns, box=None, expand=True, header_style="dim", padding=(0, 1, 0, 0))
    wide = width >= 100
    if wide:
        table.add_column("why", width=15)
    for row in rows:
        answer, event = row.answer, row.event
        pick, filled = next(iter(answer.tracks), None), round(5 * answer.attention)
        table.add_row(
            _line(answer.listener),
            _line(*VERBS.get(event.type if event else "", ("", ""))),
            _line(_name(stage, event.track) if event else ""),
            Text.assemble(("━" * filled, "cyan"), ("─" * (5 - filled), "dim"), f" {answer.attention:.2f}"),
            _line(_name(stage, pick.track) if pick else "(no other track is known yet)"),
            *[_line(pick.reason if pick else "", "dim")] * wide,
        )
    return table


def _focus(stage: Stage, row: Row, width: int) -> Panel:
    curve = Text.assemble(("attention ", "dim"), no_wrap=True)
    for attention, skipped in list(row.curve)[-max(1, width - 14) :]:
        curve.append(LEVELS[min(int(attention * len(LEVELS)), len(LEVELS) - 1)], "red" if skipped else "cyan")
    picks = Table.grid(Column(width=3), Column(ratio=1), Column(width=16), Column(width=5), expand=True)
    for rank, pick in enumerate(row.answer.tracks[:PICKS], 1):
        picks.add_row(f"{rank}.", _line(_name(stage, pick.track)), _line(pick.reason, "dim"), f"{pick.score:5.2f}")
    title = Text.assemble((plain(row.answer.listener), "bold"), ", track by track; ", ("red", "red"), " is a skip")
    return Panel(Group(curve, picks), title=title, title_align="left", border_style="dim", height=PICKS + 3)


def _name(stage: Stage, track: str) -> str:
    return stage.names.get(track, track)


def _line(text: str, style: str = "") -> Text:
    """As Text, so that brackets in a name are not read as markup."""
    return Text(plain(text), style, no_wrap=True, overflow="ellipsis")
