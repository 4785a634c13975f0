"""The local copy of a Faust table: one SQLite file a partition, never ahead of the changelog."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from faust.types import TP, EventT
from mode import Service

from ...schemas.errors import SkipwiseError
from .adapter import Fetch, RecordBatch

TableWrites = Mapping[bytes, bytes | None]

# Kafka drops a tombstone after a day. An older copy could have missed one, and so bring an erased listener back.
# A copy's age is kept inside it: SQLite touches a file whenever it is opened or closed.
MAX_AGE_SECONDS = 20 * 3600
PAGE_BYTES = 4096
ROWS_PER_STATEMENT = 400  # the writing thread waits for the interpreter's lock after each statement

log = logging.getLogger(__name__)
_writer = ThreadPoolExecutor(1, "tables")  # one thread, so that writes land in the order in which they were made


class DamagedCopy(SkipwiseError):
    """A file that SQLite cannot read, or that is too old. It has been deleted, and the next recovery makes it anew."""


class Shard:
    """One partition of one table."""

    def __init__(self, tp: TP, path: Path) -> None:
        self.tp = tp
        self.path = path
        self.unsaved: TableWrites = {}  # on their way to the changelog, and readable meanwhile
        self.behind = 0  # of a standby copy: changelog offsets still to read
        self._damage: DamagedCopy | None = None
        try:
            self._open()
            self._check_age()
        except DamagedCopy as error:
            log.warning("%s", error)
            self._damage = None
            self._open()

    @property
    def offset(self) -> int:
        """Of the last changelog record that the file holds."""
        return _writer.submit(self._select, self._writing, "SELECT offset FROM changelog").result()[0][0]

    @property
    def damaged(self) -> bool:
        return self._damage is not None

    def get(self, key: bytes) -> bytes | None:
        if key in self.unsaved:
            return self.unsaved[key]
        rows = self._select(self._reading, "SELECT value FROM entries WHERE key = ?", key)
        return rows[0][0] if rows else None

    def starting(self, prefix: bytes) -> list[tuple[bytes, bytes]]:
        """The saved keys that have this prefix and go on in ASCII, with their values."""
        return self._select(self._reading, "SELECT * FROM entries WHERE key BETWEEN ? AND ?", prefix, prefix + b"\x80")

    def __iter__(self) -> Iterator[bytes]:
        return (key for (key,) in self._select(self._reading, "SELECT key FROM entries ORDER BY key"))

    def check(self) -> None:
        """Raises the damage that any reader has found, a question over HTTP among them."""
        if self._damage:
            raise self._damage

    async def save(self, changes: TableWrites, offset: int) -> None:
        await asyncio.wrap_future(_writer.submit(self._write, changes, offset, time.time()))

    def recover(self, records: RecordBatch) -> None:
        with suppress(DamagedCopy):  # it would crash Faust; `check` raises it once recovery is over
            _writer.submit(self._apply, records).result()

    async def append(self, records: RecordBatch) -> None:
        """As `recover`, but the worker goes on serving meanwhile."""
        self._check_age()  # the process may have been suspended, or cut off
        await asyncio.wrap_future(_writer.submit(self._apply, records))

    def close(self) -> None:
        self.is_open = False
        self._reading.close()
        _writer.submit(self._writing.close).result()

    def _open(self) -> None:
        self.is_open, size = True, _size(self.path)
        with self._explained():
            self._writing = sqlite3.connect(self.path, check_same_thread=False)
            try:
                # SQLite reads zeros past the end of a file that was cut, so each write notes how long it was.
                if size % PAGE_BYTES or size // PAGE_BYTES < self._writing.execute("PRAGMA user_version").fetchone()[0]:
                    raise sqlite3.DatabaseError("it was cut short")
                self._writing.executescript(
                    f"""PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL;
                    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
                    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB NOT NULL);
                    CREATE TABLE IF NOT EXISTS changelog AS SELECT -1 AS offset;
                    CREATE TABLE IF NOT EXISTS age AS SELECT (offset < 0) * {time.time()} AS as_of FROM changelog;
                    SELECT offset FROM changelog;"""
                )
            except sqlite3.Error:
                self._writing.close()
                raise
            self._reading = sqlite3.connect(self.path, check_same_thread=False)  # one thread at a time

    def _check_age(self) -> None:
        """`as_of` is when the file was made or, if later, when its last record was. Release 0.2 kept none."""
        [[as_of]] = self._select(self._reading, "SELECT as_of FROM age")
        if time.time() - as_of > MAX_AGE_SECONDS:
            self.close()
            _remove(self.path)
            self._damage = DamagedCopy(f"{self.path} may have missed an erasure, and will be rebuilt from Kafka")
            raise self._damage

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise SkipwiseError(f"cannot use {self.path} ({error}): check the disk of --data-dir") from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # its subclasses are faults of the caller
                raise
            _remove(self.path)
            self._damage = DamagedCopy(f"{self.path} is damaged ({error}), and will be rebuilt from Kafka")
            raise self._damage from None

    def _select(self, database: sqlite3.Connection, query: str, *values: bytes) -> list[Any]:
        with self._explained():
            return database.execute(query, values).fetchall()

    def _apply(self, records: RecordBatch) -> None:
        changes = {record.key: record.value for record in records if record.key is not None}
        self._write(changes, records[-1].offset, min(records[-1].timestamp / 1000, time.time()))

    def _write(self, changes: TableWrites, offset: int, as_of: float) -> None:
        kept = [item for item in changes.items() if item[1] is not None]
        gone = [key for key, value in changes.items() if value is None]
        self.check()
        with self._explained(), self._writing as database:
            for start in range(0, len(kept), ROWS_PER_STATEMENT):
                rows = kept[start : start + ROWS_PER_STATEMENT]
                marks = ",".join(["(?,?)"] * len(rows))
                database.execute(f"REPLACE INTO entries VALUES {marks}", [part for row in rows for part in row])
            for start in range(0, len(gone), ROWS_PER_STATEMENT):
                keys = gone[start : start + ROWS_PER_STATEMENT]
                database.execute(f"DELETE FROM entries WHERE key IN ({','.join('?' * len(keys))})", keys)
            database.execute("UPDATE changelog SET offset = ?", (offset,))
            database.execute("UPDATE age SET as_of = max(as_of, ?)", (as_of,))
            database.execute(f"PRAGMA user_version = {_size(self.path) // PAGE_BYTES}")
        if gone:
            self._select(database, "PRAGMA wal_checkpoint(TRUNCATE)")  # the write-ahead log still holds what was erased


class ShardStore(Service, Mapping[bytes, bytes]):
    """Holds the assigned partitions as `shards`. Every other file is among `copies`, which follow their changelogs
    until they are deleted: erasures would not reach a file that lay idle.

    As a mapping it is read-only: writes go through a `Lease`.
    """

    mundane_level = "debug"
    __hash__: Any = object.__hash__  # Faust keeps its services in sets
    __eq__ = object.__eq__

    def __init__(self, folder: Path, topic: str) -> None:
        super().__init__()
        self.topic = topic
        self.folder = folder
        self.shards: dict[int, Shard] = {}
        self.copies: dict[int, Shard] = {}
        self.recovered = 0  # changelog records read while a partition waited
        self._unwanted_since: dict[int, float] = {}

    def on_disk(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.sqlite") if path.stem.isdecimal())

    def keep_copies(self, standbys: set[int], seconds: float) -> None:
        """Starts the standby copies that are missing, and deletes other copies after so many seconds."""
        now = time.monotonic()
        self._unwanted_since = {n: self._unwanted_since.get(n, now) for n in self.copies.keys() - standbys}
        expired = {number for number, since in self._unwanted_since.items() if now - since >= seconds}
        for number in expired | {number for number, shard in self.copies.items() if shard.damaged}:
            shard = self.copies.pop(number)
            shard.close()
            _remove(shard.path)
        self.copies |= self._open(standbys - self.copies.keys() - self.shards.keys())

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        owned = {tp.partition for tp in assigned if tp.topic == self.topic}
        for shard in (*self.shards.values(), *self.copies.values()):
            shard.close()
        self.shards, self.copies = self._open(owned), self._open(set(self.on_disk()) - owned)

    def _open(self, numbers: set[int]) -> dict[int, Shard]:
        if numbers:
            self.folder.mkdir(parents=True, exist_ok=True)
        return {number: Shard(TP(self.topic, number), self.folder / f"{number}.sqlite") for number in numbers}

    async def on_recovery_completed(self, active_tps: set[TP], standby_tps: set[TP]) -> None:
        """Each record batch was written as it came, so nothing is left to do."""

    def persisted_offset(self, tp: TP) -> int:
        return self.shards[tp.partition].offset

    def apply_changelog_batch(self, batch: Iterable[EventT], to_key: Any, to_value: Any) -> None:
        for event in batch:
            if shard := self.shards.get(event.message.partition):
                [records] = cast(Fetch, event.message.value)
                shard.recover(records)
                self.recovered += len(records)

    def __getitem__(self, key: bytes) -> bytes:
        for shard in self.shards.values():
            if (value := shard.get(key)) is not None:
                return value
        raise KeyError(key)

    def __iter__(self) -> Iterator[bytes]:
        for shard in self.shards.values():
            yield from shard

    def __bool__(self) -> bool:
        return True  # a service, whose truth Faust tests; counting the keys would read the disk

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _files(path: Path) -> list[Path]:
    return list(path.parent.glob(f"{path.name}*"))


def _remove(path: Path) -> None:
    for file in sorted(_files(path), reverse=True):  # the log first: it must never meet a new database
        file.unlink(missing_ok=True)
