"""Reads the records that workers refused, and sends them again."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import msgspec

from ..models.listeners.erasures import Erasures
from ..models.rows import key_of
from ..schemas.cluster import Cluster
from ..schemas.errors import BadRecord
from ..schemas.parsing import MAX_RECORD_BYTES, parse_event, parse_listener, parse_track
from ..schemas.wire import DeadLetter
from .connection import consumer, producer
from .erasure import ErasureLog
from .public import newest_values
from .records import read_spans, whole_topic
from .topics import DEAD_LETTERS, EVENTS, LISTENERS, TRACKS

RESENT = "resent"
_NOT_OURS = "it is not from an input topic; for a mapped topic, see `ingest --dead-letters`"


def sending_time(timestamp: int) -> datetime:
    """Of a record with this Kafka timestamp, which its producer may have left out or set to anything."""
    now = time.time()
    return datetime.fromtimestamp(timestamp / 1000 if 0 < timestamp < 1000 * now else now, UTC)


def dead_letter(record: Any, cause: str) -> DeadLetter:
    """For a record of either Kafka client."""
    key, value = (part and part[: MAX_RECORD_BYTES + 1] for part in (record.key, record.value))
    truncated, sent = (key, value) != (record.key, record.value), sending_time(record.timestamp)
    return DeadLetter(record.topic, record.partition, record.offset, cause, key, value, truncated, sent)


def read_dead_letters(cluster: Cluster, newest: int | None = None) -> list[DeadLetter]:
    """Oldest first, less those of listeners who have been erased since. A worker may write a letter twice after a
    crash; it is listed once."""
    erasures = ErasureLog.read_all(cluster).facts
    letters: dict[tuple[str, int, int], tuple[int, DeadLetter]] = {}
    with consumer(cluster, fetch_max_wait_ms=50, check_crcs=False) as client:
        spans = whole_topic(client, DEAD_LETTERS.name(cluster))
        if newest is not None:
            spans = {key: (max(start, end - 2 * newest), end) for key, (start, end) in spans.items()}
        for record in read_spans(client, spans):
            try:
                letter = msgspec.json.decode(record.value or b"", type=DeadLetter)
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                cause = "another program wrote this to the dead letters"
                letter = DeadLetter(record.topic, record.partition, record.offset, cause, record.key, record.value)
            letter.at = letter.at or sending_time(record.timestamp)
            if not (erasures and letter.topic != TRACKS.name(cluster) and _is_erased(letter, erasures)):
                letters.setdefault((letter.topic, letter.partition, letter.offset), (record.timestamp, letter))
    ordered = [letter for _, letter in sorted(letters.values(), key=lambda pair: pair[0])]
    return ordered if newest is None else ordered[max(0, len(ordered) - newest) :]


def resend(cluster: Cluster, letters: Iterable[DeadLetter], force: bool = False) -> Counter[str]:
    """Sends each record back to its topic under its right key, if a worker would now accept it or `force` is set.

    Counts RESENT, and the others by why they were kept.
    """
    outcomes: Counter[str] = Counter()
    topics = [topic.name(cluster) for topic in (EVENTS, TRACKS, LISTENERS)]
    sendable: list[tuple[DeadLetter, bytes | None]] = []
    for letter in letters:
        if letter.truncated or letter.topic not in topics:
            outcomes["only its start was kept" if letter.truncated else _NOT_OURS] += 1
            continue
        try:
            sendable.append((letter, _accepted_key(cluster, letter)))
        except BadRecord as error:
            if force and not (letter.key is None and letter.value is None):
                sendable.append((letter, letter.key))
            else:
                outcomes[str(error)] += 1
    current = _current(cluster, sendable)
    outcomes["its topic has a newer record for that id"] += len(sendable) - len(current)
    with producer(cluster, linger_ms=20) as client:
        for delivery in [client.send(letter.topic, letter.value, key) for letter, key in current]:
            delivery.get()
            outcomes[RESENT] += 1
    return +outcomes


def _current(cluster: Cluster, letters: list[tuple[DeadLetter, bytes | None]]) -> list[tuple[DeadLetter, bytes | None]]:
    """Less the tracks and profiles that would replace newer ones, and so lift a filter or undo a retirement."""
    newest = {}
    for topic in (TRACKS, LISTENERS):
        keys = {key for letter, key in letters if key and letter.topic == topic.name(cluster)}
        for key, record in asyncio.run(newest_values(cluster, topic, keys)).items():
            newest[topic.name(cluster), key] = sending_time(record.source.timestamp)
    return [
        (letter, key)
        for letter, key in letters
        if not (letter.at and (held := newest.get((letter.topic, key))) and held >= letter.at)
    ]


def _is_erased(letter: DeadLetter, erasures: Erasures) -> bool:
    names = filter(None, [letter.key, _named(letter, "listener"), (letter.listener or "").encode()])
    erased = max((erasures.time_of(key_of(name.decode(errors="replace"))) for name in names), default=0)
    return letter.at is not None and letter.at <= datetime.fromtimestamp(erased / 1000, UTC)


def _named(letter: DeadLetter, field: str) -> bytes | None:
    """The id that the refused value gives, if it can be read so far."""
    try:
        return msgspec.json.decode(letter.value or b"")[field].encode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _accepted_key(cluster: Cluster, letter: DeadLetter) -> bytes | None:
    """The key that the value calls for. Raises BadRecord if the record is refused even so."""
    is_track = letter.topic == TRACKS.name(cluster)
    key = _named(letter, "track" if is_track else "listener") or letter.key
    if letter.topic == EVENTS.name(cluster):
        parse_event(key, letter.value, time.time())
    else:
        (parse_track if is_track else parse_listener)(key, letter.value)
    return key
