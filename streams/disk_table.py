"""A table in a scratch file, for more records than memory holds."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Self

from ..schemas.errors import SkipwiseError


class DiskTable:
    """One thread at a time may use it. It does not outlast a crash."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            """PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1024;
            CREATE TABLE entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);"""
        )

    def __call__(self, key: bytes) -> bytes | None:
        row = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
        return row[0] if row else None

    def apply(self, writes: Mapping[bytes, bytes | None]) -> None:
        with self._database as database:
            database.executemany("REPLACE INTO entries VALUES (?, ?)", (w for w in writes.items() if w[1] is not None))
            database.executemany("DELETE FROM entries WHERE key = ?", (w[:1] for w in writes.items() if w[1] is None))

    def in_order(self, prefix: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        query = "SELECT * FROM entries WHERE key BETWEEN ? AND ? ORDER BY key"
        return self._database.execute(query, (prefix, prefix + b"\xff\xff"))


class DiskTables(ExitStack):
    """Makes tables in a folder, and closes them on leaving."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._numbers = folder, count()

    def __enter__(self) -> Self:
        self.enter_context(self._explained())
        return self

    def new(self) -> DiskTable:
        database = sqlite3.connect(self._folder / f"{next(self._numbers)}.sqlite", check_same_thread=False)
        self.callback(database.close)
        return DiskTable(database)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SkipwiseError(f"cannot keep scratch files in {self._folder.parent}: {error}") from None
