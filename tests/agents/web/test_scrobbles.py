"""ListenBrainz's API on two real workers, with its own client. `other` stands for the server that they pass on to."""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import pytest
from commands import until
from liblistenbrainz import Listen, ListenBrainz
from liblistenbrainz.errors import InvalidAuthTokenException, ListenBrainzAPIException
from serving import Client, of

LIBRARY = [
    {"track": "low/words.flac", "artist": "Low", "title": "Words", "duration_ms": 345_000},
    {"track": "low/fear.flac", "artist": "Low", "title": "Fear", "duration_ms": 132_000},
    {"track": "bjork/joga.flac", "artist": "Björk", "title": "Jóga", "duration_ms": 305_000},
]
WORDS, FEAR, JOGA = (track["track"] for track in LIBRARY)
THEIRS = "their-token-at-the-other-server"
SUBMIT = "/1/submit-listens"


class OtherServer(BaseHTTPRequestHandler):
    def do_GET(self):
        body, token = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.headers["Authorization"]
        self.server.seen.append((self.path, token, body and json.loads(body)))
        valid = token == f"Token {THEIRS}"
        status = self.server.status if valid or "validate" in self.path else 401
        reply = {"status": "ok", "valid": valid} if status == 200 else {"code": status, "error": f"no to {token}"}
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def other():
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherServer) as server:
        server.seen, server.status = [], 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def both(start_workers, other):
    clients = start_workers({"listenbrainz_url": f"http://127.0.0.1:{other.server_port}/1/"}, {})
    assert clients[0]("POST", "/v1/tracks", LIBRARY).status == 202
    until(lambda: all(len(client.get("/v1/search?q=o")["tracks"]) == len(LIBRARY) for client in clients))
    return clients


class Scrobbler:
    """A new listener's. Its requests go to the workers in turn."""

    def __init__(self, workers, joined=""):
        self.name, self.worker = uuid.uuid4().hex, workers[0]
        self.token = self.worker("POST", f"{of(self.name)}/tokens").body["token"] + joined
        clients = [ListenBrainz(worker.url) for worker in workers]
        for client in clients:
            client.set_auth_token(self.token)
        self._clients = cycle(clients)

    def __getattr__(self, name):
        return getattr(next(self._clients), name)

    def post(self, body, path=SUBMIT):
        return Client(self.worker.port)("POST", path, body, {"Authorization": f"tOkEn {self.token}"})

    def steps(self):
        return [(step["track"], step["type"]) for step in self.worker.get(f"{of(self.name)}/session")["steps"]]

    def ratings(self):
        found = self.worker.get(f"{of(self.name)}/ratings")
        return [[each["track"] for each in found[kind]] for kind in ("likes", "dislikes")]


@pytest.fixture
def scrobbler(both):
    return Scrobbler(both)


def listen(title, artist="Low", ago=None, **info):
    return Listen(title, artist, None if ago is None else int(time.time()) - ago, additional_info=info)


def submission(kind, *listens):
    return {"listen_type": kind, "payload": [each._to_submit_payload() for each in listens]}


def test_a_token_is_validated_and_a_bad_one_is_no_error(both, scrobbler):
    reply = both[1].get(f"/1/validate-token?token={scrobbler.token}")
    assert reply == {"code": 200, "message": "Token valid.", "valid": True, "user_name": scrobbler.name}
    client = ListenBrainz(both[0].url)
    with pytest.raises(InvalidAuthTokenException):
        client.set_auth_token(scrobbler.token[:-1])
    with pytest.raises(ListenBrainzAPIException) as refusal:
        client.submit_single_listen(listen("Words", ago=0))
    assert refusal.value.status_code == 401 and "skipwise token" in refusal.value.message


def test_a_player_in_another_sites_page_may_scrobble_and_do_nothing_else(both, other, scrobbler, browser):
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{other.server_port}/validate")
    send = """([url, token, body]) => fetch(url, {method: "POST", headers: {Authorization: `Token ${token}`}, body})
        .then((response) => response.status, () => "refused")"""
    body = json.dumps(submission("single", listen("Words", ago=0)))
    found = [page.evaluate(send, [both[1].url + path, scrobbler.token, body]) for path in (SUBMIT, "/v1/events")]
    page.close()
    assert found == [200, "refused"] and scrobbler.steps() == [(WORDS, "play")]


def test_names_are_matched_skips_inferred_and_repeats_counted_once(scrobbler):
    heard = listen("words - 2011 Remaster", "LOW", ago=0)
    for _ in range(2):
        assert scrobbler.submit_playing_now(listen("Words")) == {"status": "ok"}
    assert scrobbler.steps() == [(WORDS, "start")]
    for _ in range(2):
        scrobbler.submit_single_listen(heard)
        scrobbler.submit_playing_now(listen("Words"))
    scrobbler.submit_playing_now(listen("Joga", "Bjork"))
    scrobbler.submit_playing_now(listen("Fear"))
    assert scrobbler.steps() == [(WORDS, "play"), (JOGA, "skip"), (FEAR, "start")]
    scrobbler.submit_single_listen(listen("Jóga", "Björk", ago=0))  # dated at its stop, and sent after the next start
    scrobbler.submit_multiple_listens([heard])
    scrobbler.submit_single_listen(listen("Fear", ago=0, duration_played=40))
    assert scrobbler.steps() == [(WORDS, "play"), (JOGA, "skip"), (FEAR, "skip")]


