"""Tells whoever waits for the compiler that this is why, and how far it has come."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 3.0  # a shorter wait needs no explanation
REPORT_SECONDS = 10.0

log = logging.getLogger("skipwise.compiler")


class _Progress:
    """Reports are warnings, since those reach standard error even in a program that has not set up logging."""

    def __init__(self) -> None:
        self.kernels = 0  # compiled, or taken from another process that has just compiled them
        self._waited = self._reported = 0.0  # seconds, over all the waits of this process

    @contextmanager
    def waiting(self) -> Iterator[None]:
        ended = threading.Event()
        reporter = threading.Thread(target=self._watch, args=[ended], daemon=True)
        reporter.start()
        try:
            yield
        finally:
            self.kernels += 1
            ended.set()
            reporter.join()

    def _watch(self, ended: threading.Event) -> None:
        began, over = time.monotonic() - self._waited, False
        while not over:
            over = ended.wait(0.25)
            self._waited = time.monotonic() - began
            if not self._reported and self._waited >= QUIET_SECONDS:
                log.warning("Compiling Skipwise for this machine. It takes a minute or two, and is kept for next time.")
                self._reported = self._waited
            elif self._reported and self._waited - self._reported >= REPORT_SECONDS:
                log.warning("Compiling: %d kernels done, in %.0f s.", self.kernels, self._waited)
                self._reported = self._waited


PROGRESS = _Progress()
