import json

import msgspec
import pytest

from skipwise.cli.main import main
from skipwise.evaluation.listeners import Audience, World
from skipwise.schemas.settings import Batches, Settings
from skipwise.streams.logs import read_log


@pytest.fixture(scope="session")
def write_log(tmp_path_factory):
    def write(records):
        path = tmp_path_factory.mktemp("log") / "events.jsonl"
        path.write_bytes(msgspec.json.Encoder().encode_lines(records))
        return path

    return write


@pytest.fixture(scope="session")
def events():
    return Audience(World(seed=3, listeners=12, tracks=120), seed=3).history(1500)


@pytest.fixture(scope="session")
def log(events, write_log):
    return read_log(write_log(events))


@pytest.fixture(scope="session")
def settings():
    return Settings(batches=Batches(batch_hours=6, batch_events=300))


@pytest.fixture
def evaluate(capsys):
    def run(path, *flags):
        assert main(["evaluate", str(path), "--json", *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out)

    return run
