"""The listener's page, in a real browser, on a worker with a token."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from browsing import MARKUP, WIDTHS, Visitor, expect
from commands import read, until
from listening import ALL_TRACKS, artist_of, by, history
from serving import event, of

from skipwise.streams.topics import EVENTS, SERVED

TOKEN = "a-token-for-these-tests"
SEARCH = "Start a radio from an artist or a track"
both_ways = pytest.mark.parametrize("way", WIDTHS)


def title(track):
    return f"Song {track}"


@pytest.fixture(scope="module")
def worker(start_workers):
    [client] = start_workers({"web_token": TOKEN})
    tracks = [
        {"track": name, "artist": artist_of(name), "title": title(name), "duration_ms": 200_000, "tags": [name[:2]]}
        for name in ALL_TRACKS
    ]
    assert client("POST", "/v1/tracks", tracks).status == 202
    until(lambda: all(client("GET", f"/v1/tracks/{name.replace('/', '%2F')}").status == 200 for name in ALL_TRACKS))
    return client


@pytest.fixture
def way():
    return "mouse"


@pytest.fixture
def page(browser, worker, way):
    """A new listener's, opened with their own token."""
    with Visitor(browser, worker, way, "/listen") as visitor:
        visitor.listener = uuid.uuid4().hex
        visitor.enter("Your token", worker("POST", f"{of(visitor.listener)}/tokens").body["token"])
        visitor.reads("#who", f"Listening as {visitor.listener}")
        yield visitor


@pytest.fixture
def player(page):
    """With the radio on."""
    page.press("Start my radio")
    expect(page("#steps li")).to_have_count(1)
    return page


def playing(page):
    """The track's id, once the last action has gone through."""
    expect(page("#stop")).to_be_enabled()
    return page("#playing b").inner_text().removeprefix(title(""))


def told(worker, listener):
    records = (record.value for record in read(worker.cluster, EVENTS) if record.key == listener.encode())
    return list({each["id"]: each for each in map(json.loads, records)}.values())


def story(worker, listener):
    return [(each["track"], each["type"]) for each in told(worker, listener)]


def send(worker, events):
    assert worker("POST", "/v1/events", events).status == 202


@both_ways
def test_the_owner_of_a_history_finds_their_mixes_and_plays_as_themselves(browser, worker, way):
    name = f"owner by {way}"
    past = history(name, days=30)
    send(worker, past)
    with Visitor(browser, worker, way) as page:
        page.follow(name)
        page.reads("#session-title", name)
        page.press("Open their page", "link")
        page.reads("#who", f"Listening as {name}")
        page.reads("#meaning", re.compile("Attention is the chance that.*Weight is the chance that", re.DOTALL))
        mixes = until(lambda: worker.get(f"{of(name)}/mixes"))
        expect(page(".mix h3")).to_have_text([mix["name"] for mix in mixes])
        first = [pick["track"] for pick in mixes[0]["tracks"]]
        page.reads(".mix:first-child li:first-child", title(first[0]))
        assert len(told(worker, name)) == len(past)  # looking has sent nothing

        page.press(f"Play {mixes[0]['name']}")
        page.reads("#playing", title(first[0]))
        page.press("Skip")
        page.reads("#playing", title(first[1]))
        assert playing(page) == first[1] and page.picks() == first[2:12]

        artist = artist_of(first[1])
        page.reads("#related-title", f"Artists like {artist}")
        related = worker.get(f"/v1/artists/{artist}/similar")[0]["artist"]
        page.press(f"Radio from {related}")
        page.reads("#radio-title", f"Radio from {related}")
        assert by(related, [playing(page), *page.picks()]) >= 2
        expect(page("#away")).to_be_hidden()  # it would fill a real history with plays
    assert story(worker, name)[len(past) :][:4] == list(
        zip(first[:1] * 2 + first[1:2] * 2, ["start", "skip", "start", "stop"], strict=True)
    )


