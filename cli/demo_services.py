"""Starts the demo's broker and workers, and takes them and their files away again."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.settings import Settings
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.broker import Broker
from ..streams.child import Child, scratch_dir
from ..streams.topics import ensure_topics
from .options import as_environment

READY = "serving partitions"
START_SECONDS = 600  # the first start compiles the core


@dataclass
class Services:
    cluster: Cluster
    workers: list[Child]
    broker: Broker | None

    def check(self) -> None:
        """Raises if any has stopped."""
        if self.broker and not self.broker.running:
            raise SkipwiseError("Kafka stopped by itself")
        for worker in self.workers:
            if not worker.running:
                last = (worker.output().strip().splitlines() or ["it said nothing"])[-1].removeprefix("skipwise: ")
                raise SkipwiseError(f"a worker stopped with code {worker.wait()}: {last}")


@contextmanager
def services(
    cluster: Cluster, port: int | None, settings: Settings, web: Web, workers: int, say: Callable[[str], None]
) -> Iterator[Services]:
    """With a port, on an embedded broker of its own; without, on the cluster."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_dir("skipwise-demo-"))
        running = Services(cluster, [], None)
        if port is not None:
            say("Starting Kafka")
            running.broker = Broker(folder / "broker", port)
            stack.callback(running.broker.kill)  # its data goes with it
            running.broker.start()
            running.cluster = Cluster(running.broker.address, cluster.prefix, cluster.partitions)
        ensure_topics(running.cluster)
        say("Starting the agents; the first start compiles them, which takes a minute or so")
        for number in range(workers):
            its_web = web if number == 0 else replace(web, web_port=0)
            running.workers.append(_worker(running.cluster, settings, its_web, folder / f"worker-{number}"))
            stack.callback(running.workers[-1].stop, 0 if running.broker else 10)
        deadline = time.monotonic() + START_SECONDS
        while not all(READY in worker.output() for worker in running.workers):
            running.check()
            if time.monotonic() > deadline:
                raise SkipwiseError(f"the workers were not ready after {START_SECONDS} s")
            time.sleep(0.1)
        yield running


def _worker(cluster: Cluster, settings: Settings, web: Web, folder: Path) -> Child:
    groups = cluster, settings.learning, settings.rules, settings.batches, web, Hosting(data_dir=str(folder))
    env = os.environ | as_environment(*groups) | {"SKIPWISE_CONFIG": ""}
    main = f"import sys; from {__package__}.main import main; sys.exit(main(['worker']))"
    return Child([sys.executable, "-P", "-c", main], folder.with_suffix(".log"), env)
