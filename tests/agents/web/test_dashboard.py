"""A real browser and a real Prometheus look at a live pipeline of two policies, behind a token."""

import json
import re
import subprocess
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest
from browsing import WIDTHS, Visitor, chromium, expect
from commands import finish, read, send, start, until
from serving import Client, event, new_cluster, of, program, workers

from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.web import Web
from skipwise.streams.broker import free_port
from skipwise.streams.child import Child
from skipwise.streams.topics import EVENTS, SERVED

DEPLOY = Path(__file__).parents[3] / "deploy"
TOKEN, METRICS_TOKEN = "a-token-for-these-tests", "a-token-for-prometheus"
MARKUP = "<script>document.title='ran'</script><img src=x>"
HISTORY = Audience(World(seed=1, listeners=60, tracks=200)).history(3000)
LONG = "An Unreasonably Long Title, Which Goes On (Live at the Hall, 2009 Remaster) " + "la" * 40
BAD_RECORDS = [b"not JSON", b"{}", json.dumps(event("ana", type="pause-" + "x" * 150)).encode()]


@pytest.fixture(scope="module")
def cluster(broker):
    return new_cluster(broker)


@pytest.fixture(scope="module")
def worker(cluster, tmp_path_factory):
    web = Web(free_port(), web_token=TOKEN, metrics_token=METRICS_TOKEN)
    flags = ["--challenger=random", "--batch-events=500", "--batch-hours=2"]
    with workers(cluster, tmp_path_factory.mktemp("worker"), web, flags=flags) as [client]:
        send(cluster, EVENTS, [(b"ana", record) for record in BAD_RECORDS])
        for first in range(0, len(HISTORY), 1000):
            assert client("POST", "/v1/events", HISTORY[first : first + 1000]).status == 202
        verdicts = sum(each.type != "stop" for each in HISTORY)
        until(lambda: client.metric("skipwise_verdicts_total") == verdicts and client.metric("skipwise_model"), 300)
        yield client


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(params=WIDTHS)
def visitor(browser, worker, request):
    with Visitor(browser, worker, request.param) as visitor:
        yield visitor


@pytest.fixture
def player(worker, visitor):
    """A visitor who has become a listener, and not one of the random policy's, which follows no seed."""
    while worker.get(f"{of(visitor.page.evaluate('localStorage.listener'))}/next")["policy"] != "skipwise":
        visitor.page.evaluate("localStorage.clear()")
        visitor.page.reload()
        expect(visitor("#summary")).to_contain_text("policy")
    visitor.press("Be a listener")
    expect(visitor("#picks li[data-track]")).to_have_count(10)
    visitor.listener = visitor.page.evaluate("new URLSearchParams(location.search).get('listener')")
    return visitor


def sent(cluster, listener=None):
    """The good events on the topic, each once."""
    records = [record.value for record in read(cluster, EVENTS) if record.value not in BAD_RECORDS]
    events = {(each["listener"], each["id"]): each for each in map(json.loads, records)}
    return [each for each in events.values() if listener in (None, each["listener"])]


def session_of(worker, listener, story):
    """Sends pairs of track and type, three minutes apart from 4 May 2009, 20:00."""
    start = datetime(2009, 5, 4, 20, tzinfo=UTC)
    events = [
        event(listener, track, kind, id=str(n), title=f"{track} {LONG}", at=start + timedelta(minutes=3 * n))
        for n, (track, kind) in enumerate(story)
    ]
    assert worker("POST", "/v1/events", events).status == 202
    until(lambda: all(step["weight"] for step in worker.get(f"{of(listener)}/session?after={len(story) - 1}")["steps"]))


def test_prometheus_scrapes_the_worker_and_every_shipped_query_finds_data(cluster, worker, tmp_path):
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


def test_when_the_events_have_ended_the_tiles_show_their_totals(cluster, worker, visitor):
    types = Counter(each["type"] for each in sent(cluster))
    assert worker("POST", "/v1/events", HISTORY[:5]).status == 202  # repeats, which count no more than the bad records
    until(lambda: worker.metric("skipwise_events_total") == len(read(cluster, EVENTS)))
    visitor.await_refreshes(3)
    visitor.reads("#throughput-title", "Events, all time")
    visitor.reads("#skip-note", f"{types['play']:,} plays, {types['skip']:,} skips")
    expect(visitor("#throughput")).to_have_text(f"{types.total():,}")
    expect(visitor("#skip-rate")).to_have_text(f"{types['skip'] / (types['play'] + types['skip']):.1%}")
    weighted = worker.metric("skipwise_weighted_plays_total") / worker.metric("skipwise_verdicts_total")
    expect(visitor("#weighted")).to_have_text(f"{weighted:.1%}")
    expect(visitor("#latency")).to_have_text(re.compile(r"\d"))
    expect(visitor("#reward-chart .bar")).to_have_count(2)


