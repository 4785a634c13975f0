"""Three embedded brokers as one cluster, with every record on all of them. They stand in for one `Broker`."""

import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from commands import until

from skipwise.schemas.cluster import Cluster
from skipwise.streams.broker import HOST, Broker, free_port
from skipwise.streams.connection import admin
from skipwise.streams.topics import describe_topics

REPLICAS = 3
REPLICATED = {
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
}


class Brokers:
    def __init__(self, folder):
        ports, cluster_id = {node: (free_port(), free_port()) for node in range(1, REPLICAS + 1)}, uuid.uuid4()
        voters = ",".join(f"{node}@{HOST}:{controller}" for node, (_, controller) in ports.items())
        self._nodes = {}
        for node, (port, controller) in ports.items():
            listeners = f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}"
            own = {"node.id": str(node), "listeners": listeners, "controller.quorum.voters": voters}
            self._nodes[node] = Broker(folder / str(node), port, properties=REPLICATED | own, cluster_id=cluster_id)
        self.address = ",".join(broker.address for broker in self._nodes.values())
        self._down = None

    def __enter__(self):
        with ThreadPoolExecutor(REPLICAS) as pool:  # none is ready without a quorum
            list(pool.map(Broker.start, self._nodes.values()))
        return self

    def __exit__(self, *_):
        for broker in self._nodes.values():
            broker.kill()

    def kill(self, grace_seconds=0):
        """Takes down the broker that leads most partitions, and returns once the others have led them for a while."""
        [(self._down, _)] = Counter(partition["leader_id"] for partition in self._partitions()).most_common(1)
        self._nodes[self._down].stop(grace_seconds)
        until(lambda: all(partition["leader_id"] not in (-1, self._down) for partition in self._partitions()), 200)
        time.sleep(5)

    def start(self):
        self._nodes[self._down].start()
        until(lambda: all(len(partition["isr_nodes"]) == REPLICAS for partition in self._partitions()), 200)

    def restart(self):
        self.kill(grace_seconds=60)
        self.start()

    def _partitions(self):
        running = ",".join(broker.address for broker in self._nodes.values() if broker.running)
        with admin(Cluster(running)) as client:
            return [partition for topic in describe_topics(client, None).values() for partition in topic["partitions"]]
