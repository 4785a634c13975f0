"""Reads the records that workers refused, and sends them again."""

import time
from collections import Counter
from collections.abc import Iterable

import msgspec

from ..schemas.cluster import Cluster
from ..schemas.errors import BadRecord
from ..schemas.parsing import parse_event, parse_listener, parse_track
from ..schemas.wire import DeadLetter
from .connection import consumer, producer
from .records import read_spans, whole_topic
from .topics import DEAD_LETTERS, EVENTS, LISTENERS, TRACKS

RESENT = "resent"


def read_dead_letters(cluster: Cluster, newest: int | None = None) -> list[DeadLetter]:
    """Oldest first. A worker may write a letter twice after a crash; it is listed once."""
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
            letters.setdefault((letter.topic, letter.partition, letter.offset), (record.timestamp, letter))
    ordered = [letter for _, letter in sorted(letters.values(), key=lambda pair: pair[0])]
    return ordered if newest is None else ordered[max(0, len(ordered) - newest) :]


def resend(cluster: Cluster, letters: Iterable[DeadLetter], force: bool = False) -> Counter[str]:
    """Sends each record back to its topic under its right key, if a worker would now accept it or `force` is set.

    Counts RESENT, and the others by why they were kept.
    """
    outcomes: Counter[str] = Counter()
    topics = [topic.name(cluster) for topic in (EVENTS, TRACKS, LISTENERS)]
    with producer(cluster, linger_ms=20) as client:
        deliveries = []
        for letter in letters:
            if letter.truncated or letter.topic not in topics:
                outcomes["only its start was kept" if letter.truncated else "it is not from an input topic"] += 1
                continue
            try:
                key = _accepted_key(cluster, letter)
            except BadRecord as error:
                if not force or (letter.key is None and letter.value is None):
                    outcomes[str(error)] += 1
                    continue
                key = letter.key
            deliveries.append(client.send(letter.topic, letter.value, key))
        for delivery in deliveries:
            delivery.get()
            outcomes[RESENT] += 1
    return outcomes


def _accepted_key(cluster: Cluster, letter: DeadLetter) -> bytes | None:
    """The key that the value calls for. Raises BadRecord if the record is refused even so."""
    is_track = letter.topic == TRACKS.name(cluster)
    try:
        key = msgspec.json.decode(letter.value or b"")["track" if is_track else "listener"].encode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        key = letter.key
    if letter.topic == EVENTS.name(cluster):
        parse_event(key, letter.value, time.time())
    else:
        (parse_track if is_track else parse_listener)(key, letter.value)
    return key
