"""SASL OAUTHBEARER, against a real broker and a stand-in for the identity provider."""

import base64
import json
import logging
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote_plus

import pytest
from commands import until
from msgspec.structs import replace
from secure_broker import LOGIN, PASSWORD, token
from serving import event
from workers import ForkedWorker, await_rest

from skipwise.cli.main import main
from skipwise.cli.options import as_environment
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams import connection, oauth
from skipwise.streams.connection import producer
from skipwise.streams.topics import EVENTS, ensure_topics


@pytest.fixture
def provider():
    state = SimpleNamespace(forms=[], tokens=[], seconds=3600, down=False)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            state.forms.append(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            login = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode().split(":")
            if state.down or list(map(unquote_plus, login)) != ["ana", PASSWORD]:
                return self.send_error(503 if state.down else 401)
            state.tokens.append(token("ana", state.seconds))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": state.tokens[-1], "expires_in": state.seconds}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield state
        server.shutdown()


@pytest.fixture
def cluster(secure, provider):
    oauth.tokens.cache_clear()
    login = {"sasl_mechanism": "OAUTHBEARER", "sasl_token_url": provider.url, "sasl_scope": "kafka", **LOGIN}
    return Cluster(secure.oauth_address, f"{uuid.uuid4().hex[:8]}.", 1, sasl_extensions=("pool=a=b",), **login)


def test_both_clients_log_in_with_one_token_that_no_log_holds(cluster, provider, monkeypatch, capsys, caplog):
    for name, value in as_environment(cluster).items():
        monkeypatch.setenv(name, value)
    for logger in ("", "kafka", "aiokafka"):
        caplog.set_level(logging.DEBUG, logger)
    ensure_topics(cluster)
    assert main(["models", "resume"]) == main(["lag"]) == 0
    assert provider.forms == [{"grant_type": ["client_credentials"], "scope": ["kafka"]}]
    printed = "".join(capsys.readouterr()) + caplog.text
    assert provider.tokens[0] not in printed and PASSWORD not in printed


@pytest.mark.long
def test_a_worker_outlives_its_tokens(cluster, provider, secure, tmp_path):
    """The broker closes each connection whose token has expired."""
    provider.seconds = 6
    outside = replace(secure.open, prefix=cluster.prefix, partitions=1)
    with ForkedWorker(cluster, tmp_path / "worker") as worker, producer(outside) as client:
        enough = len(provider.tokens) + 3

        def renewed():
            client.send(EVENTS.name(cluster), json.dumps(event("ana")).encode(), b"ana").get(30)
            assert worker.child.running, worker.child.output()
            return len(provider.tokens) >= enough

        until(renewed, 120)
        await_rest(outside)


def test_a_token_is_renewed_at_half_its_life_and_serves_on_while_the_provider_is_down(cluster, provider, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: clock.now))
    source = oauth.tokens(cluster)

    def at(now):
        clock.now = now
        return source.token()

    assert at(0) == at(1799) != at(1800)
    provider.down = True
    assert at(3600) == at(5399) == provider.tokens[1]
    with pytest.raises(SkipwiseError, match="503"):
        at(5400)


def test_a_token_file_is_read_anew_and_each_failure_names_its_cause(cluster, tmp_path, monkeypatch):
    path = tmp_path / "token"
    from_file = replace(cluster, sasl_token_url="", sasl_token_file=str(path), sasl_username="", sasl_password="")

    def refusal(cluster):
        with pytest.raises(SkipwiseError) as error, monkeypatch.context() as patch:
            patch.setattr(connection, "CONNECT_SECONDS", 0.3)
            patch.setattr(connection, "DIAGNOSIS_SECONDS", 30)
            ensure_topics(cluster, (EVENTS,))
        return str(error.value)

    assert "got no token for 'ana' (HTTP Error 401" in refusal(replace(cluster, sasl_password="wrong"))
    assert "cannot read --sasl-token-file" in refusal(from_file)
    path.write_text("Bearer abc")
    assert "must hold one token" in refusal(from_file)
    path.write_text(token("ana", seconds=-60))
    assert "refused the token" in refusal(from_file)
    path.write_text(token("ana") + "\r\n", encoding="utf-8-sig")
    ensure_topics(from_file, (EVENTS,))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either --sasl-token-url or"),
        ({"sasl_token_url": "https://login.invalid"}, "needs --sasl-username"),
        ({"sasl_token_url": "http://login.invalid", **LOGIN}, "must be https"),
        ({"sasl_token_file": "token", "sasl_extensions": ("a=b\x01auth=c",)}, "NAME=VALUE"),
        ({"sasl_token_file": "token", "sasl_mechanism": "PLAIN"}, "need --sasl-mechanism OAUTHBEARER"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Cluster(**{"sasl_mechanism": "OAUTHBEARER"} | settings)
