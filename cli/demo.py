"""`skipwise demo`: the broker, the workers, a stream of events and a live view, in one command."""

import argparse
import asyncio
import signal
import sys
import time
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from aiokafka import AIOKafkaConsumer
from msgspec.structs import asdict, replace

from ..evaluation.listeners import ATTENTION_MODELS, Audience, World
from ..models.catalogue.tracks import milliseconds
from ..models.clock import next_boundary
from ..models.policies import policy_classes
from ..models.training.schedule import SHORT_LOG, fitted
from ..schemas.cluster import Cluster
from ..schemas.settings import Batches, Settings
from ..schemas.web import Web
from ..streams.audit import Audit, audit, reader
from ..streams.broker import check_port, free_port
from ..streams.lag import LagMonitor
from ..streams.logs import Log
from ..streams.model_store import ModelIndex
from ..streams.replay import replay
from ..streams.topics import RECOMMENDATIONS
from .demo_listeners import Simulation
from .demo_services import Services, services
from .demo_stage import Stage
from .demo_view import View
from .learning import scheduled
from .log_options import add_log, open_log
from .options import CORE, add_settings, between, given_settings, load_settings
from .replay import add_replay_flags
from .state_options import add_state, starting_settings
from .terminal import columns, interrupt_on_signals, json_line

SIMULATED_BATCHES = {"batch_hours": 3.0, "batch_events": 1000}
FRAME_SECONDS = 0.5
PATIENCE_SECONDS = 120  # without any change in the lag


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Only the --brokers flag itself, not its variable or key, moves the demo off its own broker."
    add_log(parser, optional=True)
    add_replay_flags(parser)
    add_state(parser)
    parser.add_argument("--stay", action="store_true", help="keep running after the summary")
    parser.add_argument(
        "--attention-model",
        choices=ATTENTION_MODELS,
        default="decay",
        help="how simulated listeners drift away (decay)",
    )
    parser.add_argument("--workers", type=between(1, 16), default=1, metavar="N", help="worker processes (1)")
    parser.add_argument("--port", type=between(0, 65535), default=0, metavar="N", help="the broker's (a free one)")
    add_settings(parser, Web, *CORE, Cluster)


def run(args: argparse.Namespace) -> int:
    cluster, settings, web = load_settings(args, Cluster), starting_settings(args), load_settings(args, Web)
    policy_classes(settings.learning)  # a wrong name is refused now, not by a worker after the broker has started
    check_port(web.web_port, "--web-port")
    if not args.brokers:
        check_port(args.port, "--port")
    web = replace(web, web_port=web.web_port or free_port())
    interrupt_on_signals()
    log = open_log(args) if args.log else None
    settings = scheduled(settings, log.times(args.limit), args) if log else _simulated(settings, args)
    demo = Demo(args, settings, log)
    port = None if args.brokers else args.port
    with services(cluster, port, settings, web, args.workers, demo.view, args.state) as running:
        demo.stage.addresses = f"Dashboard: http://127.0.0.1:{web.web_port}/  Kafka: {running.cluster.brokers}"
        with LagMonitor(running.cluster) as monitor:
            return asyncio.run(demo.run(running, monitor))


def _simulated(settings: Settings, args: argparse.Namespace) -> Settings:
    """The default schedule suits a service, and a simulation would wait long for its models."""
    given = given_settings(args, Batches)
    changes = {name: value for name, value in SIMULATED_BATCHES.items() if name not in given}
    if args.state or not changes:
        return settings
    batches = replace(settings.batches, **changes)
    if args.limit and args.limit < SHORT_LOG:  # listeners left to themselves keep about the same hours
        events = Audience(World(settings.learning.seed), settings.learning.seed).history(args.limit)
        batches = fitted(batches, [np.array([milliseconds(event.at) for event in events])], given)
    flags = " ".join(f"--{name.replace('_', '-')} {getattr(batches, name):g}" for name in changes)
    print(f"So that models come soon, the demo runs with {flags}.", file=sys.stderr)
    return replace(settings, batches=batches)


