"""The operator's page, in a real browser."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from browsing import MARKUP, WIDTHS, Visitor, expect
from busy_pipeline import BAD_RECORDS, HISTORY, METRICS_TOKEN, busy_worker, sent
from commands import finish, read, start, until
from serving import Client, event, new_cluster, of

from skipwise.streams.topics import EVENTS

LONG = "An Unreasonably Long Title, Which Goes On (Live at the Hall, 2009 Remaster) " + "la" * 40


@pytest.fixture(scope="module")
def cluster(broker):
    return new_cluster(broker)


@pytest.fixture(scope="module")
def worker(cluster, tmp_path_factory):
    with busy_worker(cluster, tmp_path_factory.mktemp("worker")) as client:
        yield client


@pytest.fixture(params=WIDTHS)
def visitor(browser, worker, request):
    with Visitor(browser, worker, request.param) as visitor:
        yield visitor


def session_of(worker, listener, story):
    """Sends pairs of track and type, three minutes apart from 4 May 2009, 20:00."""
    start = datetime(2009, 5, 4, 20, tzinfo=UTC)
    events = [
        event(listener, track, kind, id=str(n), title=f"{track} {LONG}", at=start + timedelta(minutes=3 * n))
        for n, (track, kind) in enumerate(story)
    ]
    assert worker("POST", "/v1/events", events).status == 202
    until(lambda: all(step["weight"] for step in worker.get(f"{of(listener)}/session?after={len(story) - 1}")["steps"]))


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
    expect(visitor("#their-page")).to_be_hidden()


def test_the_policy_that_is_ahead_is_named_and_differences_are_in_points(worker, visitor):
    live = [event(f"live-{n}", type="play" if n % 3 else "skip") for n in range(60)]
    assert worker("POST", "/v1/events", live).status == 202
    until(lambda: sum(arm["events"] for arm in worker.get("/v1/overview")["arms"]) >= 60)
    overview = worker.get("/v1/overview")
    visitor.reads("#arms-note", re.compile(r"count in no arm: 3,0\d\d\."))
    expect(visitor("#arm-rows tr").nth(2)).to_contain_text(re.compile(r"random − skipwise.*\d points.*\d points"))
    visitor.reads("#verdicts p:first-child", re.compile(r"On weighted reward, \w+ is ahead of \w+ by .* points\. That"))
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
        overview["comparisons"][0]["difference"] = dict(zip(("weighted_reward", "skip_rate"), estimates, strict=True))
        visitor.page.route("**/overview", lambda route: route.fulfill(json=overview))
        visitor.reads("#verdicts p:first-child", on_reward)
        visitor.reads("#verdicts p:last-child", on_skips)
    visitor.reads("#arm-rows tr:last-child td:nth-child(3)", "-4.0 points -7.0 to -1.0")


def test_arms_that_events_name_are_compared_with_the_one_that_is_chosen(worker, visitor):
    skipping = {"control": 5, "ours": 1, "<b>theirs": 9}  # of ten listeners
    sent = [
        event(f"{arm}-{n}", type="skip" if n % 10 < skips else "play", arm=arm)
        for arm, skips in skipping.items()
        for n in range(100)
    ]
    assert worker("POST", "/v1/events", sent).status == 202
    verdicts = visitor("#verdicts")
    expect(verdicts).to_contain_text("On skip rate, ours is ahead of control by 40.0 points. That is beyond chance.")
    expect(verdicts).to_contain_text(
        "On skip rate, control is ahead of <b>theirs by 40.0 points. That is beyond chance."
    )
    visitor("#baseline").select_option("ours")
    expect(verdicts).to_contain_text("On skip rate, ours is ahead of <b>theirs by 80.0 points.")
    expect(visitor("#arm-rows")).to_contain_text(re.compile(r"control − ours\+40.0 points \+2\d.\d to \+5\d.\d"))
    assert worker.metric('skipwise_arm_skip_rate{arm="control",bound="value"}') == 0.5


def test_markup_in_a_title_or_a_name_stays_text(worker, visitor):
    assert worker("POST", "/v1/events", event(MARKUP, "odd", id="odd", title=MARKUP, artist="<b>")).status == 202
    visitor.follow(MARKUP)
    expect(visitor("#steps .track")).to_have_text(f"{MARKUP} <b>")
    expect(visitor("#session-title")).to_have_text(f"Session of {MARKUP}")
    assert (visitor.page.title(), visitor("main script, main img").count()) == ("Skipwise", 0)