@both_ways
def test_what_is_up_next_plays_next_and_a_skip_makes_it_anew(worker, player):
    first, upcoming = playing(player), player.picks()
    assert len(upcoming) == 10 and first not in upcoming
    assert not re.search(r"\d\.\d", player("#picks").inner_text())  # no scores
    player.press("Play to the end")
    player.reads("#playing", title(upcoming[0]))
    player.press("Skip")
    expect(player("#steps li")).to_have_count(3)
    expect(player("#skip")).to_be_focused()
    third = playing(player)
    assert not {first, upcoming[0], third} & set(player.picks())
    player.press("Stop")
    expect(player("#begin")).to_be_focused()
    kinds = ["start", "play", "start", "skip", "start", "stop"]
    assert story(worker, player.listener) == list(zip([first] * 2 + upcoming[:1] * 2 + [third] * 2, kinds, strict=True))
    firsts = {
        each["id"]: each["tracks"][0]["track"] for each in (json.loads(r.value) for r in read(worker.cluster, SERVED))
    }
    assert all(firsts[each["recommendation"]] == each["track"] for each in told(worker, player.listener))


@both_ways
def test_a_radio_from_a_searched_track_outlives_a_reload(worker, page):
    page.enter(SEARCH, "no such words")
    page.reads("#search-note", "no artist or track like “no such words”")
    page("#search").clear()
    page.enter(SEARCH, "G3A1 11")
    page.press(f"{title('g3a1/11')} g3a1 track")
    expect(page("#steps li")).to_have_count(1)
    upcoming = playing(page) and page.picks()
    assert by("g3a1", upcoming) >= 2
    page.page.reload()
    page.reads("#radio-title", f"Radio from {title('g3a1/11')}")
    page.await_refreshes(2, "/session")
    assert (playing(page), page.picks()) == ("g3a1/11", upcoming)
    [start] = told(worker, page.listener)
    assert (start["type"], start["chosen"], start.get("recommendation")) == ("start", True, None)

    page.enter(SEARCH, "g1a2")
    page.press("g1a2 artist")
    page.reads("#radio-title", "Radio from g1a2")
    assert by("g1a2", [playing(page), *page.picks()]) >= 2


@both_ways
def test_a_double_click_dislikes_one_track_and_that_can_be_undone(worker, player, way):
    disliked = playing(player)
    if way == "mouse":
        player("#dislike").dblclick(delay=120)
    else:
        player.reach(player("#dislike"))
        player("#dislike").evaluate("button => { button.click(); setTimeout(() => button.click(), 300); }")
    expect(player("#undo")).to_be_visible()
    player.reads("#disliked", f"You won’t hear “{title(disliked)}” again.")
    expect(player("#dislike")).to_be_enabled()
    liked = playing(player)
    player.press("Like")
    expect(player("#like")).to_have_attribute("aria-pressed", "true")
    expect(player("#dislikes .track b")).to_have_text([title(disliked)])
    expect(player("#likes .track b")).to_have_text([title(liked)])
    player.press("Undo")
    expect(player("#dislikes")).to_have_text("None yet")
    expect(player("#disliked")).to_be_hidden()
    player.press(f"Undo the like of {title(liked)}")
    expect(player("#like")).to_have_attribute("aria-pressed", "false")
    assert worker.get(f"{of(player.listener)}/ratings") == {"likes": [], "dislikes": []}
    kinds = [kind for _, kind in story(worker, player.listener)]
    assert kinds == ["start", "dislike", "skip", "start", "like", "unrate", "unrate"] and playing(player) == liked


def test_what_another_player_plays_is_shown_and_can_be_rated(worker, page):
    send(worker, event(page.listener, "g2a2/2", "start"))
    page.reads("#radio-title", "Playing in your player")
    page.reads("#playing", title("g2a2/2"))
    expect(page("#skip")).to_be_hidden()
    page.press("Dislike")
    expect(page("#dislike")).to_have_attribute("aria-pressed", "true")
    assert story(worker, page.listener) == [("g2a2/2", "start"), ("g2a2/2", "dislike")]


