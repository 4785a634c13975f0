"""A live pipeline of two policies, behind a token, that has had a simulated history and some bad records."""

import json
from contextlib import contextmanager

from commands import read, send, until
from serving import event, workers

from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.web import Web
from skipwise.streams.broker import free_port
from skipwise.streams.topics import EVENTS

TOKEN, METRICS_TOKEN = "a-token-for-these-tests", "a-token-for-prometheus"
HISTORY = Audience(World(seed=1, listeners=60, tracks=200)).history(3000)
BAD_RECORDS = [b"not JSON", b"{}", json.dumps(event("ana", type="pause-" + "x" * 150)).encode()]


@contextmanager
def busy_worker(cluster, folder):
    web = Web(free_port(), web_token=TOKEN, metrics_token=METRICS_TOKEN)
    flags = ["--challenger=random", "--batch-events=500", "--batch-hours=2"]
    with workers(cluster, folder, web, flags=flags) as [client]:
        send(cluster, EVENTS, [(b"ana", record) for record in BAD_RECORDS])
        for first in range(0, len(HISTORY), 1000):
            assert client("POST", "/v1/events", HISTORY[first : first + 1000]).status == 202
        verdicts = sum(each.type != "stop" for each in HISTORY)
        until(lambda: client.metric("skipwise_verdicts_total") == verdicts and client.metric("skipwise_model"), 300)
        yield client


def sent(cluster):
    """The good events on the topic, each once."""
    records = [record.value for record in read(cluster, EVENTS) if record.value not in BAD_RECORDS]
    events = {(each["listener"], each["id"]): each for each in map(json.loads, records)}
    return list(events.values())
