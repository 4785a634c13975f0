"""Keeps each finished step of a long experiment on disk, so that an interrupted run goes on where it stopped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
import xxhash
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from ...schemas.errors import SkipwiseError
from ...schemas.internal import pack, unpack

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[2]


def fingerprint(events: pl.DataFrame, *choices: object) -> str:
    """Names a run by all that its results depend on: the log, the user's choices and the code."""
    digest = xxhash.xxh3_64(repr(choices).encode())
    digest.update(events.hash_rows().to_numpy().tobytes())
    for folder in ("schemas", "models", "evaluation"):
        for path in sorted((_PACKAGE / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


class Store:
    """The steps of one run. Use it as a context manager to show progress on standard error."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._progress.add_task("", total=None)
        self._total = self._done = 0
        self.resumed = 0  # steps that were read back rather than computed

    def __enter__(self) -> "Store":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._progress.stop()

    def expect(self, steps: int) -> None:
        """Adds to the total that the progress display counts up to."""
        self._total += steps
        self._progress.update(self._task, total=self._total)

    def step(self, name: str, compute: Callable[[], T], kind: type[T] | Any = Any) -> T:
        """The result saved under `name`, computed first if there is none.

        It always comes back through its stored form, so a resumed run sees exactly what a whole one does.
        Plain data needs no `kind`; arrays and Structs do.
        """
        path = self._folder / f"{xxhash.xxh3_64_hexdigest(name.encode())}.step"
        self._done += 1
        data = _read(path)
        if data is None:
            self._progress.update(self._task, description=name)
            if not self._console.is_terminal:
                self._console.print(f"[{self._done}/{max(self._total, self._done)}] {name}", soft_wrap=True)
            data = pack(compute())
            write(path, data + xxhash.xxh3_64_digest(data))
        else:
            self.resumed += 1
        self._progress.advance(self._task)
        return unpack(data, kind)


def write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise SkipwiseError(f"cannot write {path}: {error.strerror}; choose another --output") from error


def _read(path: Path) -> bytes | None:
    """None also for a step that an interruption left half written: its checksum fails, and it is done again."""
    stored = path.read_bytes() if path.exists() else b""
    data, checksum = stored[:-8], stored[-8:]
    return data if xxhash.xxh3_64_digest(data) == checksum else None
