"""Keeps a home's topics on one worker, however the topics have grown, and sends homes where their files are.

It speaks the protocol of Faust's own assignor, whose choices it replaces: that one keeps topics together only if they
have equally many partitions, and knows nothing of files on disk.
"""

import time
from collections.abc import Iterable
from typing import Any, cast

from faust.assignor import PartitionAssignor
from faust.assignor.client_assignment import ClientAssignment, ClientMetadata
from faust.types import TP
from yarl import URL

from ....schemas.cluster import Cluster
from ....streams.routing import METADATA_MS
from ....streams.topics import BATCH_TABLE, INTERNAL, PROFILES, SESSIONS_TABLE
from ..placement import Holding, place

# Standbys travel under names that are no topic's, so that Faust does not take them for its own kind and read them.
_HOMES, _BATCH = "#homes", "#batch"


class PlainAssignor(PartitionAssignor):
    """Faust's own choices, for an app with no tables."""

    def outdated(self, cluster: Any, topics: Iterable[str]) -> bool:
        return False

    @property
    def _url(self) -> URL:
        """Unused, but Faust checks it, and a static member may come back under another host name."""
        return URL("http://skipwise")


class Assignor(PlainAssignor):
    _outdated_since: float | None = None
    _complaints = 0

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        """Runs on the group's leader."""
        told = {member: self._get_client_metadata(metadata) for member, metadata in member_metadata.items()}
        standbys = cast(Any, self.app).hosting.standbys
        homes, batch = (
            place(count, {member: _holding(each.assignment, table, key) for member, each in told.items()}, standbys)
            for count, table, key in (
                (self._layout.partitions, SESSIONS_TABLE.name(self._layout), _HOMES),
                (1, BATCH_TABLE.name(self._layout), _BATCH),
            )
        )
        assignments = {
            member: ClientAssignment(
                actives=self._partitions(cluster, metadata.subscription, homes[member].owned, batch[member].owned),
                standbys={_HOMES: sorted(homes[member].copies), _BATCH: sorted(batch[member].copies)},
            )
            for member, metadata in member_metadata.items()
        }
        self._update_member_urls(told)
        return self._protocol_assignments(assignments, {}, {}, {})

    def standbys(self, changelog: str) -> set[int]:
        """The partitions of a table that this worker is to keep copies of."""
        key = _BATCH if changelog == BATCH_TABLE.name(self._layout) else _HOMES
        return set(self._assignment.standbys.get(key, ()))

    def outdated(self, cluster: Any, topics: Iterable[str]) -> bool:
        """Whether to ask for a rebalance, because the assignment lacks partitions that it should have.

        The leader watches for topics that grow, but only if it made the assignment. A static member that restarts is
        handed its old one, and then nobody may be watching.
        """
        held = self._assignment.actives
        homes, batch = (set(held.get(table.name(self._layout), ())) for table in (SESSIONS_TABLE, BATCH_TABLE))
        wanted, now = self._partitions(cluster, topics, homes, batch), time.monotonic()
        if all(set(numbers) <= set(held.get(topic, ())) for topic, numbers in wanted.items()):
            self._outdated_since = None
        elif self._outdated_since is None:
            self._outdated_since = now
        elif now - self._outdated_since > 1.5 * METADATA_MS / 1000:  # by when a leader would have noticed
            self._outdated_since = None
            self._complaints += 1
            return True
        return False

    def assigned_standbys(self) -> set[TP]:
        return set()

    @property
    def _metadata(self) -> ClientMetadata:
        """What a member tells the leader. Kafka rebalances for a member that rejoins only if this has changed."""
        files = {
            key: cast(Any, self.app.tables[table.suffix]).data.on_disk()
            for key, table in ((_HOMES, SESSIONS_TABLE), (_BATCH, BATCH_TABLE))
            if table.suffix in self.app.tables
        }
        told = ClientAssignment(actives=self._assignment.actives, standbys=files | {"#complaints": [self._complaints]})
        return ClientMetadata(assignment=told, url=str(self._url), changelog_distribution={})

    @property
    def _layout(self) -> Cluster:
        return cast(Any, self.app).cluster

    def _partitions(self, cluster: Any, topics: Iterable[str], homes: set[int], batch: set[int]) -> dict[str, Any]:
        """Partition p of an input goes with home p modulo the homes. What an internal topic has grown by is unused."""
        layout = self._layout
        internal = {topic.name(layout): topic for topic in INTERNAL if topic is not PROFILES}
        found = {}
        for name in topics:
            numbers = sorted(cluster.partitions_for_topic(name) or ())
            if name in internal:
                found[name] = [n for n in numbers if n in (batch if internal[name].partitions else homes)]
            else:
                found[name] = [n for n in numbers if n % layout.partitions in homes]
        return found


def _holding(told: ClientAssignment, table: str, key: str) -> Holding:
    return Holding(set(told.actives.get(table, ())), set(told.standbys.get(key, ())))