def test_the_page_shows_the_pipeline(worker, visitor):
    assert worker("POST", "/v1/events", event("ana", HISTORY[0].track)).status == 202
    expect(visitor("#reward-chart .curve.observed").first).to_be_attached()
    expect(visitor("#throughput-title")).to_have_text("Throughput")
    expect(visitor("#summary")).to_contain_text("skipwise against random")
    expect(visitor("#lag .meter")).to_have_count(4)
    expect(visitor("#model-chart .bar").first).to_be_visible()
    expect(visitor("#picks li")).to_have_count(10)


def test_the_token_for_metrics_opens_nothing_else_and_the_page_says_so(browser, worker):
    scraper = Client(worker.port, METRICS_TOKEN)
    calls = [("GET", "/metrics"), ("GET", "/v1/overview"), ("GET", f"{of('ana')}/session"), ("DELETE", of("ana"))]
    assert [scraper(*call).status for call in calls] == [200, 401, 401, 401]
    page = browser.new_page()
    page.goto(worker.url)
    page.get_by_label("This worker needs its token").fill(METRICS_TOKEN)
    page.keyboard.press("Enter")
    expect(page.locator("#sign-in").get_by_role("alert")).to_contain_text("not this worker's token")
    page.close()


def test_models_are_listed_and_a_pin_shows_everywhere(cluster, worker, visitor):
    first = worker.get("/v1/overview")["models"][0]
    visitor.reads("#models li:last-child", re.compile(f"^{first['number']}.*{first['at'][11:19]} UTC"))
    assert 0.35 < first["attention"] < 0.95 and 0 < first["attention_error"] < 0.1
    visitor.reads("#models li:last-child", f"{first['attention']:.0%}±{100 * first['attention_error']:.1f}")
    assert 0 < worker.metric("skipwise_model_attention_after_20") < 0.5
    assert 0.2 < worker.metric("skipwise_model_attention") < 1
    assert finish(start("models", "rollback", first["number"], cluster=cluster)).returncode == 0
    try:
        visitor.reads("#pinned", f"Model {first['number']} is pinned, so nothing is being learnt.")
        visitor.reads("#models li:last-child", "pinned")
        assert (worker.get("/v1/overview")["pinned"], worker.metric("skipwise_model_pinned")) == (first["number"], 1)
    finally:
        finish(start("models", "resume", cluster=cluster))
    expect(visitor("#pinned")).to_be_hidden()
    assert (worker.get("/v1/overview")["pinned"], worker.metric("skipwise_model_pinned")) == (None, 0)


def test_the_causes_of_dead_letters_can_be_read_in_full(worker, visitor):
    expect(visitor("#dead-letters")).to_have_text(str(len(BAD_RECORDS)))
    visitor.press("Read the causes", "link")
    expect(visitor("#refusals")).to_be_in_viewport()
    refusals = worker.get("/v1/overview")["refusals"]
    assert len(refusals) == len(BAD_RECORDS) and max(len(each["cause"]) for each in refusals) > 150
    for place, refusal in enumerate(reversed(refusals), 1):
        visitor.reads(f"#refusals li:nth-child({place}) > :first-child", refusal["cause"])
        visitor.reads(f"#refusals li:nth-child({place}) .quiet", f"offset {refusal['offset']}")
        visitor.reads(f"#refusals li:nth-child({place}) .quiet", f"{refusal['at'][11:19]} UTC")


def test_a_session_has_its_date_and_the_name_of_every_track(worker, visitor):
    session_of(worker, "reader", [(f"long-{n}", "play") for n in range(30)])
    visitor.follow("reader")
    visitor.reads("#session-date", re.compile(r"Mon,? 4 May 2009.*20:00.*21:27 UTC"))
    for n in range(30):
        visitor.reads(f"#steps li:nth-child({30 - n}) .track", f"long-{n} {LONG}")
    visitor.reach(visitor("#steps"))
    visitor.page.keyboard.press("End") if visitor.way == "keyboard" else visitor.page.mouse.wheel(0, 10_000)
    expect(visitor("#steps li").last).to_be_in_viewport()
    visitor.await_refreshes(2)
    expect(visitor("#steps li").last).to_be_in_viewport()


