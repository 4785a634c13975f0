"""The Faust app: four agents and their tables."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from faust import StreamT

from ..schemas.cluster import Cluster
from ..schemas.settings import Settings
from ..schemas.worker import Hosting
from ..streams.topics import BATCH, CHANGELOGS, EVENTS, LISTENERS, POSITIVES, REWARDS, TRACKS, Topic
from .runtime.adapter import App, Run
from .runtime.assignment import Assignment
from .runtime.tables import Table
from .runtime.worker import Worker


def build_worker(cluster: Cluster, settings: Settings, hosting: Hosting, folders: dict[Topic, Path]) -> Worker:
    app = App(cluster, cluster.group, hosting.session_timeout, datadir=hosting.data_dir, tabledir=".", Table=Table)
    tables: list[Any] = [
        app.Table(
            changelog.suffix,
            changelog_topic=app.raw_topic(changelog.name(cluster), allow_empty=True),
            recovery_buffer_size=2,  # in runs; 1 would tell Faust to go on reading after recovery
            options={"folder": folders[changelog]},
        )
        for changelog in CHANGELOGS
    ]
    worker = app.owner = Worker(cluster, settings, app, tables)
    app.on_partitions_revoked.connect(worker.hand_over)

    def agent(*topics: Topic) -> Callable[[Callable[[Assignment, Run], None]], None]:
        def declare(take: Callable[[Assignment, Run], None]) -> None:
            @app.agent(app.raw_topic(*(topic.name(cluster) for topic in topics)), name=take.__name__)
            async def _(stream: StreamT[Any]) -> None:
                async for run in app.runs(stream):
                    if worker.assignment and worker.ready():
                        try:
                            take(worker.assignment, run)
                        except Exception as error:
                            worker.fail(error)  # Faust would restart the agent, and go on without this run

        return declare

    @agent(EVENTS, LISTENERS, TRACKS)
    def sessions(held: Assignment, run: Run) -> None:
        """Hands its actions to relevance in process: a topic between an event and its answer would add delay."""
        partition = held.partitions[run[0].partition]
        if run[0].topic == EVENTS.name(cluster):
            partition.take_events(run)
        elif run[0].topic == LISTENERS.name(cluster):
            partition.take_listeners(run)
        else:
            partition.check_tracks(run)

    @agent(POSITIVES)
    def attention(held: Assignment, run: Run) -> None:
        held.partitions[run[0].partition].take_positives(run)

    @agent(REWARDS)
    def relevance(held: Assignment, run: Run) -> None:
        held.partitions[run[0].partition].take_rewards(run)

    @agent(BATCH)
    def batch(held: Assignment, run: Run) -> None:
        assert held.batch
        held.batch.take(run)

    return worker