@both_ways
def test_attention_reads_alike_in_the_header_and_the_row_and_changes_the_top_tracks(worker, page):
    """`wanted` always follows a skip, so somebody was there. `lullaby` has more plays, on autoplay."""
    awake, begin = [("dull", "skip"), ("wanted", "play")] * 9, datetime(2009, 5, 4, 20, tzinfo=UTC)
    tracks = [*awake, *((f"filler-{n}", "play") for n in range(30)), *[("lullaby", "play")] * 10, ("dull", "skip")]
    events = [event(page.listener, *each, at=begin + timedelta(minutes=3 * n)) for n, each in enumerate(tracks)]
    send(worker, events[:-1])
    page.reads("#history-totals", "49 plays and 9 skips")
    page.reads("#history-dates", "4 May 2009")
    page.reads("#by-plays li:nth-child(1)", re.compile("lullaby.*10 plays"))
    page.reads("#by-heard li:nth-child(1)", re.compile(r"wanted.*up 1.*9\.0 of 9"))
    expect(page("#steps li").first).to_contain_text("weight")
    asleep = page("#attention").inner_text().split()[-1]
    page.reads("#steps li:first-child .figure", f"attention {asleep}")
    assert int(asleep.rstrip("%")) < 40
    send(worker, events[-1])
    page.reads("#attention", "attention now 100%")
    page.reads("#steps li:first-child", re.compile("skip.*attention 100%"))
    for name in ("dull", "wanted", "lullaby", *(f"filler-{n}" for n in range(30))):
        worker("DELETE", f"/v1/tracks/{name}")


def test_each_guest_is_their_own_listener_and_may_walk_away(browser, worker):
    for _ in range(2):
        with Visitor(browser, worker, "mouse", "/listen") as guest:
            guest.enter("Your token", TOKEN)
            guest.press("Be a new listener", "link")
            guest.reads("#session-note", "You have played nothing yet")
            guest.press("Start my radio")
            guest.press("Walk away")
            expect(guest("#timeline .bar.play").nth(2)).to_be_attached()
            guest.press("Come back")
            guest.press("Switch listener")
            guest.enter("Who is listening?", "nobody")
            guest.reads("#session-note", "Nothing that “nobody” has played is known")


def test_a_listeners_token_opens_their_own_page_alone_until_it_is_revoked(worker, page):
    for path in ("/", f"/listen?{urlencode({'listener': 'ana'})}"):
        page.page.goto(worker.url + path)
        page.reads("#who", f"Listening as {page.listener}")
        expect(page("#to-dashboard")).to_be_hidden()
    assert worker("DELETE", f"{of(page.listener)}/tokens").status == 200
    page.reads("#token-trouble", "That token is not known here")


def test_an_error_stays_until_the_next_action_and_a_reload_loses_nothing(worker, player):
    first = playing(player)
    for path in ("**/events", "**/session?after=*"):
        player.page.route(path, lambda route: route.fulfill(status=503, json={"error": "Kafka did not confirm it"}))
    player.press("Play to the end")
    player.reads("#trouble", "failed: Kafka did not confirm it")
    player.page.reload()
    player.reads("#trouble", "failed: Kafka did not confirm it")
    player.page.unroute_all()
    player.reads("#trouble", "failed at first (Kafka did not confirm it), but has now gone through")
    player.press("Skip")
    expect(player("#trouble")).to_be_hidden()
    expect(player("#steps .pill")).to_have_text(["begun", "skip", "play"])
    assert worker.get(f"{of(player.listener)}/session")["steps"][0]["track"] == first


@pytest.mark.parametrize("path", ["**/events", "**/session?after=*"])
def test_a_skip_whose_reply_is_lost_moves_on_and_counts_once(player, path):
    first = playing(player)
    player.page.route(path, lambda route: route.fetch() and route.abort(), times=1)
    player.press("Skip")
    player.reads("#trouble", "has now gone through")
    expect(player("#steps .pill")).to_have_text(["begun", "skip"])
    assert playing(player) != first


def test_markup_in_a_title_or_a_name_stays_text(browser, worker):
    send(worker, [event(MARKUP, "odd", kind, title=MARKUP, artist="<b>") for kind in ("play", "like")])
    with Visitor(browser, worker, "mouse", f"/listen?{urlencode({'listener': MARKUP})}") as page:
        page.enter("Your token", TOKEN)
        for part in ("#steps", "#by-plays", "#likes"):
            expect(page(f"{part} .track")).to_have_text(f"{MARKUP} <b>")
        expect(page("#who")).to_have_text(f"Listening as {MARKUP}")
        assert (page.page.title(), page("body script, main img").count()) == ("Your music · Skipwise", 0)
