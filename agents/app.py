"""The Faust app: four agents and their tables. docs/pipeline.md has the diagram."""

from pathlib import Path

from ..schemas.cluster import Cluster
from ..schemas.settings import Settings
from ..schemas.worker import Hosting
from ..streams.topics import CHANGELOGS, TRACKS, Topic
from . import attention, batch, relevance, sessions
from .runtime.adapter import App
from .runtime.services import Services
from .runtime.tables import ShardStore
from .runtime.worker import Worker


def build_worker(cluster: Cluster, settings: Settings, hosting: Hosting, folders: dict[Topic, Path]) -> Worker:
    app = App(cluster, hosting)
    stores = [ShardStore(folders[changelog], changelog.name(cluster)) for changelog in CHANGELOGS]
    for changelog, store in zip(CHANGELOGS, stores, strict=True):
        app.Table(
            changelog.suffix,
            changelog_topic=app.raw_topic(changelog, allow_empty=True),
            recovery_buffer_size=2,  # in record batches; 1 would tell Faust to go on reading after recovery
            options={"store": store},
        )
    worker = app.owner = Worker(Services(cluster, settings, app, stores, folders[TRACKS]))
    app.on_partitions_revoked.connect(worker.hand_over)
    for agent in (sessions, relevance, attention, batch):
        agent.declare(app, worker)
    return worker
