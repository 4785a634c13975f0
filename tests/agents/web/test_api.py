"""Two real workers: `local` has no token, `locked` has one."""

import json
import resource
import socket
import time
from collections import Counter
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import cycle
from urllib.parse import quote

import psutil
import pytest
from commands import finish, read, start, until
from jsonschema import Draft202012Validator
from kafka.admin import ConfigResource
from openapi_spec_validator import validate
from serving import FILES, Answer, Client, event, new_cluster, of, workers

from skipwise.agents.runtime.lease import MAX_READS
from skipwise.schemas.web import MAX_BODY_BYTES, Web
from skipwise.streams.broker import free_port
from skipwise.streams.connection import admin
from skipwise.streams.topics import EVENTS, LISTENERS, SERVED, SESSIONS_TABLE, TRACKS, partition_of

TOKEN = "a-token-for-these-tests"
RATE = 60
ODD_IDS = ["AC/DC", "a%2Fb", "{x} y+z?#", "Björk 🎵", "..", "line\nbreak", "🎵" * 512]


@pytest.fixture(scope="module")
def cluster(broker):
    return new_cluster(broker)


@pytest.fixture(scope="module")
def both(cluster, tmp_path_factory):
    webs = Web(free_port()), Web(free_port(), web_token=TOKEN, web_rate=RATE, web_idle_seconds=2)
    with workers(cluster, tmp_path_factory.mktemp("workers"), *webs) as clients:
        for number in range(30):
            assert clients[0]("PUT", f"/v1/tracks/t-{number}", {"artist": f"Band {number // 3}"}).status == 202
        until(lambda: all(client("GET", f"/v1/tracks/t-{n}").status == 200 for client in clients for n in range(30)))
        yield clients


@pytest.fixture
def local(both):
    return both[0]


@pytest.fixture
def locked(both):
    return both[1]


