"""The rights that the manual lists are enough, and the lack of each is named. Kafka's own authorizer decides."""

import re
import uuid
from pathlib import Path

import pytest
from commands import finish, start, until
from kafka.admin import ACL, ACLFilter, ACLOperation, ACLPermissionType, ResourcePattern
from kafka.admin import ACLResourcePatternType as PatternType
from kafka.admin import ResourceType as Resource
from msgspec.structs import replace
from secure_broker import token
from workers import START_SECONDS, ForkedWorker

from skipwise.schemas.cluster import Cluster
from skipwise.streams.connection import admin
from skipwise.streams.topics import ensure_topics

MANUAL = Path(__file__).parents[2] / "docs" / "kafka.md"


def listed_rights():
    section = MANUAL.read_text().partition("# Access rights")[2]
    rows = re.findall(r"^\| (Topic|Group|TransactionalId) \| ([\w, ]+) \|", section, re.MULTILINE)
    return {(resource, operation) for resource, operations in rows for operation in operations.split(", ")}


def constant(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()


@pytest.fixture
def login_with(secure, tmp_path):
    def grant(rights):
        user = uuid.uuid4().hex[:8]
        (tmp_path / "token").write_text(token(user))
        with admin(secure.open) as client:
            for resource, operation in rights:
                pattern = ResourcePattern(Resource[constant(resource)], f"{user}.", PatternType.PREFIXED)
                rule = (f"User:{user}", "*", ACLOperation[constant(operation)], ACLPermissionType.ALLOW, pattern)
                assert not client.create_acls([ACL(*rule)])["failed"]
                until(lambda rule=rule: client.describe_acls(ACLFilter(*rule))[0])
        login = {"sasl_mechanism": "OAUTHBEARER", "sasl_token_file": str(tmp_path / "token")}
        return Cluster(secure.oauth_address, f"{user}.", 1, **login)

    return grant


def assert_refused(process, *words):
    result = finish(process, START_SECONDS)
    assert result.returncode == 1 and "Traceback" not in result.stderr, result.stderr
    assert all(word in result.stderr.splitlines()[-1] for word in words), result.stderr


@pytest.mark.long
def test_the_whole_pipeline_runs_on_the_listed_rights_and_on_gzip(login_with):
    cluster = replace(login_with(listed_rights()), compression="gzip")
    demo = start("demo", "--brokers", cluster.brokers, "--limit", 600, "--json", cluster=cluster)
    results = [finish(demo, START_SECONDS)]
    commands = (["models", "resume"], ["forget", "ana", "--wait", 0], ["dead-letters"], ["tail", "--no-follow"])
    results += map(finish, [start(*words, cluster=cluster) for words in commands])
    assert [result.stderr for result in results if result.returncode] == []


@pytest.mark.long
def test_a_worker_that_lacks_a_right_ends_and_names_it(login_with, tmp_path):
    named = {
        ("Topic", "Create"): "Create on the topic",
        ("Topic", "Write"): "Write on the topics",
        ("Topic", "Read"): "Read and Write on the topics",
        ("Group", "Read"): "GroupAuthorizationFailed",
        ("TransactionalId", "Write"): "TransactionalIdAuthorizationFailed",
    }
    for right, words in named.items():
        cluster = login_with(listed_rights() - {right})
        worker = ForkedWorker(cluster, tmp_path / cluster.prefix)
        status, line = worker.await_end()
        assert status == 1 and "Traceback" not in worker.child.output(), worker.child.output()
        assert words in line and cluster.prefix in line


@pytest.mark.long
def test_commands_name_the_right_that_they_lack(login_with, secure):
    for rights, words, needed in [
        (set(), ["tail"], "Read and Write on the topics"),
        (listed_rights() - {("Topic", "DescribeConfigs")}, ["forget", "ana"], "DescribeConfigs on"),
        (listed_rights() - {("Group", "Read")}, ["lag"], "on the group"),
        (listed_rights(), ["forget", "ana", "--topic-config", "events:retention.ms=9999999"], "AlterConfigs on"),
    ]:
        cluster = login_with(rights)
        ensure_topics(replace(secure.open, prefix=cluster.prefix, partitions=1))
        assert_refused(start(*words, cluster=cluster), needed)
