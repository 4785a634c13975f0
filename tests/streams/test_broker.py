import hashlib
import signal
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest
from commands import assert_gone, finish, read, send, start, until

from skipwise.cli.main import main
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams import runtime
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.topics import EVENTS, ensure_topics


@pytest.mark.long
def test_the_command_serves_loopback_keeps_its_data_and_leaves_nothing_behind(tmp_path, capsys):
    folder, port = tmp_path / "música 🎵", free_port()
    cluster = Cluster(brokers=f"127.0.0.1:{port}", partitions=1)
    for ending in (signal.SIGKILL, signal.SIGTERM):
        broker = start("broker", "--port", port, "--data-dir", folder)
        try:
            assert broker.stdout.readline() == f"Kafka is ready at {cluster.brokers}\n"
            family = psutil.Process(broker.pid).children(recursive=True)
            listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
            assert {ip.removeprefix("::ffff:") for ip in listening} == {"127.0.0.1"}
            ensure_topics(cluster, (EVENTS,))
            send(cluster, EVENTS, [(b"k", ending.name.encode())])
            values = [record.value for record in read(cluster, EVENTS)]
            assert main(["broker", "--port", "0", "--data-dir", str(folder)]) == 1
            assert "another broker uses" in capsys.readouterr().err
        finally:
            broker.send_signal(ending)
            code = finish(broker).returncode
        assert_gone(family)
    assert (values, code) == ([b"SIGKILL", b"SIGTERM"], 0)


def test_a_port_in_use_is_one_line(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["broker", "--port", str(port), "--data-dir", str(tmp_path)]) == 1
    line = f"skipwise: cannot listen on port {port} (address already in use): choose another with --port\n"
    assert capsys.readouterr().err == line


def test_stopping_a_child_takes_its_own_children_too(tmp_path):
    child = Child(["/bin/sh", "-c", "trap '' TERM; sleep 600 & echo started; wait"], tmp_path / "log")
    until(child.output)
    family = [psutil.Process(child.pid), *psutil.Process(child.pid).children()]
    child.stop(grace_seconds=0.1)
    assert len(family) == 2
    assert_gone(family)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The one jar of a Maven repository on loopback."""
    jar = tmp_path / "repository/org/example/thing/1.0/thing-1.0.jar"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(b"classes")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "repository")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setattr("jgo.maven._core.DEFAULT_REMOTE_REPOS", {"ours": f"http://127.0.0.1:{server.server_port}"})
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield jar
        server.shutdown()


def test_a_damaged_jar_is_fetched_again_and_a_wrong_download_is_refused(tmp_path, published):
    pins = tmp_path / "pins"
    pins.write_text(f"{hashlib.sha256(b'classes').hexdigest()}  org.example:thing:1.0")
    runtime.kafka_jars(pins)[0].write_bytes(b"damaged")
    (jar,) = runtime.kafka_jars(pins)
    assert jar.read_bytes() == b"classes"

    jar.unlink()
    published.write_bytes(b"other classes")
    with pytest.raises(SkipwiseError, match="does not match its pinned checksum"):
        runtime.kafka_jars(pins)
    assert not jar.exists()

    published.unlink()
    with pytest.raises(SkipwiseError, match=r"cannot fetch org\.example:thing:1\.0"):
        runtime.kafka_jars(pins)


@pytest.mark.parametrize(("version", "ours"), [("1.8.0_402", True), ("11.0.2", True), ("17.0.15", False)])
def test_an_old_java_is_passed_over(tmp_path, monkeypatch, version, ours):
    (tmp_path / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr(runtime, "conda_package", lambda spec: tmp_path / "fetched")
    assert runtime.java().is_relative_to(tmp_path / "fetched") == ours