@pytest.fixture
def many_files(both):
    """Lets the test itself open thousands of connections. Afterwards, the workers' allowances have refilled."""
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual[0], 4000), usual[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    time.sleep(1)


def test_either_worker_answers_for_a_listener_of_any_partition(cluster, local, locked):
    listeners = {partition_of(name.encode(), cluster.partitions): name for name in map(str, range(40))}
    assert len(listeners) == cluster.partitions
    for listener in listeners.values():
        play, skip = event(listener, "t-2"), event(listener, "t-3", "skip")
        assert local("POST", "/v1/events", [play, skip])[:2] == (202, {"accepted": 2})
        lists = [client.get(f"{of(listener)}/next?after={skip['id']}") for client in (local, locked)]
        for found in lists:
            tracks = {pick["track"] for pick in found["tracks"]}
            assert (found["listener"], found["after"], len(tracks)) == (listener, skip["id"], 10)
            assert not tracks & {"t-2", "t-3"}
        for client in (local, locked):
            steps = client.get(f"{of(listener)}/session")["steps"]
            assert [(step["track"], step["type"]) for step in steps] == [("t-2", "play"), ("t-3", "skip")]
            ranked = client("POST", f"{of(listener)}/rank", {"tracks": ["unknown", "t-5", "t-6", "t-5"]}).body["tracks"]
            assert sorted(pick["track"] for pick in ranked) == ["t-5", "t-6", "unknown"]
            assert ranked[0]["score"] >= ranked[1]["score"] and ranked[2]["reason"] == "unavailable"
    until(lambda: local.get("/v1/overview")["events"] == locked.get("/v1/overview")["events"] >= 8)


def test_a_repeated_send_counts_once_and_a_forgotten_listener_is_gone(cluster, local, locked):
    first, last = event("leaving"), event("leaving", "t-2")
    assert local("PUT", of("leaving"), {"age": 31}).status == 202
    for each in (first, first, last):
        assert local("POST", "/v1/events", each).status == 202
    assert len(locked.get(f"{of('leaving')}/session?after={last['id']}")["steps"]) == 2
    assert locked("DELETE", of("leaving")).status == 202
    until(lambda: local.get(f"{of('leaving')}/session")["steps"] == [])
    profiles = [record for record in read(cluster, LISTENERS) if record.key == b"leaving"]
    assert [record.value for record in profiles if record.value] == [b'{"listener":"leaving","age":31}']
    assert not any({record.partition: record.value for record in profiles}.values())  # each ends in a tombstone
    until(lambda: all("leaving" not in client.get("/v1/overview")["listeners"] for client in (local, locked)), 5)


def test_reading_alone_brings_about_the_checkpoint_that_frees_memory(cluster, local):
    until(lambda: "kafka_consumergroup_group_sum_lag" in local.get("/metrics"))
    until(lambda: local.metric("kafka_consumergroup_group_sum_lag") == 0)
    before = len(read(cluster, SESSIONS_TABLE))
    for _ in range(MAX_READS):
        local.get(f"{of('reader')}/next")
    until(lambda: len(read(cluster, SESSIONS_TABLE)) > before, 20)


def names(recommendation):
    return [pick["track"] for pick in recommendation["tracks"]]


def test_a_query_is_obeyed_and_recorded_whichever_worker_is_asked(cluster, both):
    query = {"count": 4, "seed_artists": ["Band 2"], "blocked_tracks": ["t-6"], "blocked_artists": ["Band 3"]}
    lists = [client("POST", f"{of('asker')}/next", query).body for client in both]
    assert {"t-7", "t-8"} & {*names(lists[0])} and len({*names(lists[0])} & {*names(lists[1])}) <= 2
    for found in lists:
        assert len(names(found)) == 4
        assert not {"t-6", "t-9", "t-10", "t-11"} & set(names(found))
        assert 0 < found["probability"] < 1
    lists.append(both[0]("POST", f"{of('asker')}/next").body)  # no body is the empty query
    session = both[1]("POST", f"{of('asker')}/session", query).body
    both[0].get(f"{of('asker')}/next")
    *recorded, last = [json.loads(record.value) for record in read(cluster, SERVED) if record.key == b"asker"]
    assert recorded == lists and len({each["id"] for each in (*lists, last)}) == 4
    assert (last["id"], last["tracks"]) == (session["recommendation"], session["picks"])
    assert session["tracks"][last["tracks"][0]["track"]]["artist"].startswith("Band") and not session["known"]


def test_a_list_is_for_the_time_of_the_event_named_in_after_or_else_for_now(local):
    assert local("PUT", "/v1/tracks/later", {"released": "2015-01-01T00:00:00Z", "tags": ["dated"]}).status == 202
    until(lambda: local("GET", "/v1/tracks/later").status == 200)
    old = event("traveller", at="2009-05-04T23:08:57Z")
    assert local("POST", "/v1/events", old).status == 202

    def offered(after="", **query):
        return names(local("POST", f"{of('traveller')}/next{after}", {"require_tags": ["dated"], **query}).body)

    assert offered(f"?after={old['id']}") == []
    assert offered() == ["later"]
    assert offered(f"?after={old['id']}", at="2016-01-01T00:00:00Z") == ["later"]
    assert offered(at="2014-01-01T00:00:00Z") == []
    like = event("traveller", type="like", at="2016-05-04T23:08:57Z")
    assert local("POST", "/v1/events", like).status == 202
    assert (offered(f"?after={like['id']}"), offered(f"?after={old['id']}")) == (["later"], [])


def test_similar_tracks_and_search(both):
    for name, title, vector in [("near", "Jóga", [1, 0.1]), ("nearer", "Hunter", [1, 0]), ("far", "Joga II", [-1, 0])]:
        assert both[0]("PUT", f"/v1/tracks/{name}", {"title": title, "vector": vector}).status == 202
    for client in both:
        until(lambda c=client: all(c("GET", f"/v1/tracks/{n}").status == 200 for n in ("near", "nearer", "far")))
        assert names(client.get("/v1/tracks/near/similar?count=1")) == ["nearer"]
        assert [track["track"] for track in client.get("/v1/search?q=JOGA")["tracks"]] == ["near", "far"]
        assert client.get("/v1/search?q=band+7&count=1")["artists"] == ["Band 7"]
    assert both[0]("PUT", "/v1/tracks/longer", {"vector": [1, 0, 0]}).status == 202
    until(lambda: both[1]("GET", "/v1/tracks/longer").body.get("vector") == [1, 0, 0])
    assert names(both[1].get("/v1/tracks/near/similar?count=1")) == ["nearer"]
    assert both[1].metric("skipwise_unused_vectors") == 1


def test_tracks_in_bulk(local):
    tracks = [{"track": f"bulk-{n}", "artists": ["A", "B"], "album": "L", "released": 2019} for n in range(3)]
    refused = local("POST", "/v1/tracks", [*tracks, {"track": "bad", "released": "soon"}])
    assert refused.status == 400 and "$[3]" in refused.body["error"]
    assert local("POST", "/v1/tracks", tracks[1:]).body == {"accepted": 2}
    found = until(lambda: local("GET", "/v1/tracks/bulk-2").body.get("released"))
    assert (found, local("GET", "/v1/tracks/bulk-0").status) == ("2019-01-01T00:00:00Z", 404)


def test_a_misspelt_filter_in_a_profile_is_an_error(local):
    refusal = local("PUT", of("careful"), {"exclude_tag": ["explicit"]})
    assert refusal.status == 400 and "did you mean `exclude_tags`?" in refusal.body["error"]


def test_a_retired_track_is_not_offered(local):
    track = local.get(f"{of('new')}/next")["tracks"][0]["track"]
    assert local("DELETE", f"/v1/tracks/{track}").status == 202
    until(lambda: track not in [pick["track"] for pick in local.get(f"{of('new')}/next")["tracks"]])
    until(lambda: local("GET", f"/v1/tracks/{track}").status == 404)
    assert local("PUT", f"/v1/tracks/{track}", {}).status == 202
    until(lambda: local("GET", f"/v1/tracks/{track}").status == 200)


@pytest.mark.parametrize("name", ODD_IDS, ids=range(len(ODD_IDS)))
def test_any_text_is_an_id(local, locked, name):
    path = f"/v1/tracks/{quote(name, safe='')}"
    assert local("PUT", path, {"title": name}).status == 202
    assert until(lambda: local("GET", path).body.get("track")) == name
    assert local("POST", "/v1/events", event(name, name, id=name)).status == 202
    for client in (local, locked):
        session = client.get(f"{of(name)}/session?after={quote(name, safe='')}")
        assert (session["listener"], [step["track"] for step in session["steps"]]) == (name, [name])


@pytest.mark.parametrize(
    ("method", "path", "body", "headers", "status", "words"),
    [
        ("POST", "/v1/events", b"{", {}, 400, "not JSON"),
        ("POST", "/v1/events", b'{"id": "\xff"}', {}, 400, "not JSON"),
        ("POST", "/v1/events", b'{"x":' + b"[" * 100_000, {}, 400, "not JSON"),
        ("POST", "/v1/events", [event("bad"), event("bad", type="pause")], {}, 400, "$[1].type"),
        ("POST", "/v1/events", [event("bad"), event("bad", at="2099-01-01T00:00:00Z")], {}, 400, "future"),
        ("POST", "/v1/events", event("bad", at="2009-05-04T23:08:57"), {}, 400, "timezone"),
        ("POST", "/v1/events", [], {}, 400, "length >= 1"),
        ("POST", "/v1/events", [event("bad")] * 1001, {}, 400, "1000"),
        ("POST", "/v1/events", None, {"Content-Length": str(MAX_BODY_BYTES + 1)}, 413, "1,048,576"),
        ("POST", "/v1/events", (b" " * MAX_BODY_BYTES, b"[]"), {}, 413, "1,048,576"),
        ("POST", "/v1/events", event("bad"), {"Content-Type": "text/plain"}, 415, "application/json"),
        ("POST", "/v1/events", event("bad"), {"Origin": "http://elsewhere.example"}, 403, "other sites"),
        ("POST", "/v1/events", event("bad"), {"Origin": "null"}, 403, "other sites"),
        ("GET", "/v1/overview", None, {"Host": "127.0.0.1.elsewhere.example"}, 403, "Host"),
        ("POST", "/v1/listeners/bad/rank", {"tracks": ["t"] * 101}, {}, 400, "100"),
        ("POST", "/v1/listeners/bad/next", {"seed_artist": ["Low"]}, {}, 400, "seed_artist"),
        ("POST", "/v1/listeners/bad/next", {"count": 101}, {}, 400, "100"),
        ("POST", "/v1/listeners/bad/next", {"seed_artists": ["Nobody"]}, {}, 400, "none of the seeds"),
        ("GET", "/v1/tracks/t-1/similar?count=0", None, {}, 400, "count"),
        ("GET", "/v1/tracks/bad/similar", None, {}, 404, "no such track"),
        ("PUT", "/v1/tracks/bad", {"track": "other"}, {}, 400, "differs"),
        ("PUT", "/v1/tracks/bad", {"duration_ms": -1}, {}, 400, "duration_ms"),
        ("PUT", "/v1/tracks/bad", [], {}, 400, "object"),
        ("GET", "/v1/listeners/%FF/next", None, {}, 400, "UTF-8"),
        ("GET", f"/v1/listeners/{'x' * 513}/next", None, {}, 400, "512"),
        ("GET", "/v1/listeners/bad/next?afetr=e", None, {}, 400, "afetr"),
        ("GET", "/v1/listeners/bad/next?after=never-sent", None, {}, 504, "not applied"),
        ("GET", "/v1/events", None, {}, 405, "method not allowed"),
        ("GET", "/static/../service.py", None, {}, 404, "openapi.json"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_bad_request_gets_its_cause_and_sends_nothing(cluster, local, method, path, body, headers, status, words):
    answer = local(method, path, body, headers)
    assert answer.status == status
    assert words in answer.body["error"]
    if method != "GET":
        assert b"bad" not in {record.key for record in read(cluster, EVENTS if method == "POST" else TRACKS)}


def test_unknown_fields_are_accepted_and_named(local):
    events = [event("typist", playedms=3), event("typist", source="radio", playedms=4)]
    assert local("POST", "/v1/events", events)[:2] == (202, {"accepted": 2, "ignored": ["playedms", "source"]})
    assert local("PUT", "/v1/tracks/t-typed", {"class": "a", "tag": "b"}).body == {"accepted": 1, "ignored": ["tag"]}
    assert local("PUT", of("typist"), {"blocked": []}).body["ignored"] == ["blocked"]
    ranked = local("POST", f"{of('typist')}/rank", {"tracks": ["t-1"], "count": 1}).body
    assert (ranked["tracks"][0]["track"], ranked["ignored"]) == ("t-1", ["count"])


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\n"])
def test_a_connection_without_a_whole_request_is_closed(locked, sent):
    with socket.create_connection(("127.0.0.1", locked.port), timeout=60) as connection:
        connection.sendall(sent)
        assert connection.recv(1) == b""


def test_idle_connections_neither_use_up_the_workers_files_nor_keep_others_out(local, many_files):
    logged, process = len(local.child.output()), psutil.Process(local.child.pid)
    with ExitStack() as stack:
        for _ in range(FILES + 200):
            stack.enter_context(socket.create_connection(("127.0.0.1", local.port), timeout=60)).sendall(b"GET ")
        last = event("patient")
        assert local("POST", "/v1/events", last).status == 202
        assert local.get(f"{of('patient')}/next?after={last['id']}")["tracks"]
        assert process.num_fds() < FILES / 2
    assert "WARNING" not in local.child.output()[logged:]


def burst(clients, paths):
    """Sends every request, each on a connection of its own, before it reads any answer."""
    with ExitStack() as stack:
        sent = []
        for client, path in zip(cycle(clients), paths):
            sent.append(stack.enter_context(closing(HTTPConnection("127.0.0.1", client.port, timeout=60))))
            sent[-1].request("GET", path, headers={"Authorization": f"Bearer {TOKEN}", "Connection": "close"})
        responses = [stack.enter_context(connection.getresponse()) for connection in sent]
        return [Answer(response.status, response.read(), response.headers) for response in responses]


def test_in_a_burst_every_request_is_answered_or_told_to_slow_down(both, many_files):
    answers = burst(both, [f"{of(str(n))}/next" for n in range(3000)])
    assert {answer.status for answer in answers} == {200, 429}


def test_questions_that_must_wait_are_limited_wherever_they_are_answered(local, many_files):
    """They are fewer than the rate allows, and half of the listeners are the other worker's."""
    answers = burst([local], [f"{of(str(n))}/next?after=never-sent" for n in range(400)])
    statuses = Counter(answer.status for answer in answers)
    assert statuses[429] >= 200 and statuses[504] >= 32


def test_a_send_that_kafka_refuses_is_not_confirmed(cluster, local):
    with admin(cluster) as client:
        client.alter_configs([ConfigResource("TOPIC", LISTENERS.name(cluster), {"max.message.bytes": "500"})])
    until(lambda: local("PUT", of("far"), {"country": "x" * 1000}).status == 503, 10)


def test_every_route_with_data_needs_the_token(local, locked):
    open_to_all = set()
    for path, operations in local.get("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            for token in ("", TOKEN[:-1], TOKEN + "é"):
                status = Client(locked.port, token)(
                    method.upper(), path.format(listener="a", track="a", artist="a")
                ).status
                assert status == (401 if operation["security"] else 200)
            open_to_all |= set() if operation["security"] else {path}
    assert open_to_all == {"/healthz", "/readyz", "/1/validate-token"}
    assert locked("GET", "/v1/tracks/t-1", headers={"Host": "music.example"}).status == 200


def test_the_description_is_valid_and_the_answers_follow_it(local):
    description = local.get("/openapi.json")
    validate(description)
    bodies = {"send_events": event("ana"), "rank": {"tracks": ["t-1"]}, "put_listener": {}, "put_track": {}}
    bodies["put_tracks"] = [{"track": "t-28", "released": 2019}, {"track": "t-27", "released": "2019-05-17"}]
    recording = {"recording_mbid": "0b5ba1d5-5f5f-4a0e-9c0e-3f1f3c2a7b11"}
    listen = {"track_metadata": {"artist_name": "Low", "track_name": "Words", "additional_info": recording}}
    bodies["submit_listens"] = {"listen_type": "playing_now", "payload": [listen]}
    bodies |= {"recording_feedback": recording | {"score": 1}, "issue_token": {"name": "phone"}}
    bodies |= {"change_listener": {"age": 31, "country": None}, "merge": {"into": "the account"}}
    scrobbler = Client(local.port, local("POST", f"{of('scrobbler')}/tokens").body["token"])
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            body = bodies.get(operation["operationId"], {"count": 3} if "requestBody" in operation else None)
            answer = (scrobbler if path.startswith("/1/") else local)(
                method.upper(),
                path.format(
                    listener="guest" if "merge" in path else "ana",
                    track="t-3" if "similar" in path else "t-29",
                    artist="Band%201",
                ),
                body,
            )
            assert answer.status < 300
            for value, part in (
                (body, operation.get("requestBody")),
                (answer.body, operation["responses"][str(answer.status)]),
            ):
                for media in part["content"].values() if part else ():
                    Draft202012Validator(media["schema"] | {"components": description["components"]}).validate(value)


def test_a_port_in_use_is_one_line(cluster, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = finish(start("worker", "--data-dir", tmp_path, "--web-port", port, cluster=cluster))
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"port {port} (address already in use)" in line


def test_over_the_rate_requests_are_refused_but_probes_are_not(locked, many_files):
    answers = burst([locked], ["/v1/tracks/t-1", "/healthz"] * 5 * RATE)
    refusals = [answer for answer in answers[::2] if answer.status != 200]
    assert {(each.status, each.headers["Retry-After"]) for each in refusals} == {(429, "1")}
    assert b"--web-rate" in refusals[0].body
    assert {answer.status for answer in answers[1::2]} == {200}
