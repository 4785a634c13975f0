"""Says which private name a new version of Faust or aiokafka has lost, and keeps all such names in the adapter."""

import ast
import gc
import inspect
import re
from pathlib import Path

import faust
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.consumer.group_coordinator import GroupCoordinator
from faust.assignor import PartitionAssignor
from faust.tables.recovery import Recovery
from faust.transport.drivers import aiokafka as driver

from skipwise.agents.runtime import adapter

ADAPTER = Path(adapter.__file__).parent
# A method with the parameters that the adapter counts on, or an attribute or property with None.
PRIVATE = [
    (faust.App, "_crash", ["reason"]),
    (faust.App, "_new_transport", []),
    (faust.App, "_new_producer_transport", []),
    (faust.Table, "_new_store", []),
    (faust.tables.TableManager, "_recovery", None),
    (Recovery, "_execute_task", ["task"]),
    (Recovery, "_wait", ["coro", "timeout"]),
    (GroupCoordinator, "_coordination_task", None),
    (PartitionAssignor, "_assignment", None),
    (PartitionAssignor, "_metadata", None),
    (PartitionAssignor, "_url", None),
    (PartitionAssignor, "_get_client_metadata", []),
    (PartitionAssignor, "_protocol_assignments", ["assignments", "cl_distribution", "tp_distribution", "topic_groups"]),
    (PartitionAssignor, "_update_member_urls", ["clients_metadata"]),
    (driver.Consumer, "_get_active_partitions", []),
    (driver.Consumer, "_is_changelog_tp", ["tp"]),
    (driver.Consumer, "_new_consumer_thread", []),
    (driver.Consumer, "_read_offset", None),
    (driver.Consumer, "_thread", None),
    (driver.Consumer, "_to_message", ["tp", "record"]),
    (driver.AIOKafkaConsumerThread, "_consumer", None),
    (driver.AIOKafkaConsumerThread, "_create_worker_consumer", ["transport"]),
    (driver.AIOKafkaConsumerThread, "_ensure_consumer", []),
    (driver.Producer, "_ensure_producer", []),
    (driver.Producer, "_new_producer", ["transactional_id"]),
    (AIOKafkaConsumer, "_client", None),
    (AIOKafkaConsumer, "_coordinator", None),
    (AIOKafkaConsumer, "_fetcher", None),
    (AIOKafkaConsumer, "_subscription", None),
    (Fetcher, "_default_reset_strategy", None),
    (Fetcher, "_fetch_max_wait_ms", None),
    (Fetcher, "_get_actions_per_node", ["assignment"]),
    (AIOKafkaConnection, "_send_sasl_token", ["payload", "expect_response"]),
    (AIOKafkaConnection, "_writer", None),
]


@pytest.fixture(autouse=True, scope="module")
def no_garbage():
    """In Python 3.11, `ast.parse` fails if an earlier test's task is collected meanwhile and logs a traceback."""
    gc.collect()


def has_source(kind):
    """Some bases are made at run time."""
    return "." in kind.__module__ and f"class {kind.__name__}" in inspect.getsource(inspect.getmodule(kind))


def private_uses(file):
    """Each private attribute that a file reads or sets, and whether it is one of `self`."""
    nodes = (node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Attribute))
    return {(node.attr, ast.unparse(node.value) == "self") for node in nodes if re.match("_[a-z]", node.attr)}


@pytest.mark.parametrize(("owner", "name", "parameters"), PRIVATE, ids=[name for _, name, _ in PRIVATE])
def test_the_library_still_has_the_name(owner, name, parameters):
    lost = f"{owner.__module__}.{owner.__name__}.{name} has changed: mend {ADAPTER}, or keep the pinned version"
    if parameters is None:
        sources = "".join(inspect.getsource(base) for base in owner.__mro__[:-1] if has_source(base))
        assert re.search(rf"self\.{name}\b.* = |@property\s+def {name}\(", sources), lost
    else:
        assert hasattr(owner, name), lost
        assert list(inspect.signature(getattr(owner, name)).parameters)[1:] == parameters, lost


def test_the_list_is_complete():
    text = "".join(file.read_text() for file in ADAPTER.glob("*.py"))
    used = {name for file in ADAPTER.glob("*.py") for name, _ in private_uses(file)}
    ours = {name for name in used if re.search(rf"def {name}\(|self\.{name}\b[^=\n(]* \+?= ", text)}
    owners = {owner for owner, _, _ in PRIVATE}
    overridden = {name for name in re.findall(r"def (_[a-z]\w*)", text) if any(hasattr(each, name) for each in owners)}
    assert (used - ours) | overridden <= {name for _, name, _ in PRIVATE}


def test_no_other_file_uses_them():
    root, names = ADAPTER.parents[2], {name for _, name, _ in PRIVATE}
    files = [file for folder in ("agents", "streams", "cli") for file in (root / folder).rglob("*.py")]
    others = [file for file in files if file.parent != ADAPTER]
    assert len(others) > 20
    for file in others:
        reached = {name for name, of_self in private_uses(file) if not of_self}
        defined = set(re.findall(r"def (_\w+)", file.read_text()))
        assert not (reached | defined) & names, file
