"""What holds listeners' data is for its owner alone."""

import os

import pytest

from skipwise import Recommender
from skipwise.streams.broker import Broker


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return [
        str(path) for path in (folder, *folder.rglob("*")) if path.stat().st_mode & 0o077 and path.suffix != ".lock"
    ]


@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o640, 0o640)])
def test_a_saved_state_is_private_unless_it_was_opened_to_a_group_alone(tmp_path, before, after):
    if before:
        (tmp_path / "state").touch(before)
    Recommender().save(tmp_path / "state")
    assert (tmp_path / "state").stat().st_mode & 0o777 == after


def test_the_brokers_folder_is_private(tmp_path):
    broker = Broker(tmp_path / "broker")
    broker.start()
    try:
        assert len(list(broker.data_dir.rglob("*.log"))) > 1 and open_to_others(broker.data_dir) == []
    finally:
        broker.kill()
