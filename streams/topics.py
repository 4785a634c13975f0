"""The topics: their names, how each is kept, and which partition holds a key."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    KafkaConnectionError,
    NodeNotReadyError,
    NoError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from kafka.partitioner.default import murmur2

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .connection import Admin, admin, denied

DAY_MS = 86_400_000
MIB = 2**20
DESCRIBE_SECONDS = 15
# The limits of Confluent Cloud, the strictest of the managed services that take these configs at all.
MAX_INTERNAL_BYTES = 8 * MIB
MIN_SEGMENT_BYTES = 50 * MIB
MAX_TOMBSTONE_DAYS = 700

_TOMBSTONES = "delete.retention.ms"
_SEGMENT_AGES = ("segment.ms", "max.compaction.lag.ms")


@dataclass(frozen=True)
class Topic:
    """One topic, under any prefix. `partitions=None` takes the cluster's setting, as all that go by listener must."""

    suffix: str
    partitions: int | None = None
    compacted: bool = False
    days: float | None = 7  # None keeps records for ever; a compacted topic always does
    compression: str = "producer"
    extra: tuple[tuple[str, str], ...] = ()  # further topic configs, by Kafka's names

    def name(self, cluster: Cluster) -> str:
        return cluster.prefix + self.suffix

    def partition_count(self, cluster: Cluster) -> int:
        return self.partitions or cluster.partitions

    def configs(self, cluster: Cluster) -> dict[str, str]:
        # Kafka deletes and compacts closed segments only, so the limits need segments smaller than its 1 GiB a week.
        configs: dict[str, object] = {"segment.bytes": 64 * MIB, "segment.ms": DAY_MS}
        if self.compression != "producer":
            configs["compression.type"] = self.compression
        if self.compacted:
            configs |= {"cleanup.policy": "compact", "max.compaction.lag.ms": DAY_MS}
        else:
            configs["cleanup.policy"] = "delete"
            configs["retention.ms"] = -1 if self.days is None else int(self.days * DAY_MS)
            configs["retention.bytes"] = -1
        configs |= dict(self.extra) | self.overrides(cluster)
        return {name: str(value) for name, value in configs.items() if value != ""}

    def overrides(self, cluster: Cluster) -> dict[str, str]:
        return {name: value for suffix, name, value in cluster.topic_overrides if suffix in ("", self.suffix)}

    def roll_seconds(self, cluster: Cluster) -> float:
        """Kafka compacts only closed segments, and closes one only at a later write. A partition that holds what was
        erased must be written to so often."""
        configs = self.configs(cluster)
        ages = [int(age) / 1000 for name in _SEGMENT_AGES if (age := configs.get(name, "")).isdecimal()]
        return max(min([3600, *ages]), 2)

    def misconfigured(self, configs: Mapping[str, str]) -> str | None:
        """How these configs would lose records that workers need, and the remedy."""
        policy, setting = configs["cleanup.policy"].replace(" ", ""), f"--topic-config {self.suffix}:"
        expires = "delete" in policy and {configs.get("retention.ms"), configs.get("retention.bytes", "-1")} != {"-1"}
        if self.compacted and (expires or "compact" not in policy):
            return f"holds state, but has cleanup.policy={policy}: set {setting}cleanup.policy=compact"
        if not self.compacted and "compact" in policy and self not in (RECOMMENDATIONS, DEAD_LETTERS):
            return f"is compacted, which drops records unread: set {setting}cleanup.policy=delete"
        tombstones, needed = configs.get(_TOMBSTONES, ""), dict(self.extra).get(_TOMBSTONES, "0")
        if tombstones.isdecimal() and int(tombstones) < int(needed):
            return f"drops tombstones before workers see them: set {setting}{_TOMBSTONES}={needed}"
        return None


# A snapshot, a listener's state or a profile may pass Kafka's default limit on a record.
_LARGE = (("max.message.bytes", str(MAX_INTERNAL_BYTES)),)

# Of Kafka's codecs, only gzip can be read by a client with no further library, so the broker stores these in it.
EVENTS = Topic("events", compression="gzip")
RECOMMENDATIONS = Topic("recommendations", compression="gzip")
SERVED = Topic("served", compression="gzip")  # the lists that were asked for over HTTP
# A worker that never saw a track's tombstone would take the track back from the next whole model.
TRACKS = Topic("tracks", compacted=True, extra=((_TOMBSTONES, str(MAX_TOMBSTONE_DAYS * DAY_MS)),))
# Workers may be away for as long as events are kept, and must still learn that a profile was cleared.
LISTENERS = Topic("listeners", compacted=True, extra=(*_LARGE, (_TOMBSTONES, str(7 * DAY_MS))))
DEAD_LETTERS = Topic("dead-letters", compression="gzip")  # no longer than events, as they name listeners too
PUBLIC = (EVENTS, RECOMMENDATIONS, TRACKS, LISTENERS, DEAD_LETTERS, SERVED)

