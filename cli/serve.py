"""`skipwise serve`: the embedded broker and one worker, kept running on one folder."""

import argparse
import os
import sys
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from msgspec.structs import replace

from ..agents.web.port import listen
from ..schemas.cluster import Cluster
from ..schemas.errors import SkipwiseError
from ..schemas.settings import Learning
from ..schemas.web import Web
from ..schemas.worker import Hosting
from ..streams.broker import Broker, check_port, free_port
from ..streams.child import Child
from ..streams.files import read_toml, replacing
from ..streams.layout import create_topics, recorded_partitions
from ..streams.settings import record_settings
from .children import start_compiler, start_worker
from .options import CORE, add_settings, as_environment, between, core_settings, given_core, given_settings
from .terminal import interrupt_on_signals

WEB_PORT = 6066
# Four models a day, if anything was played. The events that a model needs only pace the import of a history.
SCHEDULE = {"batch_hours": 6.0, "batch_events": 500}
POINTER = "pipeline.toml"  # for the --config of other commands
STOP_SECONDS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    schedule = " ".join(f"--{name.replace('_', '-')} {value:g}" for name, value in SCHEDULE.items())
    parser.epilog = (
        f"Here --web-port is {WEB_PORT} by default, and 0 takes a free one. A new folder starts with {schedule}. "
        f"Other commands reach this pipeline with --config DIR/{POINTER}."
    )
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="where all is kept (~/.local/share/skipwise)")
    parser.add_argument("--port", type=between(0, 65535), default=0, metavar="N", help="the broker's (a free one)")
    add_settings(parser, Web, *CORE)


def run(args: argparse.Namespace) -> int:
    web, hosting = _web(args), given_settings(argparse.Namespace(config=args.config), Hosting)
    shared = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    folder = Path(args.data_dir or hosting.get("data_dir") or shared / "skipwise").absolute()
    # A static member takes its partitions back after a kill without waiting for its session to time out.
    own = Hosting(**hosting | {"data_dir": str(folder / "worker"), "static_membership": True})
    # The file may hold settings of the worker that have no flag here.
    variables = _given_core(args) | {"SKIPWISE_CONFIG": args.config or os.environ.get("SKIPWISE_CONFIG", "")}
    interrupt_on_signals()
    os.umask(0o077)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _say(f"Starting, with everything in {folder}.")
        compiler = start_compiler(variables)
        stack.callback(compiler.stop, 0)
        broker = stack.enter_context(Broker(folder / "kafka", args.port or _last_port(folder), small=True))
        cluster = _pipeline(broker, folder, given_settings(args, Cluster).get("topic_config", ()))
        compiler.wait()
        _supervise(broker, variables | as_environment(cluster, own, web), web)
    return 0


def _web(args: argparse.Namespace) -> Web:
    given = given_settings(args, Web)
    given["web_port"] = given.get("web_port", WEB_PORT) or free_port()
    try:
        web = Web(**given)
    except ValueError as error:
        raise SkipwiseError(str(error)) from None
    if socket := listen(web):  # a port in use is reported before anything starts
        socket.close()
    return web


def _given_core(args: argparse.Namespace) -> dict[str, str]:
    """Only these, so that the others stay as the pipeline has recorded them."""
    settings, given = core_settings(args), {f"SKIPWISE_{name.upper()}" for name in given_core(args)}
    if settings.learning != Learning():
        from ..models.policies import policy_classes  # only then, since this process would keep the core in memory

        policy_classes(settings.learning)
    variables = as_environment(settings.learning, settings.rules, settings.batches)
    return {name: value for name, value in variables.items() if name in given}


def _last_port(folder: Path) -> int:
    """The broker's port in the last run if it is still free, or else 0."""
    with suppress(ValueError, KeyError, OverflowError, SkipwiseError):
        port = int(str(read_toml(folder / POINTER, "the file")["brokers"]).rpartition(":")[2])
        check_port(port, "--port")
        return port
    return 0


def _pipeline(broker: Broker, folder: Path, topic_config: tuple[str, ...]) -> Cluster:
    """A new one has a single partition, which is enough for thousands of listeners and costs least while idle."""
    cluster = Cluster(broker.address, partitions=1, topic_config=topic_config)
    if partitions := recorded_partitions(cluster):
        cluster = replace(cluster, partitions=partitions)
    else:
        create_topics(cluster)
        record_settings(cluster, SCHEDULE)
    with replacing(folder / POINTER) as file:
        lines = "# Written by `skipwise serve` at each start.", f'brokers = "{cluster.brokers}"'
        file.write("\n".join([*lines, f"partitions = {cluster.partitions}", ""]).encode())
    return cluster


def _supervise(broker: Broker, variables: dict[str, str], web: Web) -> None:
    """Starts again what stops. A worker that gives up before it is ready would only do so again."""
    while True:
        worker, ready = start_worker(variables, None), False
        try:
            while worker.running:
                if not broker.running:
                    _say(f"Kafka has stopped (see {broker.log}): starting it again.")
                    broker.restart()
                if not ready and (ready := _is_ready(web)):
                    url = f"http://{_host(web)}:{web.web_port}"
                    print(f"Skipwise is ready at {url}/ and a listener's page is at {url}/listen", flush=True)
                time.sleep(1 if ready else 0.2)
        finally:
            worker.stop(STOP_SECONDS)
        _check_end(worker, ready)


def _check_end(worker: Child, ready: bool) -> None:
    if not ready:
        raise SkipwiseError(f"the worker did not start (status {worker.wait()}): its last line says why")
    _say(f"The worker has stopped (status {worker.wait()}): starting it again.")


def _host(web: Web) -> str:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(web.web_host, web.web_host)
    return f"[{host}]" if ":" in host else host


def _is_ready(web: Web) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(f"{_host(web)}:{web.web_port}", timeout=2)) as probe:
        probe.request("GET", "/readyz")
        return probe.getresponse().status == 200
    return False


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
