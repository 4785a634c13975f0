"""A real Prometheus looks at a live pipeline."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

import pytest
from busy_pipeline import BAD_RECORDS, METRICS_TOKEN, busy_worker, sent
from commands import read, until
from serving import Client, event, new_cluster, program

from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.topics import EVENTS

DEPLOY = Path(__file__).parents[3] / "deploy"


@pytest.fixture(scope="module")
def cluster(broker):
    return new_cluster(broker)


@pytest.fixture(scope="module")
def worker(cluster, tmp_path_factory):
    with busy_worker(cluster, tmp_path_factory.mktemp("worker")) as client:
        yield client


def test_prometheus_scrapes_the_worker_and_every_shipped_query_finds_data(cluster, worker, tmp_path):
    assert (
        worker("POST", "/v1/events", [event(f"live-{n}") for n in range(9)]).status == 202
    )  # for the policies' results
    records, types = len(read(cluster, EVENTS)), Counter(each["type"] for each in sent(cluster))
    (tmp_path / "token").write_text(METRICS_TOKEN)
    config = (DEPLOY / "prometheus" / "prometheus.yml").read_text()
    config = (
        config[: config.index("    dns_sd_configs")] + f"    static_configs: [targets: ['127.0.0.1:{worker.port}']]"
    )
    changes = {"/run/secrets": tmp_path, "alerts.yml": DEPLOY / "prometheus" / "alerts.yml", "15s": "1s"}
    for old, new in changes.items():
        config = config.replace(old, str(new))
    (tmp_path / "config.yml").write_text(config)
    prometheus = Client(free_port())
    flags = f"--config.file={tmp_path}/config.yml", f"--storage.tsdb.path={tmp_path}/data"
    child = Child(
        [program("prometheus"), *flags, f"--web.listen-address=127.0.0.1:{prometheus.port}"], tmp_path / "log"
    )

    def query(expression):
        try:
            answer = prometheus("GET", f"/api/v1/query?{urlencode({'query': expression})}")
        except OSError:
            return []
        return [float(row["value"][1]) for row in answer.body["data"]["result"]] if answer.status == 200 else []

    try:
        until(lambda: query('sum(kafka_consumergroup_group_offset{topic=~".*events"})') == [records])
        until(lambda: query("skipwise_events_total") == [records])
        assert query("skipwise_recommendations_total") == [types["play"] + types["skip"]]
        assert query("skipwise_dead_letters_total") == [len(BAD_RECORDS)]
        until(lambda: query("sum(skipwise_skips_total)") == [types["skip"]])
        assert query('kafka_consumergroup_group_topic_sum_lag{topic=~".*events"}') == [0]
        for panel in json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]:
            for expression in (target["expr"] for target in panel["targets"] if "ALERTS" not in target["expr"]):
                until(lambda e=expression: query(e.replace("$__rate_interval", "1m")), 20)
        rules = [rule for group in prometheus.get("/api/v1/rules")["data"]["groups"] for rule in group["rules"]]
        assert {(rule["health"], rule["state"]) for rule in rules} == {("ok", "inactive")}
        for name in re.findall(r"\b(?:skipwise|kafka)_\w+", " ".join(rule["query"] for rule in rules)):
            assert query(name), name
    finally:
        child.stop(0)
    subprocess.run([program("promtool"), "check", "metrics"], input=worker.get("/metrics").encode(), check=True)
