"""Workers with an HTTP port, a client for them, and the outside programs that look at them."""

import json
import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import quote

import msgspec
import pytest
from commands import SKIPWISE, until

from skipwise.cli.options import as_environment
from skipwise.schemas.cluster import Cluster
from skipwise.streams.child import Child

FILES = 1024  # that a worker may open, as under the defaults of most systems
WITH_USUAL_FILES = ["/bin/sh", "-c", f'ulimit -n {FILES} && exec "$@"', "sh"]


def program(name):
    path = shutil.which(os.environ.get(f"SKIPWISE_TEST_{name.upper()}", name))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH or in SKIPWISE_TEST_{name.upper()}")
    return path


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Client:
    def __init__(self, port, token=""):
        self.port, self.token, self.url = port, token, f"http://127.0.0.1:{port}"

    def __call__(self, method, path, body=None, headers=None):
        usual = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        data = msgspec.json.encode(body) if isinstance(body, dict | list | msgspec.Struct) else body
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request(method, path, data, usual | (headers or {}))
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        is_json = response.headers.get_content_type() == "application/json"
        return Answer(response.status, json.loads(text) if is_json else text, response.headers)

    def get(self, path):
        answer = self("GET", path)
        assert answer.status == 200, answer.body
        return answer.body

    def metric(self, name):
        """The sum of a metric's series, or of the one whose labels the name includes."""
        series = (line.rpartition(" ") for line in self.get("/metrics").splitlines())
        return sum(float(value) for label, _, value in series if name in (label, label.partition("{")[0]))

    def ready(self):
        try:
            return self("GET", "/readyz").status == 200
        except OSError:
            return False


def of(listener):
    return f"/v1/listeners/{quote(listener, safe='')}"


def event(listener, track="t-1", type="play", **more):
    now = datetime.now(UTC).isoformat()
    return {"id": uuid.uuid4().hex, "listener": listener, "track": track, "type": type, "at": now} | more


def new_cluster(broker):
    return Cluster(brokers=broker.address, prefix=f"web-{uuid.uuid4().hex[:8]}.", partitions=4)


@contextmanager
def workers(cluster, folder, *webs, flags=()):
    """One worker for each Web, with the partitions shared out. Gives a client, with its `child`, for each."""
    clients = [Client(web.web_port, web.web_token) for web in webs]
    with ExitStack() as stack:
        children = []
        for web in webs:
            command = [*WITH_USUAL_FILES, SKIPWISE, "worker", "--data-dir", str(folder / str(web.web_port)), *flags]
            children.append(Child(command, folder / f"{web.web_port}.log", os.environ | as_environment(cluster, web)))
            stack.callback(children[-1].stop, 0)
            clients[len(children) - 1].child = children[-1]

        def shared_out():
            for child in children:
                assert child.running, child.output()
            served = [client.ready() and client.metric("skipwise_partitions") for client in clients]
            return all(served) and sum(served) == cluster.partitions

        until(shared_out, 300)
        yield clients
