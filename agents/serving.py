"""Starts a worker, runs it until a signal or an error, and stops it within a deadline."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from aiokafka.errors import KafkaError

from ..models.steps.warm_up import warm_up
from ..schemas.cluster import Cluster
from ..schemas.settings import Settings
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.settings import SettingsFollower
from ..streams.topics import Topic
from .app import build_worker
from .runtime.model_follower import ModelFollower
from .runtime.standby import StandbyFollower
from .runtime.worker import Worker
from .web.service import web_service

LEAVE_SECONDS, COPY_SECONDS = 2, 15
# A thread whose kernel has ended waits so long for the interpreter's lock. The default is longer than most kernels.
SWITCH_SECONDS = 0.0002

log = logging.getLogger(__name__)


async def serve(
    cluster: Cluster,
    settings: Settings,
    hosting: Hosting,
    web: Web,
    port: socket.socket | None,
    folders: dict[Topic, Path],
) -> bool:
    """Returns whether it has stopped because the pipeline's settings changed."""
    worker = build_worker(cluster, settings, hosting, folders)
    warm_up(settings)
    async with web_service(worker, web, port):
        await _run(worker)
    log.info("stopped")
    return worker.outdated


async def _run(worker: Worker) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, worker.stop)
    asyncio.get_running_loop().set_exception_handler(_report)
    worker.spawn(worker.watch())
    worker.spawn(_work(worker))
    try:
        await worker.ended
    finally:
        await worker.hand_over()
        worker.meter.report_drops()
        await worker.services.training.stop()
        with suppress(Exception, asyncio.CancelledError):  # a Faust that has crashed cancels the call
            await asyncio.wait_for(worker.app.leave(), LEAVE_SECONDS)
    with suppress(TimeoutError):  # after a load of tracks, which the next start would have to read again
        await asyncio.wait_for(worker.services.tracks.save(), COPY_SECONDS)


async def _work(worker: Worker) -> None:
    clients = AsyncExitStack()  # left to the end of the process: closing waits for a broker, and would hide an error
    models = ModelFollower(await clients.enter_async_context(worker.models), worker.shared, worker.services.guard)
    tracks = await clients.enter_async_context(worker.services.tracks)
    erasures = await clients.enter_async_context(worker.services.erasures)
    recorded = await clients.enter_async_context(SettingsFollower(worker.cluster))
    await models.take_up()
    await recorded.catch_up()
    gc.freeze()  # all that was imported is here to stay, and collections need not visit it
    sys.setswitchinterval(SWITCH_SECONDS)
    worker.health.enter("joining")
    standbys = StandbyFollower(worker.services)
    for follower in (tracks, models, erasures, standbys):
        worker.spawn(follower.follow())
    if recorded.settings == worker.settings:
        worker.spawn(worker.app.run())
    while recorded.settings == worker.settings:
        await recorded.read(10)
    log.info("the pipeline's settings have changed: restarting with them")
    worker.stop(outdated=True)


def _report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A client that a rebalance has cut short leaves failed futures behind, whose cause was logged already."""
    if "consumer" not in context and not isinstance(context.get("exception"), KafkaError):
        loop.default_exception_handler(context)