def test_an_unknown_listener_is_called_unknown(visitor):
    visitor.follow("nobody")
    visitor.reads("#session-note", "No play or skip by “nobody” is known")
    expect(visitor("#session-title")).to_have_text("Unknown listener")
    expect(visitor("#attention")).to_have_text("for a new listener")
    expect(visitor("#timeline")).to_be_hidden()
    expect(visitor("#top-tracks")).to_be_hidden()


def test_top_tracks_by_plays_stand_beside_those_by_plays_heard(worker, visitor):
    """`wanted` always follows a skip, so somebody was there. `lullaby` has more plays, on autoplay."""
    awake = [("dull", "skip"), ("wanted", "play")] * 9
    session_of(worker, "sleeper", [*awake, *((f"filler-{n}", "play") for n in range(30)), *[("lullaby", "play")] * 10])
    visitor.follow("sleeper")
    visitor.reads("#history-totals", "49 plays and 9 skips")
    visitor.reads("#history-dates", "4 May 2009")
    visitor.reads("#by-plays li:nth-child(1)", re.compile("lullaby.*10 plays"))
    visitor.reads("#by-plays li:nth-child(2)", re.compile("wanted.*9 plays"))
    visitor.reads("#by-heard li:nth-child(1)", re.compile(r"wanted.*up 1.*9\.0 of 9"))


def test_the_policy_that_is_ahead_is_named_and_differences_are_in_points(worker, visitor):
    overview = worker.get("/v1/overview")
    expect(visitor("#arm-rows tr").nth(2)).to_contain_text(re.compile(r"random − skipwise.*\d points.*\d points"))
    visitor.reads("#reward-verdict", re.compile(r"On weighted reward, \w+ is ahead of \w+ by .* points\. That"))
    for reward, skips, on_reward, on_skips in [
        (
            (0.032, 0.011, 0.053),
            (0.02, -0.01, 0.05),
            "random is ahead of skipwise by 3.2 points. That is beyond chance.",
            "skipwise is ahead of random by 2.0 points. That could be chance.",
        ),
        (
            (-0.1, None, None),
            (-0.04, -0.07, -0.01),
            "skipwise is ahead of random by 10.0 points. There are too few listeners",
            "random is ahead of skipwise by 4.0 points. That is beyond chance.",
        ),
    ]:
        estimates = (dict(zip(("value", "low", "high"), each, strict=True)) for each in (reward, skips))
        overview["difference"] = dict(zip(("weighted_reward", "skip_rate"), estimates, strict=True))
        visitor.page.route("**/overview", lambda route: route.fulfill(json=overview))
        visitor.reads("#reward-verdict", on_reward)
        visitor.reads("#skip-verdict", on_skips)
    visitor.reads("#arm-rows tr:last-child td:nth-child(3)", "-4.0 points -7.0 to -1.0")


def test_a_skip_changes_the_picks_and_walking_away_plays_on(worker, player):
    before = player.picks()
    player.press("Skip")
    expect(player("#timeline .bar.skip")).to_have_count(1)
    expect(player("#skip")).to_be_focused()
    assert len(player.picks()) == 10 and before[0] not in player.picks()

    playing = player.picks()[0]
    player.press("Play to the end")
    expect(player("#timeline .bar.play")).to_have_count(1)
    player.press("Walk away")
    expect(player("#timeline .bar.play").nth(2)).to_be_attached()
    player.press("Come back")
    expect(player("#timeline .curve.attention").first).to_be_attached()
    steps = worker.get(f"{of(player.listener)}/session")["steps"]
    assert [(step["track"], step["type"]) for step in steps[:2]] == [(before[0], "skip"), (playing, "play")]