# Recovery reads all that is not compacted yet, so tables have small segments.
_TABLE = (
    *_LARGE,
    ("segment.bytes", str(MIN_SEGMENT_BYTES)),
    ("segment.ms", "3600000"),
    (_TOMBSTONES, str(DAY_MS)),
)

POSITIVES = Topic("positives", extra=_LARGE)
REWARDS = Topic("rewards", extra=_LARGE)
BATCH = Topic("batch", partitions=1, extra=_LARGE)
PROFILES = Topic("profiles", extra=_LARGE)  # those that came in another partition than their listener's home
ERASURES = Topic("erasures", partitions=1, compacted=True)  # see erasure.py
TOKENS = Topic("tokens", partitions=1, compacted=True)  # by its hash, what a listener's token opens
RECORDINGS = Topic("recordings", partitions=1, compacted=True)  # by MusicBrainz's id, the track that scrobblers mean
LAYOUT = Topic("layout", partitions=1, compacted=True)  # facts about the state as a whole: see layout.py
MODELS = Topic("models", partitions=1, compacted=True)
MODEL_CHUNKS = Topic("model-chunks", partitions=1, compacted=True)
SESSIONS_TABLE = Topic("sessions-table", compacted=True, extra=_TABLE)
ATTENTION_TABLE = Topic("attention-table", compacted=True, extra=_TABLE)
BATCH_TABLE = Topic("batch-table", partitions=1, compacted=True, extra=_TABLE)
CHANGELOGS = (SESSIONS_TABLE, ATTENTION_TABLE, BATCH_TABLE)  # the workers' group reads these, and never commits them

_BRIEF = (("segment.ms", "600000"),)
PEERS = Topic("peers", partitions=1, days=10 / (24 * 60), extra=_BRIEF)  # HTTP questions between workers, and replies
TOTALS = Topic("totals", partitions=1, compacted=True, extra=_BRIEF)  # by partition, what the dashboard counts

INTERNAL: tuple[Topic, ...] = (
    POSITIVES,
    REWARDS,
    BATCH,
    MODELS,
    MODEL_CHUNKS,
    *CHANGELOGS,
    PEERS,
    TOTALS,
    PROFILES,
    ERASURES,
    TOKENS,
    RECORDINGS,
    LAYOUT,
)


