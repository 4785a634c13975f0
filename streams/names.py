"""Finds the artist and title of a track, which a recommendation does not carry."""

import asyncio
import time
from collections.abc import Iterable, Iterator

import msgspec
from kafka import KafkaConsumer
from kafka.structs import TopicPartition

from ..schemas.cluster import Cluster
from ..schemas.wire import Event, Track
from .model_store import ModelGone, ModelIndex
from .records import partitions, read_spans, whole_topic
from .topics import EVENTS, MODELS, TRACKS, Topic

REFRESH_SECONDS = 2


def label(entry: Track | Event) -> str:
    return " – ".join(filter(None, (entry.artist, entry.title or entry.track)))


class Names:
    """The tracks topic has the last word. Other tracks are named by the latest model, or by the events since it.

    Starting from the model keeps the cost to the size of the catalogue, however long the history.
    """

    def __init__(self, cluster: Cluster, client: KafkaConsumer) -> None:
        self._cluster = cluster
        self._client = client
        self._labels: dict[str, str] = {}
        self._positions: dict[TopicPartition, int] = {}
        self._refreshed = -float(REFRESH_SECONDS)
        if partitions(client, MODELS.name(cluster)):
            asyncio.run(self._read_models())

    def find(self, tracks: Iterable[str]) -> dict[str, str]:
        """A track with no name anywhere goes by its id."""
        wanted = set(tracks)
        if time.monotonic() - self._refreshed >= REFRESH_SECONDS or not wanted <= self._labels.keys():
            self._refreshed = time.monotonic()
            self._labels |= {track.track: label(track) for track in self._unread(TRACKS) if track.title or track.artist}
        if missing := wanted - self._labels.keys():
            for event in self._unread(EVENTS):
                self._note(event)
                if event.title:
                    missing.discard(event.track)
                if not missing:
                    break
        return {track: self._labels.setdefault(track, track) for track in wanted}

    def _note(self, track: Track) -> None:
        if self._labels.get(track.track, track.track) == track.track:
            self._labels[track.track] = label(track)

    def _unread(self, topic: Topic) -> Iterator[Track]:
        """An event, too, reads as a Track: it has the same fields for names."""
        spans = whole_topic(self._client, topic.name(self._cluster))
        spans = {key: (max(start, self._positions.get(key, 0)), end) for key, (start, end) in spans.items()}
        for record in read_spans(self._client, spans):
            self._positions[TopicPartition(record.topic, record.partition)] = record.offset + 1
            try:
                yield msgspec.json.decode(record.value or b"", type=Track)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue  # a tombstone, or what the workers dead-letter

    async def _read_models(self) -> None:
        async with ModelIndex(self._cluster) as index:
            for entry in index.chain():
                try:
                    model = await index.read(entry)
                except ModelGone:
                    return
                for track in model.tracks:
                    self._note(track)
                for partition, offset in model.counted.items():
                    self._positions[TopicPartition(EVENTS.name(self._cluster), partition)] = offset + 1
