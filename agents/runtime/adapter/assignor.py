"""Keeps a home's topics on one worker, however the topics have grown."""

from types import SimpleNamespace
from typing import Any, cast

from faust.assignor import PartitionAssignor

from ....schemas.cluster import Cluster
from ....streams.topics import EVENTS, INTERNAL, LISTENERS, PROFILES, SESSIONS_TABLE, TRACKS

_INPUTS = (EVENTS, LISTENERS, PROFILES, TRACKS)


class Assignor(PartitionAssignor):
    """Faust keeps topics together only if they have equally many partitions. So it is shown the internal topics as
    they were made, and no input topic. Partition p of an input then goes to the owner of home p modulo the homes."""

    def assign(self, cluster: Any, member_metadata: Any) -> Any:
        layout: Cluster = cast(Any, self.app).cluster
        self._homes, self._table = layout.partitions, SESSIONS_TABLE.name(layout)
        self._subscribed = {member: metadata.subscription for member, metadata in member_metadata.items()}
        self._inputs = {topic.name(layout): cluster.partitions_for_topic(topic.name(layout)) for topic in _INPUTS}
        if not self.app.tables:
            self._inputs = {}
        made = {topic.name(layout): topic.partition_count(layout) for topic in INTERNAL}

        def shown(topic: str) -> set[int]:
            found = () if topic in self._inputs else cluster.partitions_for_topic(topic) or ()
            return {number for number in found if topic not in made or number < made[topic]}

        return super().assign(cast(Any, SimpleNamespace(partitions_for_topic=shown)), member_metadata)

    def _global_table_standby_assignments(self, assignments: Any, partitions_by_topic: Any) -> Any:
        """Faust's last step before it sends the assignments."""
        for member, assignment in assignments.items():
            homes = assignment.actives.get(self._table, ())
            for topic in self._inputs.keys() & self._subscribed[member]:
                assignment.actives[topic] = [n for n in sorted(self._inputs[topic] or ()) if n % self._homes in homes]
        return super()._global_table_standby_assignments(assignments, partitions_by_topic)
