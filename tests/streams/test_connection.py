"""TLS and SASL, against an embedded broker that demands them."""

import json
import logging
import re
from types import SimpleNamespace

import psutil
import pytest
import trustme
from commands import finish, start
from cryptography.hazmat.primitives import serialization
from kafka.admin import UserScramCredentialUpsertion
from msgspec.structs import replace

from skipwise.cli.main import main
from skipwise.cli.options import as_environment
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams import connection
from skipwise.streams.broker import Broker, free_port
from skipwise.streams.connection import admin
from skipwise.streams.topics import ensure_topics

PASSWORD = "correct horse, b=ttery"
LOGIN = {"sasl_username": "ana", "sasl_password": PASSWORD}


def key_and_chain(certificate):
    """Java reads only PKCS #8 keys."""
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem + certificate.cert_chain_pems[0].bytes()


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    (folder / "broker.pem").write_bytes(key_and_chain(authority.issue_cert("127.0.0.1")))
    (folder / "client.pem").write_bytes(key_and_chain(authority.issue_cert("client.test")))
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "broker.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(folder / "ca.pem"),
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    }
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    plain = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ana="{PASSWORD}";'
    logins = {"sasl_plaintext.scram-sha-256": scram, "sasl_ssl.scram-sha-512": scram, "sasl_ssl.plain": plain}
    properties |= {f"listener.name.{name}.sasl.jaas.config": module for name, module in logins.items()}
    ports = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    broker = Broker(folder / "broker", listeners=ports, properties=properties)
    broker.start()
    with admin(Cluster(broker.address)) as client:
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            client.alter_user_scram_credentials([UserScramCredentialUpsertion("ana", mechanism, PASSWORD)])
    at, ca = {protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()}, str(folder / "ca.pem")
    yield SimpleNamespace(
        certificate=Cluster(at["SSL"], "a.", 2, tls_ca=ca, tls_cert=str(folder / "client.pem")),
        plain=Cluster(at["SASL_SSL"], "b.", 2, tls_ca=ca, sasl_mechanism="PLAIN", **LOGIN),
        scram256=Cluster(at["SASL_PLAINTEXT"], "c.", 2, sasl_mechanism="SCRAM-SHA-256", **LOGIN),
        scram512=Cluster(at["SASL_SSL"], "d.", 2, tls_ca=ca, sasl_mechanism="SCRAM-SHA-512", **LOGIN),
    )
    broker.kill()


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log.jsonl"
    event = {"listener": "ana", "type": "play", "artist": "Low"}
    rows = [event | {"id": f"e{n}", "track": f"t{n}", "at": f"2009-05-04T10:{n:02}:00Z"} for n in range(0, 20, 4)]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize("way", ["certificate", "plain", "scram256", "scram512"])
def test_both_clients_log_in_and_no_log_holds_the_password(secure, way, log, monkeypatch, capsys, caplog):
    cluster = getattr(secure, way)
    for name, value in as_environment(cluster).items():
        monkeypatch.setenv(name, value)
    caplog.set_level(logging.DEBUG)
    ensure_topics(cluster)
    for words in (["replay", str(log)], ["tail", "--no-follow"], ["dead-letters", "resend"]):
        assert main(words) == 0
    assert main(["models", "resume"]) == main(["forget", "nobody", "--wait", "0"]) == 0
    main(["lag", "--json"])
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["total"] == 6  # five events and an erasure
    assert "Bootstrap" in caplog.text
    assert PASSWORD not in out + err + caplog.text


def test_the_whole_pipeline_runs_over_tls_and_scram_with_no_password_on_a_command_line(secure):
    cluster = replace(secure.scram512, prefix="whole.")
    words = ["--brokers", cluster.brokers, "--limit", 600]
    demo = start("demo", *words, "--json", "--stay", cluster=cluster)
    try:
        summary = demo.stdout.readline()
        command_lines = [process.cmdline() for process in psutil.Process(demo.pid).children(recursive=True)]
        others = [finish(start(*words, cluster=cluster)) for words in (["models", "resume"], ["forget", "ana"])]
    finally:
        demo.terminate()
        print(finish(demo).stderr)
    assert json.loads(summary)["recommendations"] == 600
    assert [result.returncode for result in others] == [0, 0]
    assert "worker" in str(command_lines)
    assert PASSWORD not in f"{command_lines} {others}"


def test_each_way_of_failing_names_its_cause(secure, monkeypatch):
    good = secure.scram512
    failures = {
        "refused the login of 'ana'": replace(good, sasl_password="wrong"),
        "refused the login of 'bo'": replace(secure.plain, sasl_username="bo"),
        "does not offer SCRAM-SHA-256": replace(good, sasl_mechanism="SCRAM-SHA-256"),
        "not trusted (unable to get local issuer": replace(good, tls_ca="", tls=True),
        "not trusted (Hostname mismatch": replace(good, brokers=good.brokers.replace("127.0.0.1", "localhost")),
        "that --tls,": replace(good, tls_ca=""),
        "and --sasl-mechanism suit": Cluster(secure.scram256.brokers),
        "--tls-cert": replace(secure.certificate, tls_cert=""),
        "cannot load --tls-ca nowhere.pem": replace(good, tls_ca="nowhere.pem"),
        "start one with `skipwise broker`": Cluster(f"127.0.0.1:{free_port()}"),
    }

    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    for expected, cluster in failures.items():
        with pytest.raises(SkipwiseError, match=re.escape(expected)) as error:
            ensure_topics(cluster)
        assert PASSWORD not in str(error.value)


def test_no_broker_is_one_line_from_every_command(log):
    nowhere = Cluster(f"127.0.0.1:{free_port()}")
    commands = [["lag"], ["tail"], ["replay", log], ["dead-letters"]]
    for result in map(finish, [start(*words, cluster=nowhere) for words in commands]):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert f"no Kafka broker answers at {nowhere.brokers}" in result.stderr
