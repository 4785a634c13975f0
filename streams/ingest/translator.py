"""Says what each record of a service's topic becomes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from msgspec import UNSET

from ...schemas.errors import BadRecord, SkipwiseError
from ...schemas.ingest import Ingesting
from ...schemas.reading import Reading
from ...schemas.wire import MAX_NAME, DeadLetter, Event, Track
from ..dead_letters import dead_letter
from ..logs.clock import Clock
from ..logs.documents import cells_of
from ..logs.log import events_of
from ..logs.mapping import MappedEvents, MappedTracks, Mapping
from ..logs.nested import sample_of
from .decoding import Decoder
from .registry import Registry

Record = Any  # of either Kafka client: it has a topic, partition, offset, timestamp, key and value


class _Retired(str):
    """The id in a tombstone's key."""


@dataclass
class Translation:
    """Each record is in just one of these, unless a later one for the same track has replaced it."""

    events: list[Event] = field(default_factory=list)
    tracks: dict[str, Track | None] = field(default_factory=dict)  # None retires it
    letters: list[DeadLetter] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # by cause


class Translator:
    def __init__(self, mapping: Mapping, settings: Ingesting) -> None:
        if not mapping.topic:
            raise SkipwiseError('the mapping names no topic: add topic = "NAME" at its top')
        if mapping.records == "events" and not mapping.paths_of("listener"):
            raise SkipwiseError("the mapping has no path for listener in [columns]")
        self.mapping = mapping
        self._decoder = Decoder(Registry(mapping.registry, settings) if mapping.registry else None)
        self._reading = mapping.reading(Reading())
        self._kind = MappedEvents(mapping) if mapping.records == "events" else MappedTracks(mapping)

    def translate(self, records: Sequence[Record]) -> Translation:
        return self.mapped(records, self.decoded(records))

    def decoded(self, records: Sequence[Record]) -> list[dict | str]:
        """Each record's fields, or why it has none. It may wait for the registry, and raise RegistryAway."""
        decoded = self._decoder.decode([record.value for record in records])
        for place, record in enumerate(records if self.mapping.records == "tracks" else ()):
            if record.value is None:
                try:
                    decoded[place] = _Retired(self._decoder.key(record.key))
                except BadRecord as error:
                    decoded[place] = str(error)
        return decoded

    def mapped(self, records: Sequence[Record], decoded: list[dict | str]) -> Translation:
        """No one record stops the topic: one on which the mapping fails is sought by halves, and refused."""
        made = Translation()
        try:
            for cells in cells_of(decoded, self._kind):
                if isinstance(self._kind, MappedEvents):
                    self._add_events(self._kind, cells, records, made)
                else:
                    self._add_tracks(self._kind, cells, records, decoded, made)
        except (
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
            ValueError,
            ArithmeticError,
            RecursionError,
        ) as error:
            if len(records) == 1:
                return Translation(letters=[dead_letter(records[0], f"it made the mapping fail: {error!r:.200}")])
            half = len(records) // 2
            first, rest = (self.mapped(records[part], decoded[part]) for part in (slice(half), slice(half, None)))
            return Translation(
                first.events + rest.events,
                first.tracks | rest.tracks,
                first.letters + rest.letters,
                first.left_out + rest.left_out,
            )
        return made

    def absences(self, records: Sequence[Record]) -> list[str]:
        """In words, the mapping's paths that none of these records has."""
        objects = [each for each in self.decoded(records) if isinstance(each, dict)]
        return self._kind.absences(sample_of(objects, self._kind.paths)) if objects else []

    def _add_events(
        self, kind: MappedEvents, cells: pl.DataFrame, records: Sequence[Record], made: Translation
    ) -> None:
        rows = kind.check(cells, Clock(self._reading, kind.format, None, False, kind.zoned))
        if rows["fault"].count() or rows["left_out"].count():
            made.left_out.update(rows["left_out"].drop_nulls())
            refused = rows.select("line", "fault", "listener").filter(pl.col("fault").is_not_null())
            for line, fault, listener in refused.iter_rows():
                made.letters.append(letter := dead_letter(records[line], fault))
                letter.listener = listener if listener and len(listener) <= MAX_NAME else UNSET
            rows = rows.filter(pl.col("fault").is_null() & pl.col("left_out").is_null())
        made.events += events_of(rows)

    def _add_tracks(
        self, kind: MappedTracks, cells: pl.DataFrame, records: Sequence[Record], decoded: list, made: Translation
    ) -> None:
        rows, tracks = kind.check(cells, self._reading)
        for line, fault, left_out in rows.select("line", "fault", "left_out").iter_rows():
            if isinstance(decoded[line], _Retired):
                made.tracks[str(decoded[line])] = None
            elif left_out:
                made.left_out[left_out] += 1
            elif fault:
                made.letters.append(dead_letter(records[line], fault))
            else:
                made.tracks[tracks[line].track] = tracks[line]
