"""What a connector keeps on disk: the events that Skipwise does not have yet, and what it last saw and sent."""

import fcntl
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

import msgspec

from ..schemas.errors import SkipwiseError
from ..schemas.wire import Event

_TABLES = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, id TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB);
"""

log = logging.getLogger(__name__)


class Store:
    """For any thread, of one process at a time."""

    def __init__(self, path: Path) -> None:
        self._path, self._turn = path, RLock()
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = path.with_suffix(".lock").open("w")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._database = _open(path)
        except BlockingIOError:
            raise SkipwiseError("this connector is running already, for the same player and listener") from None
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", error)
            raise SkipwiseError(f"cannot write to {path.parent} ({cause}): choose another --state-dir") from None

    def save(self, notes: Mapping[str, object], events: Iterable[Event] = ()) -> None:
        """All or nothing, so that a restart neither loses an event nor makes it again."""
        with self._transaction() as database:
            rows = [(name, msgspec.json.encode(value)) for name, value in notes.items()]
            database.executemany("REPLACE INTO notes VALUES (?, ?)", rows)
            rows = [(event.id, msgspec.json.encode(event)) for event in events]
            database.executemany("INSERT INTO events (id, body) VALUES (?, ?)", rows)

    def note(self, name: str, kind: Any, default: Any = None) -> Any:
        with self._transaction() as database:
            row = database.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else default

    def unsent(self, most: int) -> list[tuple[int, str, bytes]]:
        """The oldest events' numbers, ids and JSON."""
        with self._transaction() as database:
            return database.execute("SELECT * FROM events ORDER BY number LIMIT ?", (most,)).fetchall()

    def forget(self, up_to: int) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM events WHERE number <= ?", (up_to,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._turn, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise SkipwiseError(f"cannot use {self._path} ({error}): free its disk, or delete it") from None


def _open(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, check_same_thread=False)
    try:
        database.executescript(_TABLES)
    except sqlite3.DatabaseError as error:
        database.close()
        if isinstance(error, sqlite3.OperationalError):  # the disk's fault, not the file's
            raise
        log.warning("%s is damaged, and is set aside with any events that it held", path)
        path.replace(path.with_suffix(".damaged"))
        return _open(path)
    return database