def test_a_like_keeps_the_track_playing_and_a_dislike_moves_on(cluster, player):
    liked = player.picks()[0]
    player.press("Like")
    expect(player("#like")).to_have_attribute("aria-pressed", "true")
    player.press("Play to the end")
    expect(player("#steps li")).to_have_count(1)
    expect(player("#like")).to_have_attribute("aria-pressed", "false")
    disliked = player.picks()[0]
    player.press("Dislike")
    expect(player("#steps li")).to_have_count(2)
    assert disliked not in player.picks()
    events = sent(cluster, player.listener)
    told = [(each["track"], each["type"]) for each in events]
    assert told == [(liked, "like"), (liked, "play"), (disliked, "dislike"), (disliked, "skip")]
    firsts = {each["id"]: each["tracks"][0]["track"] for each in (json.loads(r.value) for r in read(cluster, SERVED))}
    assert all(firsts[each["recommendation"]] == each["track"] for each in events)


def test_a_radio_starts_from_a_searched_artist_or_track(cluster, player):
    search, artists = "Start a radio from an artist or a track", {each.track: each.artist for each in HISTORY}
    player.enter(search, "no such words")
    player.reads("#search-note", "no artist or track like “no such words”")
    player("#search").clear()

    offered = {artists.get(track) for track in player.picks()}
    seed = next(each for each in HISTORY if each.artist not in offered)
    player.enter(search, seed.artist.upper())
    player.press(f"{seed.artist} artist")
    player.reads("#picks-title", f"Radio from {seed.artist}")
    player.press("Play to the end")
    expect(player("#steps li")).to_have_count(1)
    assert sum(artists.get(track) == seed.artist for track in player.picks()) >= 2

    player.enter(search, f"{HISTORY[-1].title} {HISTORY[-1].artist}")
    player.press(f"{HISTORY[-1].title} {HISTORY[-1].artist} track")
    player.reads("#playing b", HISTORY[-1].title)
    player.press("Play to the end")
    expect(player("#steps li")).to_have_count(2)
    chosen = sent(cluster, player.listener)[-1]
    assert (chosen["track"], chosen["chosen"], chosen.get("recommendation")) == (HISTORY[-1].track, True, None)
    player.press("End the radio")
    expect(player("#picks-title")).to_have_text("Next tracks")


def test_each_visitor_is_their_own_listener_and_stays_so(browser, worker, player):
    player.press("Skip")
    expect(player("#steps li")).to_have_count(1)
    with Visitor(browser, worker, player.way) as other:
        expect(other("#session-title")).to_have_text(re.compile("Session of (?!visitor-)"))
        other.press("Be a listener")
        other.reads("#session-note", "You have played nothing yet")
    player.page.reload()
    expect(player("#session-title")).to_have_text("Your session")
    expect(player("#steps li")).to_have_count(1)


def test_an_error_from_the_player_stays_until_the_next_action(worker, player):
    first = player.picks()[0]
    for path in ("**/events", "**/session?after=*"):
        player.page.route(path, lambda route: route.fulfill(status=503, json={"error": "Kafka did not confirm it"}))
    player.press("Play to the end")
    player.await_refreshes(2)
    player.reads("#trouble", "failed: Kafka did not confirm it")
    player.page.unroute_all()
    player.reads("#trouble", "failed at first (Kafka did not confirm it), but has now gone through")
    player.press("Skip")
    expect(player("#trouble")).to_be_hidden()
    steps = worker.get(f"{of(player.listener)}/session")["steps"]
    assert (steps[0]["track"], [step["type"] for step in steps]) == (first, ["play", "skip"])


@pytest.mark.parametrize(("path", "times"), [("**/events", None), ("**/session?after=*", 1)])
def test_a_skip_whose_reply_is_lost_moves_on_and_counts_once(worker, player, path, times):
    first = player.picks()[0]
    player.page.route(path, lambda route: route.fetch() and route.abort(), times=times)
    player.press("Skip")
    player.reads("#trouble", "has now gone through")
    assert first not in player.picks()
    assert [step["track"] for step in worker.get(f"{of(player.listener)}/session")["steps"]] == [first]


def test_markup_in_a_title_or_a_name_stays_text(worker, visitor):
    assert worker("POST", "/v1/events", event(MARKUP, "odd", id="odd", title=MARKUP, artist="<b>")).status == 202
    visitor.follow(MARKUP)
    expect(visitor("#steps .track")).to_have_text(f"{MARKUP} <b>")
    expect(visitor("#by-plays .track")).to_have_text(f"{MARKUP} <b>")
    expect(visitor("#session-title")).to_have_text(f"Session of {MARKUP}")
    assert (visitor.page.title(), visitor("main script, main img").count()) == ("Skipwise", 0)
