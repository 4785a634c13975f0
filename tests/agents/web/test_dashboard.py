"""A real browser and a real Prometheus look at a live pipeline of two policies, behind a token."""

import json
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest
from commands import send, until
from playwright.sync_api import expect, sync_playwright
from serving import Client, event, new_cluster, of, program, workers

from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.web import Web
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.topics import EVENTS

DEPLOY = Path(__file__).parents[3] / "deploy"
TOKEN = "a-token-for-these-tests"
MARKUP = "<script>document.title='ran'</script><img src=x>"
HISTORY = Audience(World(seed=1, listeners=60, tracks=200)).history(3000)

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def worker(broker, tmp_path_factory):
    cluster, flags = new_cluster(broker), ["--challenger", "random", "--batch-events", "500", "--batch-hours", "2"]
    with workers(cluster, tmp_path_factory.mktemp("worker"), Web(free_port(), web_token=TOKEN), flags=flags) as [
        client
    ]:
        send(cluster, EVENTS, [(b"ana", b"not JSON")])
        for start in range(0, len(HISTORY), 1000):
            assert client("POST", "/v1/events", HISTORY[start : start + 1000]).status == 202
        verdicts = sum(each.type != "stop" for each in HISTORY)
        until(lambda: client.metric("skipwise_verdicts_total") == verdicts and client.metric("skipwise_model"), 300)
        yield client


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, worker):
    """Signed in. Whatever a test does, the page must raise no error and ask no other server."""
    page, troubles = browser.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: "status of 401" in message.text or troubles.append(message.text))
    page.on("request", lambda request: request.url.startswith(worker.url) or troubles.append(request.url))
    page.goto(worker.url)
    page.get_by_label("This worker needs its token").fill(TOKEN)
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#status")).to_have_text("Live")
    yield page
    page.close()
    assert troubles == []


def test_prometheus_scrapes_the_worker_and_every_shipped_query_finds_data(worker, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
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
        assert until(lambda: query("skipwise_events_total")) == [len(HISTORY) + 1]
        assert query("skipwise_recommendations_total") == [len(HISTORY)]
        assert query("skipwise_dead_letters_total") == [1]
        assert query("sum(skipwise_skips_total)") == [sum(each.type == "skip" for each in HISTORY)]
        until(lambda: query('sum(kafka_consumergroup_group_offset{topic=~".*events"})') == [len(HISTORY) + 1])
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


def test_the_page_shows_the_pipeline(page, worker):
    expect(page.locator("#summary")).to_contain_text("skipwise against random")
    expect(page.locator("#dead-letters")).to_have_text("1")
    expect(page.locator("#refusals")).to_contain_text("not JSON")
    expect(page.locator("#lag .meter")).to_have_count(4)
    expect(page.locator("#model-chart .bar").first).to_be_visible()
    expect(page.locator("#reward-chart .curve.observed").first).to_be_attached()
    expect(page.locator("#picks li")).to_have_count(10)
    rows = page.locator("#arm-rows tr")
    for index, arm in enumerate(worker.get("/v1/overview")["arms"]):
        expect(rows.nth(index)).to_contain_text(f"{arm['results']['skip_rate']['low']:.1%} to")
    expect(rows.nth(2)).to_contain_text("random − skipwise")
    page.set_viewport_size({"width": 360, "height": 740})
    until(lambda: page.locator("html").evaluate("root => root.scrollWidth") == 360, 5)


def test_a_skip_changes_the_picks_and_walking_away_plays_on(page, worker):
    def picks():
        return page.locator("#picks li").evaluate_all("rows => rows.map(row => row.dataset.track)")

    page.get_by_role("button", name="Be a listener").click()
    expect(page.get_by_role("button", name="Skip")).to_be_enabled()
    before = picks()
    page.get_by_role("button", name="Skip").click()
    expect(page.locator("#timeline .bar.skip")).to_have_count(1)
    assert len(picks()) == 10 and before[0] not in picks()

    playing = picks()[0]
    page.get_by_role("button", name="Play to the end").click()
    expect(page.locator("#timeline .bar.play")).to_have_count(1)
    page.get_by_role("button", name="Walk away").click()
    expect(page.locator("#timeline .bar.play").nth(3)).to_be_attached()
    page.get_by_role("button", name="Come back").click()
    expect(page.locator("#timeline .curve.attention").first).to_be_attached()
    steps = worker.get(f"{of('you')}/session")["steps"]
    assert [(step["track"], step["type"]) for step in steps[:2]] == [(before[0], "skip"), (playing, "play")]


def test_markup_in_a_title_or_a_name_stays_text(page, worker):
    assert worker("POST", "/v1/events", event(MARKUP, "odd", title=MARKUP, artist="<b>")).status == 202
    page.get_by_label("Listener to follow").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#session-title")).to_have_text(f"Session of {MARKUP}")
    expect(page.locator("#steps .track")).to_have_text(f"{MARKUP}<b>")
    assert (page.title(), page.locator("main script, main img").count()) == ("Skipwise", 0)
