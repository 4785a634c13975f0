import os
import random
import stat

import pytest

from skipwise.schemas import internal
from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.saved import Header, Tracks
from skipwise.schemas.settings import Settings
from skipwise.streams.saved import SIGNATURE, StateFile, is_state, write_state

RECORDS = [Header(Settings(), 8), Tracks(retired=["a"]), Tracks(retired=["b"])]


@pytest.fixture
def path(tmp_path):
    write_state(tmp_path / "state", RECORDS)
    return tmp_path / "state"


def refusal(path, data):
    path.write_bytes(data)
    with pytest.raises(SkipwiseError) as caught:
        StateFile(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_it_is_read_back_as_often_as_needed(path):
    with StateFile(path) as state:
        assert [state.header, *state] == [state.header, *state] == RECORDS


def test_a_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    assert "empty" in refusal(path, b"")
    assert all("cut short" in refusal(path, whole[:size]) for size in range(1, len(whole)))
    assert "goes on after its end" in refusal(path, whole + whole)


def test_a_changed_bit_anywhere_is_refused(path):
    whole, draw = path.read_bytes(), random.Random(0)
    for place in range(len(SIGNATURE) + 1, len(whole)):
        changed = whole[:place] + bytes([whole[place] ^ 1 << draw.randrange(8)]) + whole[place + 1 :]
        assert "is damaged" in refusal(path, changed)


def test_a_newer_file_or_record_is_refused(path, monkeypatch):
    whole = path.read_bytes()
    assert "newer release" in refusal(path, SIGNATURE + b"\x02" + whole[len(SIGNATURE) + 1 :])
    with monkeypatch.context() as patch:
        patch.setattr(internal, "FORMAT_VERSION", internal.FORMAT_VERSION + 1)
        write_state(path, RECORDS)
    assert "newer release" in refusal(path, path.read_bytes())


def test_a_state_is_told_from_a_log_by_its_content(path):
    log, pipe = path.with_name("log.state"), path.with_name("pipe")
    os.mkfifo(pipe)
    assert "not a saved state" in refusal(log, b"listener,track,at\nana,a,2020-01-01\n")
    assert is_state(path)
    assert not any(map(is_state, (log, pipe, path.parent, path.with_name("absent"))))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    def failing():
        yield RECORDS[0]
        raise KeyboardInterrupt

    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt):
        write_state(path, failing())
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)
    for wrong, cause in ((path.parent, "it is a folder"), (path.parent / "no" / "state", "No such file")):
        with pytest.raises(SkipwiseError, match=f"cannot write {wrong}: {cause}"):
            write_state(wrong, RECORDS)


def test_replacing_keeps_permissions_and_links(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    write_state(link, RECORDS[:1])
    with StateFile(path) as state:
        assert (list(state), link.is_symlink(), stat.S_IMODE(path.stat().st_mode)) == ([], True, 0o600)
