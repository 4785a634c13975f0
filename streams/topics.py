"""The topics: their names, how each is kept, and which partition holds a key."""

from dataclasses import dataclass
from functools import lru_cache

from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import TopicAlreadyExistsError, for_code
from kafka.partitioner.default import murmur2

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from .connection import Admin, admin

DAY_MS = 86_400_000
MIB = 2**20
MAX_INTERNAL_BYTES = 16 * MIB


@dataclass(frozen=True)
class Topic:
    """One topic, under any prefix. `partitions=None` takes the cluster's setting, as all that go by listener must."""

    suffix: str
    partitions: int | None = None
    compacted: bool = False
    days: float | None = 7  # None keeps records for ever; a compacted topic always does
    max_bytes: int | None = None  # of each partition
    compression: str = "producer"
    extra: tuple[tuple[str, str], ...] = ()  # further topic configs, by Kafka's names

    def name(self, cluster: Cluster) -> str:
        return cluster.prefix + self.suffix

    def partition_count(self, cluster: Cluster) -> int:
        return self.partitions or cluster.partitions

    def configs(self) -> dict[str, str]:
        # Kafka deletes and compacts closed segments only, so the limits need segments smaller than its 1 GiB a week.
        configs = {"compression.type": self.compression, "segment.bytes": 64 * MIB, "segment.ms": DAY_MS}
        if self.compacted:
            configs |= {"cleanup.policy": "compact", "max.compaction.lag.ms": DAY_MS}
        else:
            configs["cleanup.policy"] = "delete"
            configs["retention.ms"] = -1 if self.days is None else int(self.days * DAY_MS)
            configs["retention.bytes"] = self.max_bytes or -1
        return {name: str(value) for name, value in configs.items()} | dict(self.extra)


# Of Kafka's codecs, only gzip can be read by a client with no further library, so the broker stores these in it.
EVENTS = Topic("events", compression="gzip")
RECOMMENDATIONS = Topic("recommendations", max_bytes=512 * MIB, compression="gzip")
SERVED = Topic("served", max_bytes=512 * MIB, compression="gzip")  # the lists that were asked for over HTTP
# A worker that never saw a track's tombstone would take the track back from the next whole model.
TRACKS = Topic("tracks", compacted=True, extra=(("delete.retention.ms", str(3650 * DAY_MS)),))
LISTENERS = Topic("listeners", compacted=True)
DEAD_LETTERS = Topic("dead-letters", days=30, max_bytes=128 * MIB, compression="gzip")
PUBLIC = (EVENTS, RECOMMENDATIONS, TRACKS, LISTENERS, DEAD_LETTERS, SERVED)

# A snapshot, or a listener's state, may pass Kafka's default limit on a record.
_LARGE = (("max.message.bytes", str(MAX_INTERNAL_BYTES)),)
# Recovery reads all that is not compacted yet, so tables have small segments.
_TABLE = (*_LARGE, ("segment.bytes", str(32 * MIB)), ("segment.ms", "3600000"), ("delete.retention.ms", str(DAY_MS)))

POSITIVES = Topic("positives", extra=_LARGE)
REWARDS = Topic("rewards", extra=_LARGE)
BATCH = Topic("batch", partitions=1, extra=_LARGE)
PROFILES = Topic("profiles")  # those that came in another partition of `listeners` than their listener's home
ERASURES = Topic("erasures", partitions=1, compacted=True)  # requests that are not carried out yet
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
    LAYOUT,
)


@lru_cache(maxsize=2**17)
def partition_of(key: bytes, partitions: int) -> int:
    """Where the Java client would put this key."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def partition_counts(client: Admin, names: list[str]) -> dict[str, int]:
    """The number of partitions of each of these topics that exists."""
    return {topic["name"]: len(topic["partitions"]) for topic in client.describe_topics(names) if topic["partitions"]}


def require_topic(cluster: Cluster, topic: Topic) -> None:
    with admin(cluster) as client:
        if not partition_counts(client, [topic.name(cluster)]):
            raise SkipwiseError(f"there is no topic {topic.name(cluster)}: start a worker, or check --prefix")


def ensure_topics(cluster: Cluster, topics: tuple[Topic, ...] = PUBLIC + INTERNAL) -> None:
    """Creates the topics that are missing. Refuses, before creating any, if one has too few partitions."""
    wanted = {topic.name(cluster): topic for topic in topics}
    with admin(cluster) as client:
        found = _checked_counts(client, cluster, wanted)
        _compact_automatic(client, {name: wanted[name] for name in found if wanted[name].compacted})
        missing = {
            name: {
                "num_partitions": topic.partition_count(cluster),
                "replication_factor": cluster.replication or -1,
                "configs": topic.configs(),
            }
            for name, topic in wanted.items()
            if name not in found
        }
        if not missing:
            return
        for result in client.create_topics(missing, raise_errors=False)["topics"]:
            if result["error_code"] not in (0, TopicAlreadyExistsError.errno):
                cause = result["error_message"] or for_code(result["error_code"]).__name__
                raise SkipwiseError(f"cannot create the topic {result['name']}: {cause}")
        client.wait_for_topics(list(missing), timeout_ms=60_000)
        _checked_counts(client, cluster, wanted)  # another process may have created them first


def _checked_counts(client: Admin, cluster: Cluster, wanted: dict[str, Topic]) -> dict[str, int]:
    found = partition_counts(client, list(wanted))
    for name, count in found.items():
        if count < (expected := wanted[name].partition_count(cluster)):
            raise SkipwiseError(
                f"{name} has {count} partitions, not {expected}: set --partitions to {count} for a new pipeline, or "
                "add partitions to the topic"
            )
    return found


def _compact_automatic(client: Admin, topics: dict[str, Topic]) -> None:
    """A client that comes first has the broker create a topic with its defaults, which would expire the catalogue.

    A topic with any config of its own was made on purpose, and is left as it is.
    """
    if not topics:
        return
    described = client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name) for name in topics])
    bare = [name for name in topics if not described["topic"].get(name)]
    if bare:
        client.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, topics[name].configs()) for name in bare])