@lru_cache(maxsize=2**17)
def partition_of(key: bytes, partitions: int) -> int:
    """Where the Java client would put this key."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def describe_topics(client: Admin, names: list[str] | None) -> dict[str, dict[str, Any]]:
    """By name, those of these topics that exist, or all. One that has no leader yet is waited for."""
    deadline = time.monotonic() + DESCRIBE_SECONDS
    while True:
        try:
            described = client.describe_topics(names)
        except (KafkaConnectionError, NodeNotReadyError):  # for some seconds, a cluster still names a dead broker
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
            continue
        errors = {each["name"]: for_code(each["error_code"]) for each in described}
        if hidden := [name for name, error in errors.items() if error is TopicAuthorizationFailedError]:
            raise TopicAuthorizationFailedError(hidden)
        if not (failed := [name for name in errors if errors[name] not in (NoError, UnknownTopicOrPartitionError)]):
            return {each["name"]: each for each in described if each["partitions"]}
        if time.monotonic() > deadline or not errors[failed[0]].retriable:
            raise SkipwiseError(f"Kafka cannot describe the topic {failed[0]} ({errors[failed[0]].__name__}): check it")
        time.sleep(0.2)


def partition_counts(client: Admin, names: list[str]) -> dict[str, int]:
    """The number of partitions of each of these topics that exists."""
    return {name: len(topic["partitions"]) for name, topic in describe_topics(client, names).items()}


def require_topic(cluster: Cluster, topic: Topic) -> None:
    with admin(cluster) as client:
        if not partition_counts(client, [topic.name(cluster)]):
            raise SkipwiseError(f"there is no topic {topic.name(cluster)}: start a worker, or check --prefix")


def ensure_topics(cluster: Cluster, topics: tuple[Topic, ...] = PUBLIC + INTERNAL) -> None:
    """Creates the topics that are missing. Refuses, before creating any, if one has too few partitions."""
    _check_overrides(cluster, topics)
    wanted = {topic.name(cluster): topic for topic in topics}
    with admin(cluster) as client:
        found = _checked_counts(client, cluster, wanted)
        _configure_existing(client, cluster, {name: wanted[name] for name in found})
        missing = {
            name: {
                "num_partitions": topic.partition_count(cluster),
                "replication_factor": cluster.replication or -1,
                "configs": topic.configs(cluster),
            }
            for name, topic in wanted.items()
            if name not in found
        }
        if not missing:
            return
        for result in client.create_topics(missing, raise_errors=False)["topics"]:
            if result["error_code"] == TopicAuthorizationFailedError.errno:
                raise denied(cluster, f"Create on the topic {result['name']}")
            if result["error_code"] not in (0, TopicAlreadyExistsError.errno):
                cause = result["error_message"] or for_code(result["error_code"]).__name__
                advice = "see --replication and --topic-config"
                raise SkipwiseError(f"cannot create the topic {result['name']}: {cause.rstrip('.')}; {advice}")
        client.wait_for_topics(list(missing), timeout_ms=60_000)
        _checked_counts(client, cluster, wanted)  # another process may have created them first


def grow_topics(cluster: Cluster, topics: Iterable[Topic]) -> None:
    """Adds partitions to those that exist and have too few."""
    wanted = {topic.name(cluster): topic.partition_count(cluster) for topic in topics}
    with admin(cluster) as client:
        found = partition_counts(client, list(wanted))
        if short := {name: wanted[name] for name, count in found.items() if count < wanted[name]}:
            try:
                client.create_partitions(short)
            except TopicAuthorizationFailedError:
                raise denied(cluster, f"Alter on {', '.join(short)}, to add partitions") from None
            _await_counts(client, list(short), short)


def delete_topics(cluster: Cluster, topics: Iterable[Topic]) -> None:
    with admin(cluster) as client:
        if names := list(partition_counts(client, [topic.name(cluster) for topic in topics])):
            try:
                client.delete_topics(names)
            except TopicAuthorizationFailedError:
                raise denied(cluster, f"Delete on the topics that start with {cluster.prefix!r}") from None
            _await_counts(client, names, {})


def _await_counts(client: Admin, names: list[str], counts: dict[str, int]) -> None:
    deadline = time.monotonic() + 60
    while partition_counts(client, names) != counts:
        if time.monotonic() > deadline:
            raise SkipwiseError(f"Kafka has not changed {', '.join(names)} within a minute: try again")
        time.sleep(0.1)


def _checked_counts(client: Admin, cluster: Cluster, wanted: dict[str, Topic]) -> dict[str, int]:
    found = partition_counts(client, list(wanted))
    for name, count in found.items():
        if count < (expected := wanted[name].partition_count(cluster)):
            raise SkipwiseError(
                f"{name} has {count} partitions, not {expected}: set --partitions to {count} for a new pipeline, or "
                "add partitions to the topic"
            )
    return found


def _check_overrides(cluster: Cluster, topics: tuple[Topic, ...]) -> None:
    suffixes = sorted({topic.suffix for topic in (*PUBLIC, *INTERNAL, *topics)})
    for suffix, _, _ in cluster.topic_overrides:
        if suffix and suffix not in suffixes:
            raise SkipwiseError(f"--topic-config names no topic {suffix!r}: choose from {', '.join(suffixes)}")
    for topic in topics:
        # What is left out is the cluster's own, and no cluster compacts by default.
        if mistake := topic.misconfigured(
            {"cleanup.policy": "delete", _TOMBSTONES: str(DAY_MS)} | topic.configs(cluster)
        ):
            raise SkipwiseError(f"with this --topic-config, {topic.name(cluster)} {mistake}")


def _configure_existing(client: Admin, cluster: Cluster, topics: dict[str, Topic]) -> None:
    """Applies the overrides, and refuses a topic that would lose records. What its maker has chosen stays."""
    changes = {}
    for name, described in _describe_configs(client, cluster, list(topics)).items():
        topic, present = topics[name], {key: entry["value"] for key, entry in described.items()}
        # A client that comes first has the broker create a topic with its defaults, which would expire the catalogue.
        # One with any config of its own was made on purpose.
        chosen = {key for key, entry in described.items() if entry["config_source"] == "DYNAMIC_TOPIC_CONFIG"}
        wanted = topic.configs(cluster) if topic.compacted and not chosen else topic.overrides(cluster)
        needed = dict(topic.extra).get(_TOMBSTONES)
        if needed and _TOMBSTONES not in chosen and int(present.get(_TOMBSTONES) or needed) < int(needed):
            wanted = {_TOMBSTONES: needed} | wanted
        if mistake := topic.misconfigured(present | {key: value for key, value in wanted.items() if value}):
            raise SkipwiseError(f"{name} {mistake}")
        if changed := {key: value for key, value in wanted.items() if value and value != present.get(key)}:
            changes[name] = changed
    if changes:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name, changed) for name, changed in changes.items()]
        for name, result in client.alter_configs(resources, raise_on_unknown=False)["topic"].items():
            if TopicAuthorizationFailedError.__name__ in result:
                raise denied(cluster, f"AlterConfigs on {name}, to set {', '.join(changes[name])}")
            if result != "OK":
                raise SkipwiseError(f"cannot configure the topic {name}: {result}; see --topic-config")


def _describe_configs(client: Admin, cluster: Cluster, names: list[str]) -> dict[str, dict[str, Any]]:
    """kafka-python drops this request's errors and gives no configs: for a denial, and for a topic so new that
    some broker has not heard of it."""
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    for _ in range(10):
        described = client.describe_configs(resources, config_filter="all")["topic"] if names else {}
        if not (names := [name for name in described if not described[name]]):
            return described
        time.sleep(0.2)
    raise denied(cluster, f"DescribeConfigs on {names[0]}, to check how it is kept")