def test_a_track_that_the_catalogue_lacks_joins_it_once(scrobbler):
    mbid = str(uuid.uuid4())
    scrobbler.submit_playing_now(listen("Unheard Of", "Nobody", duration="215", tracknumber="3/12", tags=7))
    scrobbler.submit_single_listen(listen("Unheard Of", "Nobody", ago=0, recording_mbid=mbid))
    [track] = [
        each
        for each in scrobbler.worker.get(f"{of(scrobbler.name)}/session")["tracks"].values()
        if each["artist"] == "Nobody"
    ]
    assert (track["title"], track["duration_ms"], track["track_number"]) == ("Unheard Of", 215_000, 3)
    assert scrobbler.steps() == [("Nobody — Unheard Of", "play")]


def test_an_import_of_a_thousand_listens_counts_once(scrobbler):
    listens = [listen(f"Song {n % 300}", f"Band {n % 30}", ago=400 * n) for n in range(1000)]
    for part in (listens, listens[::-1], [listen("Words", ago=-5)]):
        scrobbler.submit_multiple_listens(part)
    until(lambda: scrobbler.steps()[-1:] == [(WORDS, "play")])
    assert scrobbler.worker.get(f"{of(scrobbler.name)}/summary")["plays"] == 1001


def test_feedback_rates_the_track_that_a_listen_named(scrobbler):
    mbid = str(uuid.uuid4())
    with pytest.raises(ListenBrainzAPIException) as refusal:
        scrobbler.submit_user_feedback(1, mbid)
    assert refusal.value.status_code == 404
    scrobbler.submit_playing_now(listen("Words", recording_mbid=mbid))
    for score, expected in [(1, [[WORDS], []]), (-1, [[], [WORDS]]), (0, [[], []])]:
        scrobbler.submit_user_feedback(score, mbid.upper())
        until(lambda wanted=expected: scrobbler.ratings() == wanted)
    msid = scrobbler.post(submission("playing_now", listen("Fear")), f"{SUBMIT}?return_msid=true").body[
        "recording_msid"
    ]
    assert scrobbler.post({"score": 1, "recording_msid": msid}, "/1/feedback/recording-feedback").status == 200
    until(lambda: scrobbler.ratings() == [[FEAR], []])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"{", "not JSON"),
        (submission("single"), "length >= 1"),
        (submission("single", listen("Words")), "listened_at"),
        (submission("playing_now", listen("Words"), listen("Fear")), "one listen"),
        (submission("import", listen("Words", ago=9), listen(" ", ago=5)), "$.payload[1].track_metadata.track_name"),
        (submission("import", listen("Words", ago=9), listen("Fear", ago=-86_400)), "in the future"),
        (submission("single", Listen("Words", "Low", 1_700_000_000_000)), "$.payload[0].listened_at"),
        (submission("import", *[listen("Words", ago=9)] * 1001), "1000"),
    ],
    ids=range(8),
)
def test_a_bad_submission_gets_its_cause_and_changes_nothing(scrobbler, body, words):
    refusal = scrobbler.post(body)
    assert refusal.status == refusal.body["code"] == 400 and words in refusal.body["error"]
    scrobbler.submit_single_listen(listen("Jóga", "Björk", ago=0))
    assert scrobbler.steps() == [(JOGA, "play")]


def test_listens_are_passed_on_with_the_listeners_own_token_there(both, other):
    other.seen = []
    Scrobbler(both).submit_single_listen(listen("Words", ago=0))
    assert other.seen == []
    scrobbler = Scrobbler(both[:1], f":{THEIRS}")
    body = submission("single", listen("Words", ago=0, anything=["at", "all"]))
    for status, ours in [(500, 503), (429, 503), (307, 503), (400, 400), (200, 200)]:
        other.status, other.seen = status, []
        answer = scrobbler.post(body)
        assert answer.status == answer.body.get("code", 200) == ours and THEIRS not in json.dumps(answer.body)
        assert other.seen == [(SUBMIT, f"Token {THEIRS}", body)]
    assert scrobbler.steps() == [(WORDS, "play")]
    log = both[0].worker.child.output()
    assert "cannot pass a scrobble on" in log and THEIRS not in log
    for workers, joined in [(both[:1], ":wrong"), (both[1:], f":{THEIRS}")]:  # the second has no address to pass on to
        with pytest.raises(InvalidAuthTokenException):
            Scrobbler(workers, joined)


def test_while_the_listeners_worker_is_away_scrobblers_are_told_to_try_again(both):
    scrobblers, body = [Scrobbler(both) for _ in range(12)], submission("single", listen("Words", ago=0))
    with both[1].worker.paused():
        scrobbler, refusal = next((each, answer) for each in scrobblers if (answer := each.post(body)).status != 200)
    assert refusal.status == refusal.body["code"] == 503
    until(lambda: scrobbler.post(body).status == 200)
    assert until(lambda: scrobbler.worker("GET", f"{of(scrobbler.name)}/summary").body.get("plays")) == 1
