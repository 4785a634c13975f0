"""A connector outlasts what goes wrong around it: it says so in one line, and tries again."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread
from typing import NoReturn

PAUSES = (0.25, 5.0)  # seconds before the first new attempt, and before any
DENIED_SECONDS = 30  # servers lock out a client that keeps trying a wrong password

log = logging.getLogger(__name__)


class Fault(Exception):
    """A server is away, or has refused or garbled something. The message is one line for the user."""

    def __init__(self, message: str, code: int | None = None, denied: bool = False) -> None:
        super().__init__(message)
        self.code = code  # the server's own
        self.denied = denied  # the login was refused


class Attempts:
    """Of one job. A fault is logged once however often it recurs, and so is its end."""

    def __init__(self, job: str) -> None:
        self.pause = 0.0  # before the next attempt; 0 after one that went well
        self._job = job
        self._said: set[str] = set()
        self._failed = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._failed + self.pause

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            if str(fault) not in self._said:
                self._said.add(str(fault))
                log.warning("cannot %s, and will keep trying: %s", self._job, fault)
            self._failed = time.monotonic()
            self.pause = DENIED_SECONDS if fault.denied else min(max(2 * self.pause, PAUSES[0]), PAUSES[1])
        else:
            self.succeeded()

    def succeeded(self) -> None:
        if self._said:
            log.info("can %s again", self._job)
        self._said, self.pause = set(), 0.0


def run_together(*loops: Callable[[], NoReturn]) -> NoReturn:
    """Each on a thread, so that a slow server does not hold up the watch on a player. Raises the first error."""
    errors: SimpleQueue[Exception] = SimpleQueue()

    def run(loop: Callable[[], NoReturn]) -> None:
        try:
            loop()
        except Exception as error:
            errors.put(error)

    for loop in loops:
        Thread(target=run, args=(loop,), daemon=True).start()
    raise errors.get()
