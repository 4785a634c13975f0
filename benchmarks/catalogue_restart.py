"""The part of catalogue.py that restarts a real worker on a large catalogue.

The worker finds a copy of the catalogue in its directory, a whole model with the played tracks' statistics, and nearly
as many newer records in the tracks topic as a copy can lack. The records that the copy holds are not sent: a
restart does not read them.
"""

import asyncio
import tempfile
import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import psutil
from pipeline import serving_worker

from skipwise.agents.runtime.catalogue_copy import CatalogueCopy, Progress
from skipwise.agents.runtime.data_dir import table_folders
from skipwise.models.catalogue.tracks import Catalogue
from skipwise.models.pausing import at_once
from skipwise.models.steps.batch import Batch
from skipwise.models.training.batch_run import train
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.internal import Model
from skipwise.schemas.settings import Settings
from skipwise.schemas.wire import Track
from skipwise.streams.broker import Broker
from skipwise.streams.layout import prepare_topics
from skipwise.streams.model_store import write_model
from skipwise.streams.outbox import Outbox, new_producer
from skipwise.streams.topics import SESSIONS_TABLE, TRACKS


def whole_model(played: Iterable[Track], runs: Iterable[np.ndarray]) -> Model:
    catalogue, batch = Catalogue(indexed=False), Batch(Settings(), 1)
    for track in played:
        catalogue.adopt(track)
    for counts in runs:
        at_once(catalogue.statistics.fold(catalogue, counts, 0))
    job = batch.plan(0)
    model = batch.publish(job, train(job))
    model.statistics, model.tracks = (
        catalogue.statistics.export(catalogue),
        catalogue.details(np.arange(len(catalogue))),
    )
    model.number = 2  # one that does not follow the worker's last is restored from its statistics
    return model


def restart(catalogue: Catalogue, model: Model, newer: list[Track], brokers: str | None) -> list[list[object]]:
    """Rows of a table: a worker's start with nothing to read, and with all of it."""
    rows: list[list[object]] = [["until a worker serves", "seconds", "CPU seconds", "MB"]]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        brokers = brokers or stack.enter_context(Broker(folder / "broker")).address
        for label in ("to compile", "no tracks", f"{len(catalogue):,} tracks"):
            cluster = Cluster(brokers=brokers, prefix=f"bench-{uuid.uuid4().hex[:8]}.")
            prepare_topics(cluster)
            if len(rows) == 3:
                asyncio.run(_fill(cluster, folder / "worker", catalogue, model, newer))
            began = time.monotonic()
            with serving_worker(cluster, folder) as worker:
                process = psutil.Process(worker.pid)
                seconds = time.monotonic() - began, sum(process.cpu_times()[:2])
                rows.append([label, *(f"{each:.1f}" for each in seconds), process.memory_info().rss >> 20])
                assert "cannot use" not in worker.output()
            (folder / "worker.log").unlink()
    return [rows[0], *rows[2:]]


async def _fill(cluster: Cluster, directory: Path, catalogue: Catalogue, model: Model, newer: list[Track]) -> None:
    folders = table_folders(directory, cluster)
    copy = CatalogueCopy(folders[TRACKS], folders[SESSIONS_TABLE].suffix[1:9].encode())
    await copy.write(catalogue, Progress({}, np.ones(len(catalogue), np.int64)))
    async with new_producer(cluster) as producer:
        outbox = Outbox(producer)
        outbox.put(TRACKS.name(cluster), 0, [(track.track.encode(), msgspec.json.encode(track)) for track in newer])
        await write_model(outbox, cluster, model)
        await outbox.flush()
