"""`skipwise serve` as the README and the systemd unit run it, through kills of each of its processes."""

import configparser
import os
import shlex
import socket
from datetime import UTC, datetime, timedelta

import psutil
import pytest
from commands import SKIPWISE, assert_gone, finish, start, until
from manual import ROOT
from music_servers import Connector, Mpd, write_library
from serving import Client, event, of

from skipwise.streams.broker import free_port
from skipwise.streams.child import Child

START_SECONDS = 400  # the first start compiles


class Serve:
    def __init__(self, home):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read(ROOT / "deploy" / "systemd" / "skipwise.service")
        self.api, self.folder = Client(free_port()), home / "skipwise"
        self._command, self._log = [SKIPWISE, *shlex.split(unit["Service"]["ExecStart"])[1:]], home / "serve.log"
        self._env = os.environ | {"XDG_DATA_HOME": str(home), "SKIPWISE_WEB_PORT": str(self.api.port)}

    def start(self):
        self.child = Child(self._command, self._log, self._env)
        self.await_line("Skipwise is ready")

    def await_line(self, text, count=1):
        until(lambda: self.child.output().count(text) >= count or not self.child.running, START_SECONDS)
        assert self.child.running, self.child.output()

    def family(self):
        return [parent := psutil.Process(self.child.pid), *parent.children(recursive=True)]

    def process(self, word):
        [found] = [each for each in self.family() if word in " ".join(each.cmdline())]
        return found

    def counts(self, listener):
        answer = self.api("GET", f"{of(listener)}/summary")
        return answer.status == 200 and (answer.body["plays"], answer.body["skips"])

    def command(self, *words):
        result = finish(start(*words, "--config", self.folder / "pipeline.toml"))
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    running = Serve(tmp_path_factory.mktemp("home"))
    try:
        running.start()
        yield running
    finally:
        running.child.stop(0)


def test_after_training_it_gives_its_memory_back(serve):
    now = datetime.now(UTC)
    history = [event("old", f"t-{n % 50}", at=now - timedelta(minutes=5 * (700 - n))) for n in range(700)]
    assert serve.api("POST", "/v1/events", history).status == 202
    serve.await_line("published model 1")
    until(lambda: not serve.process("['worker']").children(), 120)
    assert sum(each.memory_info().rss for each in serve.family()) < 10**9
    assert serve.folder.stat().st_mode & 0o077 == 0


def test_a_radio_plays_on_through_a_kill_and_nothing_is_lost(serve, tmp_path):
    serve.command("settings", "set", "--batch-hours", "5")
    serve.await_line("serving partitions", 2)
    model, old = serve.api.get("/v1/overview")["model"], serve.counts("old")
    with Mpd(tmp_path, write_library(tmp_path / "music")) as mpd:
        words = "mpd", "--mpd", mpd.address, "--url", serve.api.url, "--listener", "ana", "--play"
        with Connector(tmp_path, *words) as connector:

            def skip(count):
                until(lambda: len(mpd.upcoming()) == 3 and mpd.status()["state"] == "play")
                mpd.next()
                connector.await_line("skip: ", count)

            skip(1)
            until(lambda: serve.counts("ana") == (0, 1))
            assert serve.api("POST", "/v1/events", event("last")).status == 202
            family = serve.family()
            family[0].kill()
            assert_gone(family)
            for count in range(2, 8):
                skip(count)
            connector.child.stop(0)  # with events that only its file holds
            connector.start()
            serve.child.stop(0)
            serve.start()
            until(lambda: serve.counts("ana") == (0, 7))
            assert not connector.lines("the library has"), "the catalogue is still there"
    assert (serve.counts("old"), serve.counts("last")) == (old, (1, 0))
    assert serve.api.get("/v1/overview")["model"] == model
    assert {"batch_hours = 5.0", "batch_events = 500"} <= set(serve.command("settings").splitlines())


def test_a_worker_or_a_broker_that_dies_is_started_again(serve):
    for number, word in enumerate(["['worker']", "kafka.Kafka"], 1):
        serve.process(word).kill()
        serve.await_line("starting it again", number)
        until(serve.api.ready, START_SECONDS)
        sent = event("ben")
        until(lambda: serve.api("POST", "/v1/events", sent).status == 202, 120)  # noqa: B023
        until(lambda: serve.counts("ben") == (number, 0), 120)  # noqa: B023


def test_mistakes_get_one_line(serve, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, message in [
            (["--data-dir", serve.folder, "--web-port", "0"], "another broker uses"),
            (["--data-dir", tmp_path, "--web-port", taken.getsockname()[1]], "change --web-port"),
            (["--data-dir", tmp_path, "--web-port", "0", "--web-host", "0.0.0.0"], "needs a token"),
            (["--data-dir", tmp_path, "--web-port", "0", "--policy", "nonsense"], "nonsense"),
        ]:
            result = finish(start("serve", *flags))
            assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
            assert message in result.stderr.splitlines()[-1]


def test_a_signal_stops_the_worker_and_then_the_broker(serve):
    family = serve.family()
    serve.child.stop(90)
    assert serve.child.wait() == 0
    assert serve.child.output().splitlines()[-1].endswith(" stopped")
    assert_gone(family)
