"""Listeners' tokens, on two real workers: `locked` has a token of its own, and `local` needs none."""

import json
import os
import re
import subprocess

import pytest
from commands import SKIPWISE, finish, read, start, until
from serving import Client, event, of

from skipwise import Recommender
from skipwise.streams.topics import EVENTS, TOKENS

TOKEN = "a-token-for-these-tests"
OPERATORS_ALONE = re.compile(r"/metrics|/v1/overview|/v1/listeners/{listener}/(tokens|merge)")


@pytest.fixture(scope="module")
def both(start_workers):
    clients = start_workers({"web_token": TOKEN}, {})
    assert clients[0]("PUT", "/v1/tracks/t-1", {"artist": "Low"}).status == 202
    until(lambda: all(client("GET", "/v1/tracks/t-1").status == 200 for client in clients))
    return clients


@pytest.fixture
def locked(both):
    return both[0]


def command(worker, *words, token=TOKEN):
    arguments = [SKIPWISE, "token", *words, "--url", worker.url]
    return subprocess.run(arguments, env=os.environ | {"SKIPWISE_WEB_TOKEN": token}, capture_output=True, text=True)


def issue(worker, listener, **body):
    return worker("POST", f"{of(listener)}/tokens", body).body["token"]


def statuses(workers, token, listener):
    return {Client(worker.port, token)("GET", f"{of(listener)}/summary").status for worker in workers}


def naming_places(description, operation):
    """Each parameter, and each field of the body, that can name a listener."""
    body = json.dumps(operation.get("requestBody", {}))
    for name in re.findall(r"#/components/schemas/(\w+)", body):
        body += json.dumps(description["components"]["schemas"][name])
    fields = [("body", name) for name in ("listener", "into") if f'"{name}": {{' in body]
    return [(each["in"], each["name"]) for each in operation["parameters"] if each["name"] == "listener"] + fields


@pytest.mark.parametrize("library", [False, True])
def test_a_listeners_token_reaches_no_other_listener_through_any_route(both, locked, library):
    secret = event("victim", "t-1")
    assert locked("POST", "/v1/events", secret).status == 202
    before = locked.get(f"{of('victim')}/session?after={secret['id']}")["steps"]
    description, checked = locked.get("/openapi.json"), 0
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            if not operation["security"]:
                continue
            schemes = {name for each in operation["security"] for name in each}
            opens = "listener" in schemes or (library and "library" in schemes)
            assert bool(schemes & {"listener", "library"}) != bool(OPERATORS_ALONE.fullmatch(path)), path
            checked += 1
            own = f"caller-{library}-{checked}"  # since one route erases them
            token = issue(locked, own, library=library)
            places = naming_places(description, operation)
            for worker in both:
                for victim_at in [*places, None]:
                    named = {place: "victim" if place == victim_at else own for place in places}
                    url = re.sub(r"{\w+}", "t-2", path.replace("{listener}", named.get(("path", "listener"), "")))
                    url += "".join(f"?{name}={who}" for (part, name), who in named.items() if part == "query")
                    body = {name: who for (part, name), who in named.items() if part == "body"}
                    body = event(own) | body if path == "/v1/events" else body
                    answer = Client(worker.port, token)(
                        method.upper(), url, body if "requestBody" in operation else None
                    )
                    assert "victim" not in json.dumps(answer.body)
                    if not opens or victim_at:
                        differs = answer.status == 400 and "differs" in answer.body["error"]
                        assert answer.status == 403 or differs, (method, url, body, answer.body)
                    else:
                        assert answer.status not in (401, 403, 500), (method, url, answer.body)
                if method == "delete":
                    own += "-again"
                    token = issue(locked, own, library=library)
    assert checked >= 20
    assert [record.key for record in read(locked.cluster, EVENTS)].count(b"victim") == len(before)
    assert len(locked.get(f"{of('victim')}/session")["steps"]) == len(before)


def test_one_event_of_another_listener_refuses_the_whole_list(locked):
    player = Client(locked.port, issue(locked, "mixer"))
    assert player("POST", "/v1/events", [event("mixer"), event("Mixer")]).status == 403
    assert not {b"mixer", b"Mixer"} & {record.key for record in read(locked.cluster, EVENTS)}


