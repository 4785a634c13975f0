"""Starts the demo's broker and workers, and takes them and their files away again."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.settings import Settings
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.broker import Broker
from ..streams.child import Child, scratch_dir
from ..streams.saved import StateFile
from ..streams.topics import ensure_topics
from .children import start_compiler, start_worker
from .demo_view import View
from .options import as_environment

READY = "serving partitions"
START_SECONDS = 600  # a worker compiles for itself if the cache cannot be written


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
    cluster: Cluster,
    port: int | None,
    settings: Settings,
    web: Web,
    workers: int,
    view: View,
    state: Path | None = None,
) -> Iterator[Services]:
    """With a port, on an embedded broker of its own; without, on the cluster."""
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_dir("skipwise-demo-"))
        running, compiler = Services(cluster, [], None), start_compiler(_variables(settings))
        stack.callback(compiler.stop, 0)
        if port is not None:
            view.say("Starting Kafka")
            running.broker = Broker(folder / "broker", port)
            stack.callback(running.broker.kill)  # its data goes with it
            running.broker.start()
            running.cluster = Cluster(running.broker.address, cluster.prefix, cluster.partitions)
        if state:
            with view.waiting("Restoring the saved state"):
                _restore(running.cluster, state)
        ensure_topics(running.cluster)
        compiler.wait()
        with view.waiting("Starting the agents"):
            for number in range(workers):
                home = folder / f"worker-{number}"
                own = running.cluster, Hosting(str(home)), web if number == 0 else replace(web, web_port=0)
                running.workers.append(start_worker(_variables(settings, *own), home.with_suffix(".log")))
                stack.callback(running.workers[-1].stop, 0 if running.broker else 10)
            _await_workers(running)
        yield running


def _restore(cluster: Cluster, path: Path) -> None:
    from ..agents.state.restore import restore

    with StateFile(path) as state:
        asyncio.run(restore(cluster, state))


def _await_workers(running: Services) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not all(READY in worker.output() for worker in running.workers):
        running.check()
        if time.monotonic() > deadline:
            raise SkipwiseError(f"the workers were not ready after {START_SECONDS} s")
        time.sleep(0.1)


def _variables(settings: Settings, *groups: Struct) -> dict[str, str]:
    return as_environment(settings.learning, settings.rules, settings.batches, *groups)
