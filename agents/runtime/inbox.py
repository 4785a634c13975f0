"""The batch agent's table: what it has received and no model holds yet.

Keeping that here, rather than leaving it uncommitted in the topic, lets lag end at 0 and outlasts retention.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ...models.training.pending import BEFORE_ALL
from ...schemas.internal import CountDeltas, Model, Snapshot, pack, unpack
from .tables import Shard, TableWrites

PAGE_BYTES = 2**20
_PAGE = b"page."
_THROUGH = b"through"

Record = CountDeltas | Snapshot
Marks = dict[tuple[str, int], int]  # by policy ("" for counts) and partition, an offset of the events topic


class Inbox:
    def __init__(self, shard: Shard | Mapping[bytes, bytes]) -> None:
        self._shard = shard
        stored = shard.get(_THROUGH)
        self.through: dict[int, int] = unpack(stored, dict[int, int]) if stored else {}  # see THROUGH
        self._held: Marks = {}
        self._pages: dict[bytes, Marks] = {}
        self._unsaved: list[tuple[int, int, Record]] = []

    def stored(self) -> Iterator[Record]:
        """In the order of their arrival."""
        for key in self._shard:
            if key.startswith(_PAGE):
                records: list[Record] = unpack(self._shard.get(key) or b"", list[Record])
                self._pages[key] = _marks(records)
                yield from records

    def add(self, offset: int, size: int, record: Record) -> None:
        if isinstance(record, Snapshot):
            self._unsaved.append((offset, size, record))
        elif len(record.rows):
            # Sessions are only training examples, and name their listeners, whom an erasure could not reach here.
            self._unsaved.append((offset, size, replace(record, sessions=record.sessions[:0].copy())))

    def release(self, model: Model) -> None:
        self._held = {("", partition): offset for partition, offset in model.counted.items()}
        for policy, numbers in model.merged.items():
            self._held |= {(policy, partition): number for partition, number in numbers.items()}

    def changes(self) -> TableWrites:
        changes: dict[bytes, bytes | None] = {key: None for key, marks in self._pages.items() if self._holds(marks)}
        for key in changes:
            del self._pages[key]
        pages: dict[bytes, list[Record]] = {}
        key, room = b"", 0
        for offset, size, record in self._unsaved:
            if not self._holds(_marks([record])):
                if size > room:
                    key, room = b"%s%020d" % (_PAGE, offset), PAGE_BYTES
                pages.setdefault(key, []).append(record)
                room -= size
        self._unsaved = []
        self._pages |= {key: _marks(records) for key, records in pages.items()}
        return changes | {key: pack(records) for key, records in pages.items()} | {_THROUGH: pack(self.through)}

    def _holds(self, marks: Marks) -> bool:
        return all(offset <= self._held.get(source, BEFORE_ALL) for source, offset in marks.items())


def _marks(records: list[Record]) -> Marks:
    marks: Marks = {}
    for record in records:
        if isinstance(record, Snapshot):
            source, offset = (record.policy, record.partition), record.number
        else:
            source, offset = ("", record.partition), int(record.rows["offset"].max())
        marks[source] = max(offset, marks.get(source, BEFORE_ALL))
    return marks