class Demo:
    def __init__(self, args: argparse.Namespace, settings: Settings, log: Log | None) -> None:
        self._args = args
        self._batches = settings.batches
        self._source = log or Simulation(settings.learning.seed, args.attention_model)
        if isinstance(self._source, Log):
            self.stage = Stage(f"Replaying {Path(args.log).name}", self._source.events.slice(0, args.limit).height)
        else:
            listeners = len(self._source.world.listeners)
            self.stage = Stage(f"{listeners} simulated listeners, who play or skip what they are given", args.limit)
        self.view = View(self.stage)
        self._interrupted = asyncio.Event()

    async def run(self, running: Services, monitor: LagMonitor) -> int:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._interrupted.set)
        self.view.open()
        try:
            return await _first(self._play(running.cluster, monitor), self._watch(running))
        finally:
            self.view.close()

    async def _play(self, cluster: Cluster, monitor: LagMonitor) -> int:
        started = time.monotonic()
        async with reader(cluster, RECOMMENDATIONS) as answers:
            await answers.seek_to_end()
            stopped = await self._unless_interrupted(_first(self._feed(cluster, monitor), self._listen(answers)))
        seconds = time.monotonic() - started
        # Simulated listeners go on for ever, so Ctrl-C is their ordinary end, and gets a summary.
        if stopped and (isinstance(self._source, Log) or await self._unless_interrupted(self._drain(monitor, 3))):
            return 130
        self.stage.status = "Reading the results back from Kafka"
        counts = await _first(audit(cluster), self._interrupted.wait())
        if not isinstance(counts, Audit):
            return 130
        lag = monitor.read().total
        self.view.close()
        print(self._summary(counts, lag, seconds), flush=True)
        if self._args.stay and not stopped:
            self.stage.status = ""
            self.view.say(f"Still running, until Ctrl-C. {self.stage.addresses}")
            await self._interrupted.wait()
        return 1 if not stopped and (counts.unanswered or lag) else 0

    async def _feed(self, cluster: Cluster, monitor: LagMonitor) -> None:
        options = {"limit": self._args.limit, "speed": self._args.speed}
        if isinstance(self._source, Log):
            self.stage.status = "Replaying"
            hooks = {"on_sent": self.stage.on_sent, "notify": self.view.say}
            pace = None if self._args.no_pace else self._batches
            await replay(cluster, self._source, batches=pace, **options, **hooks)
        else:
            self.stage.status = "Simulating"
            await self._source.run(cluster, self.stage, **options)
        await self._drain(monitor, PATIENCE_SECONDS)
        if await self._first_model(cluster):
            await self._drain(monitor, PATIENCE_SECONDS)

    async def _first_model(self, cluster: Cluster) -> bool:
        """Whether it had to be waited for: a short stream can end while the training process is still starting."""
        if self.stage.model or next_boundary(np.sort(self.stage.early_times), 0, self._batches) is None:
            return False
        self.stage.status, deadline = "Training the first model", time.monotonic() + PATIENCE_SECONDS
        async with ModelIndex(cluster) as index:
            while not index.latest and time.monotonic() < deadline:
                await index.refresh(FRAME_SECONDS)
        return True

    async def _drain(self, monitor: LagMonitor, patience: float) -> None:
        # Twice in a row: an agent may commit its input just before its output reaches the next one's topic.
        before, since = None, time.monotonic()
        while ((lag := monitor.read().total) or before != 0) and time.monotonic() - since < patience:
            self.stage.status = "Answering" if self.stage.waiting else "Learning and saving"
            if lag != before:
                before, since = lag, time.monotonic()
            await asyncio.sleep(FRAME_SECONDS)

    async def _listen(self, answers: AIOKafkaConsumer) -> NoReturn:
        while True:
            for records in (await answers.getmany(timeout_ms=1000)).values():
                self.stage.on_answers(records)
                if isinstance(self._source, Simulation):
                    self._source.on_answers(records)

    async def _watch(self, running: Services) -> NoReturn:
        while True:
            running.check()
            if self.stage.status:
                self.stage.sample()
                self.view.draw()
            await asyncio.sleep(FRAME_SECONDS)

    async def _unless_interrupted(self, work: Coroutine[Any, Any, None]) -> bool:
        """Whether a signal cut the work short."""
        stopped = bool(await _first(work, self._interrupted.wait()))
        self._interrupted.clear()
        return stopped

    def _summary(self, counts: Audit, lag: int, seconds: float) -> str:
        simulated, rate = isinstance(self._source, Simulation), round(self.stage.sent / seconds)
        attended = [*self._source.attended.values()] if isinstance(self._source, Simulation) else []
        if self._args.json:
            run = {"lag": lag, "simulated": simulated, "seconds": round(seconds, 1), "events_per_second": rate}
            return json_line(asdict(counts) | run | {"attention": attended})
        expired = f", and {counts.expired:,} that retention has deleted" if counts.expired else ""
        rows = [
            ("  events", f"{counts.events:,}{' from simulated listeners' if simulated else ''}"),
            ("  recommendations", f"{counts.recommendations:,}{expired}"),
            ("  unanswered", f"{counts.unanswered:,}"),
            ("  dead letters", f"{counts.dead_letters:,}"),
            ("  lag", f"{lag:,}"),
            ("  models", f"{counts.models_published:,} published, {counts.models_taken_up:,} taken up"),
        ]
        if attended:
            means, events = [(each.attention, each.truth) for each in attended], [each.events for each in attended]
            ours, truth = np.average(means, axis=0, weights=events)
            rows.append(("  attention", f"{ours:.0%} in the answers; the listeners really heard {truth:.0%}"))
        return f"Read back from Kafka after {seconds:.1f} s, at {rate:,} events a second:\n{columns(rows)}"


async def _first(*work: Coroutine[Any, Any, Any]) -> Any:
    """The result, or the error, of whichever ends first. The others are cancelled."""
    tasks = [asyncio.create_task(job) for job in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
