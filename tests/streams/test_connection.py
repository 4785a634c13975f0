"""TLS and SASL, against an embedded broker that demands them."""

import json
import logging
import re
import socket
import struct

import psutil
import pytest
from aiokafka.consumer.fetcher import READ_COMMITTED, PartitionRecords
from aiokafka.errors import KafkaError
from aiokafka.record.memory_records import MemoryRecords
from commands import finish, start
from confluent_kafka import Producer
from kafka.errors import KafkaTimeoutError
from msgspec.structs import replace
from secure_broker import PASSWORD

from skipwise.cli.main import main
from skipwise.cli.options import as_environment
from skipwise.schemas.cluster import Cluster
from skipwise.schemas.errors import SkipwiseError
from skipwise.streams import connection
from skipwise.streams.broker import free_port
from skipwise.streams.librdkafka import Faults, client_config
from skipwise.streams.topics import ensure_topics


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
    for logger in ("", "kafka", "aiokafka"):
        caplog.set_level(logging.DEBUG, logger)
    ensure_topics(cluster)
    for words in (["replay", str(log)], ["tail", "--no-follow"], ["dead-letters", "resend"]):
        assert main(words) == 0
    assert main(["models", "resume"]) == main(["forget", "nobody", "--wait", "0"]) == 0
    main(["lag", "--json"])
    out, err = capsys.readouterr()
    assert json.loads(out.splitlines()[-1])["total"] == 5 + 1 + cluster.partitions  # an erasure and its barriers
    assert "Bootstrap" in caplog.text
    assert PASSWORD not in out + err + caplog.text


@pytest.mark.parametrize("way", ["certificate", "plain", "scram256", "scram512"])
def test_librdkafka_logs_in_with_the_same_settings(secure, way):
    cluster = getattr(secure, way)
    assert Producer(client_config(cluster, Faults("testing"))).list_topics(timeout=30).brokers


@pytest.mark.parametrize(
    ("wrong", "cause"), [({"sasl_password": "wrong"}, "Authentication failed"), ({"tls_ca": "", "tls": True}, "verify")]
)
def test_librdkafka_does_not_retry_a_refused_login_in_silence(secure, wrong, cause):
    client = Producer(client_config(replace(secure.scram512, **wrong), faults := Faults("testing")))
    with pytest.raises(KafkaError, match=cause):
        for _ in range(300):
            client.poll(0.1)
            faults.check()


@pytest.mark.long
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


@pytest.mark.parametrize(
    "login", [{"sasl_mechanism": "PLAIN"}, {"sasl_mechanism": "OAUTHBEARER", "sasl_token_file": "t"}]
)
def test_a_login_leaves_the_machine_in_the_clear_only_if_asked_to(login):
    login |= {"sasl_username": "ana", "sasl_password": PASSWORD}
    with pytest.raises(ValueError, match="in the clear: add --tls"):
        Cluster("127.0.0.1:9092,kafka.example:9092", **login)
    assert Cluster("localhost:9092,[::1]:9092", **login)
    assert Cluster("kafka.example:9092", tls=True, **login) != Cluster(
        "kafka.example:9092", sasl_cleartext=True, **login
    )


def test_an_address_that_is_silent_or_closed_does_not_keep_the_others_from_being_tried(cluster, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        brokers = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{free_port()},{cluster.brokers}"
        for _ in range(5):
            with connection.admin(replace(cluster, brokers=brokers)) as client:
                assert client.describe_cluster()["brokers"]


def test_a_broker_that_is_slow_at_first_gets_more_time(cluster, monkeypatch):
    waits, usual = [], connection.KafkaAdminClient

    def slow(bootstrap_timeout_ms, **options):
        waits.append(bootstrap_timeout_ms)
        if bootstrap_timeout_ms < 10_000:
            raise KafkaTimeoutError
        return usual(**options)

    monkeypatch.setattr(connection, "KafkaAdminClient", slow)
    with connection.admin(cluster):
        assert waits == [3000, 15_000]


def test_a_control_batch_that_compaction_has_emptied_is_passed_over():
    control, after_length = 0x30, 49  # attributes of a transaction's marker; the bytes of a header
    batch = struct.pack(">qiibIhiqqqhii", 7, after_length, 0, 2, 0, control, 0, 0, 0, 5, 0, -1, 0)
    records = PartitionRecords(None, MemoryRecords(batch), [], 7, None, None, False, READ_COMMITTED)
    assert (list(records), records.next_fetch_offset) == ([], 8)
