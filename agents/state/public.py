"""Copies the tracks and listeners topics as workers see them: each key's newest valid record, in any partition."""

from collections.abc import Callable, Collection, Iterator

from ...models.rows import key_of
from ...models.saving.records import RECORD_TRACKS, chunks
from ...schemas.errors import BadRecord
from ...schemas.internal import pack, unpack
from ...schemas.parsing import parse_listener, parse_track
from ...schemas.saved import Profiles, Tracks
from ...schemas.wire import Listener, Track
from ...streams.disk_table import DiskTable
from ...streams.routing import stamp, supersedes
from ...streams.topics import TRACKS, Topic
from .reader import Records

_Held = tuple[int, bytes | None]  # a stamp, and the record's value


class PublicCopy:
    def __init__(self, topic: Topic, table: DiskTable) -> None:
        self._parse: Callable[[bytes, bytes], Track | Listener] = parse_track if topic is TRACKS else parse_listener
        self._table = table

    def add(self, records: Records) -> None:
        writes: dict[bytes, bytes] = {}
        for record in records:
            if not record.key:
                continue
            try:
                if record.value is not None:
                    self._parse(record.key, record.value)
            except BadRecord:
                continue  # it is among the dead letters
            arriving, held = (
                stamp(record.timestamp, record.partition),
                writes.get(record.key) or self._table(record.key),
            )
            if not held or supersedes(arriving, unpack(held, _Held)[0]):
                writes[record.key] = pack((arriving, record.value))
        self._table.apply(writes)

    def tracks(self) -> Iterator[Tracks]:
        for chunk in chunks(self._values(), RECORD_TRACKS):
            tracks = [parse_track(key, value) for key, value in chunk if value]
            retired = [key.decode(errors="replace") for key, value in chunk if value is None]
            yield Tracks(tracks, retired)

    def profiles(self, erased: Collection[int]) -> Iterator[Profiles]:
        profiles = (parse_listener(key, value) for key, value in self._values() if value)
        return map(Profiles, chunks((each for each in profiles if key_of(each.listener) not in erased), RECORD_TRACKS))

    def _values(self) -> Iterator[tuple[bytes, bytes | None]]:
        return ((key, unpack(held, _Held)[1]) for key, held in self._table.in_order())