def test_the_command_makes_lists_and_revokes_tokens_that_hold_on_every_worker(both, locked):
    name = "AC/DC fan 🎵"
    phone = command(locked, name, "--name", "phone").stdout.strip()
    desk = json.loads(command(locked, name, "--library", "--json").stdout)
    assert statuses(both, phone, name) == statuses(both, desk["token"], name) == {200}
    listed = command(locked, name, "--list").stdout.splitlines()
    assert [line.split(maxsplit=3)[3] for line in listed] == ["listener           phone", "listener, library"]
    assert command(locked, "somebody else", "--revoke", desk["id"]).returncode == 1
    assert command(locked, name, "--revoke", desk["id"]).stderr == "Revoked 1 token.\n"
    until(lambda: statuses(both, desk["token"], name) == {401})
    assert statuses(both, phone, name) == {200}
    assert command(locked, name, "--revoke").returncode == 0
    until(lambda: statuses(both, phone, name) == {401})
    kept = b"".join(record.key + (record.value or b"") for record in read(locked.cluster, TOKENS))
    assert phone.encode() not in kept and not any(phone in worker.worker.child.output() for worker in both)


def test_the_command_says_in_one_line_what_is_wrong(locked):
    for result, words in [
        (command(locked, "ana", token=""), "set SKIPWISE_WEB_TOKEN"),
        (command(locked, "ana", token=issue(locked, "ana")), "it needs the worker's own"),
        (command(locked, ""), "1 to 512 characters"),
    ]:
        [line] = result.stderr.splitlines()
        assert (result.returncode, result.stdout) == (1, "") and words in line


def test_an_erasure_ends_the_listeners_tokens_and_deletes_them(both, locked):
    old = issue(locked, "leaving")
    assert Client(locked.port, old)("DELETE", of("leaving")).status == 202
    until(lambda: statuses(both, old, "leaving") == {401})
    until(
        lambda: (
            not any(b"leaving" in (v or b"") for v in {r.key: r.value for r in read(locked.cluster, TOKENS)}.values())
        )
    )
    assert statuses(both, issue(locked, "leaving"), "leaving") == {200}


def test_tokens_revocations_and_what_is_playing_outlive_the_workers(both, locked):
    kept, revoked = issue(locked, "staying"), locked("POST", f"{of('staying')}/tokens").body
    assert locked("DELETE", f"{of('staying')}/tokens?id={revoked['id']}").status == 200
    player, begun = Client(locked.port, kept), event("staying", "t-7", "start")
    assert player("POST", "/v1/events", [event("staying", "t-8", "like", title="Eight"), begun]).status == 202
    assert player.get(f"{of('staying')}/session?after={begun['id']}")["steps"][0]["type"] == "start"
    until(lambda: locked.metric("kafka_consumergroup_group_sum_lag") == 0 and "group_sum_lag" in locked.get("/metrics"))
    for worker in both:
        worker.worker.kill()
    for worker in both:
        worker.worker.start()
    until(lambda: all(worker.ready() for worker in both) and statuses(both, kept, "staying") == {200}, 200)
    assert statuses(both, revoked["token"], "staying") == {401}
    ended = begun | {"id": "ended", "type": "play"}
    assert player("POST", "/v1/events", [begun, ended]).status == 202
    steps = until(lambda: player("GET", f"{of('staying')}/session?after=ended").body.get("steps"))
    assert [(step["track"], step["type"]) for step in steps] == [("t-7", "play")]
    likes = until(lambda: player("GET", f"{of('staying')}/ratings").body.get("likes"))
    assert [(like["track"], like["title"]) for like in likes] == [("t-8", "Eight")]


def test_a_restore_keeps_tokens_and_revocations(both, locked, tmp_path):
    revoked, kept = issue(locked, "gone"), issue(locked, "restored")
    Recommender().save(tmp_path / "state")
    assert locked("DELETE", f"{of('gone')}/tokens").status == 200
    assert [worker.worker.stop() for worker in both] == [0, 0]
    until(lambda: finish(start("restore", tmp_path / "state", "--replace", cluster=locked.cluster)).returncode == 0)
    locked.worker.start()
    until(lambda: locked.ready() and statuses([locked], kept, "restored") == {200}, 200)
    assert statuses([locked], revoked, "gone") == {401}
