"""`skipwise ingest` beside one worker, on the same events in the same run.

    uv run python benchmarks/ingest.py LOG [--limit N]

The log's events wait in a topic as Segment-style calls with no ids: in JSON with ISO times, and in Avro behind a real
registry. One `ingest` reads each topic. Then one worker, alone, answers the events that the last has made.
"""

import argparse
import json
import sys
import tempfile
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pipeline import SKIPWISE, alive, running
from pipeline_probe import Progress, watch

from skipwise.cli.terminal import columns
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.wire import Event
from skipwise.streams.broker import Broker
from skipwise.streams.logs import read_log
from skipwise.streams.topics import EVENTS, ensure_topics

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from services import avro_schema, manuals_mapping, new_topic, produce, registry, with_iso_time


def call(event: Event, numbers: dict[str, int]) -> dict[str, Any]:
    listener, track = (numbers.setdefault(name, len(numbers)) for name in (event.listener, event.track))
    played = event.played_ms or 0
    facts = {"trackId": track, "positionMs": played, "lengthMs": event.duration_ms, "skipped": event.type == "skip"}
    sent = round(event.at.timestamp() * 1000) + played
    return {"messageId": event.id, "event": "Track Ended", "userId": listener, "sentAt": sent, "properties": facts}


def measure_ingest(cluster: Cluster, folder: Path, records: list[tuple[str, Any]], top: str = "") -> Progress:
    ensure_topics(cluster)
    produce(cluster, topic := new_topic(cluster, "playback", 8), records)
    (mapping := folder / "mapping.toml").write_text(manuals_mapping(topic, top).replace('id = "messageId"\n', ""))
    with running([SKIPWISE, "ingest", str(mapping)], cluster, folder / "ingest.log") as ingest:
        return watch(cluster, ingest.pid, len(records), lambda: alive(ingest), EVENTS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", metavar="LOG")
    parser.add_argument("--limit", type=int, default=300_000, help="events (300,000)")
    parser.add_argument("--brokers", help="instead of an embedded broker")
    args = parser.parse_args()
    numbers: dict[str, int] = {}
    events = next(read_log(args.log).batches(args.limit))
    calls = list({(each["userId"], each["sentAt"]): each for each in (call(e, numbers) for e in events)}.values())
    results: dict[str, Progress] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = args.brokers or stack.enter_context(Broker(folder / "broker")).address
        first, second = (Cluster(brokers=brokers, prefix=f"bench-{uuid.uuid4().hex[:8]}.") for _ in range(2))
        as_json = [(str(each["userId"]), json.dumps(with_iso_time(each))) for each in calls]
        results["ingest, JSON"] = measure_ingest(first, folder, as_json)
        with registry(folder / "registry") as apicurio:
            serialize = AvroSerializer(SchemaRegistryClient({"url": apicurio.url}), avro_schema())
            context = SerializationContext("playback", MessageField.VALUE)
            as_avro = [(str(each["userId"]), serialize(each, context)) for each in calls]
            results["ingest, Avro"] = measure_ingest(second, folder, as_avro, f'registry = "{apicurio.url}"')
        command = [SKIPWISE, "worker", "--data-dir", str(folder / "worker")]
        with running(command, second, folder / "worker.log") as worker:
            results["worker"] = answered = watch(second, worker.pid, len(calls), lambda: alive(worker))
    rows = [
        (
            name,
            f"{each.rate():,.0f}",
            f"{each.rate() / answered.rate():.1f}",
            f"{each.cpu_per_event * 1e6:.0f}",
            max(each.memory) >> 20,
        )
        for name, each in results.items()
    ]
    print(columns([(f"{len(calls):,} events", "a second", "times the worker", "CPU µs each", "MB"), *rows]))


if __name__ == "__main__":
    main()
