"""A pretend music service for the tutorial, with simulated listeners. It knows nothing of Skipwise's records but the
recommendations, and sends Segment-style calls to a topic of its own.

    python pretend.py past           writes tracks.jsonl and history.jsonl, and puts the latest calls in the topic
    python pretend.py experiment     plays our picks to half of the listeners, and a shuffle to the others
"""

import json
import os
import random
import sys
import time
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from skipwise import Event, Pick, Recommendation
from skipwise.evaluation.listeners import Audience, World

BROKERS = os.environ.get("SKIPWISE_BROKERS", "127.0.0.1:9092")
RECOMMENDATIONS = os.environ.get("SKIPWISE_PREFIX", "skipwise.") + "recommendations"
TOPIC = "app.playback"
WORLD = World(seed=1, listeners=300, tracks=300)
PAST_PLAYS, LIVE_PLAYS = 15_000, 8000

Call = dict[str, Any]


def calls(play: Event, arm: str | None = None) -> Iterator[Call]:
    """What the service's player sends as a track starts, and as it ends."""
    start, played = round(play.at.timestamp() * 1000), play.played_ms or 0
    facts = {"trackId": WORLD.track_rows[play.track], "lengthMs": play.duration_ms, "listId": play.recommendation}
    for name, position in (("Track Started", 0), ("Track Ended", played)):
        yield {
            "messageId": f"{WORLD.listener_rows[play.listener]}-{start}-{position}",
            "event": name,
            "userId": WORLD.listener_rows[play.listener],
            "sentAt": start + position,
            "properties": facts | {"positionMs": position},
            "context": {"experiment": {"arm": arm}},
        }


def send(producer: KafkaProducer, some: list[Call]) -> None:
    for call in some:
        producer.send(TOPIC, json.dumps(call).encode(), str(call["userId"]).encode())
    producer.flush()


def write(name: str, records: list[dict[str, Any]]) -> None:
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def past(producer: KafkaProducer) -> None:
    tracks = [
        {"id": number, "name": each.title, "artists": [{"name": each.artist}], "lengthMs": each.duration_ms}
        for number, each in enumerate(WORLD.tracks)
    ]
    plays = Audience(WORLD, start=datetime.now(UTC) - timedelta(days=7)).history(PAST_PLAYS)
    history = [call for play in plays for call in calls(play)]
    write("tracks.jsonl", tracks)
    write("history.jsonl", history)
    send(producer, history[-200:])


def experiment(producer: KafkaProducer) -> None:
    """Its listeners live through a day in a minute, so it starts them in the past."""
    audience, shuffle = Audience(WORLD, seed=1, start=datetime.now(UTC) - timedelta(days=3)), random.Random(1)
    consumer = KafkaConsumer(bootstrap_servers=BROKERS, fetch_max_wait_ms=20, check_crcs=False)
    partitions = [TopicPartition(RECOMMENDATIONS, n) for n in consumer.partitions_for_topic(RECOMMENDATIONS) or ()]
    consumer.assign(partitions)
    for partition, end in consumer.end_offsets(partitions).items():
        consumer.seek(partition, end)
    played = 0
    while played < LIVE_PLAYS:
        sending, awaited = [], {}
        for play in (each.event for each in audience.step()):
            arm = "skipwise" if zlib.crc32(play.listener.encode()) % 2 else "control"
            sending += calls(play, arm)
            played += 1
            if arm == "skipwise":
                awaited[sending[-1]["messageId"]] = play.listener
            else:
                pick = Pick(shuffle.choice(WORLD.tracks).track, 1, "shuffle")
                audience.hear(Recommendation("shuffle", play.listener, play.id, "shuffle", 0, 1, [pick]))
        send(producer, sending)
        deadline = time.monotonic() + 120
        while awaited:
            if time.monotonic() > deadline:
                sys.exit("No recommendations come: are the worker and ingest running?")
            for record in (record for records in consumer.poll(100).values() for record in records):
                answer = msgspec.json.decode(record.value, type=Recommendation)
                if listener := awaited.pop(answer.after, None):
                    picks = [
                        Pick(WORLD.tracks[int(each.track)].track, each.score, each.reason) for each in answer.tracks
                    ]
                    audience.hear(msgspec.structs.replace(answer, listener=listener, tracks=picks))
    print(f"Played {played:,} tracks.")


if __name__ == "__main__":
    if sys.argv[1:] not in (["past"], ["experiment"]):
        sys.exit(__doc__)
    {"past": past, "experiment": experiment}[sys.argv[1]](KafkaProducer(bootstrap_servers=BROKERS))
