"""Shows on standard error how far a long job has come: a bar on a terminal, and elsewhere a line now and then."""

import time
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

REPORT_SECONDS = 10


class Steps:
    """`show("Sent", 10, 40, "events")` reads "Sent 10 of 40 events"."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True, markup=False)
        columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeRemainingColumn()
        live = self._console.is_terminal
        self._bar = Progress(*columns, console=self._console, refresh_per_second=2, transient=True, disable=not live)
        self._task = self._bar.add_task("", total=None)
        self._verb, self._reported = "", 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def say(self, *lines: str) -> None:
        self._console.print(*lines, sep="\n", emoji=False)

    def show(self, verb: str, done: int, total: int | None, unit: str) -> None:
        """A new verb begins a new step."""
        unit = unit.removesuffix("s") if (total or done) == 1 else unit
        text = f"{verb} {done:,}{'' if total is None else f' of {total:,}'} {unit}"
        begins, self._verb = verb != self._verb, verb
        if begins:
            self._bar.remove_task(self._task)
            self._task = self._bar.add_task(text, total=total)
        self._bar.update(self._task, completed=done, total=total, description=text)
        if not self._console.is_terminal and (begins or time.monotonic() - self._reported >= REPORT_SECONDS):
            self._reported = time.monotonic()
            self.say(f"{text}.")
