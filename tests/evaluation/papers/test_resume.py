import numpy as np
import polars as pl
import pytest

from skipwise.evaluation.papers.resume import Store, fingerprint
from skipwise.schemas.errors import SkipwiseError


def test_a_second_run_computes_only_what_the_first_did_not_finish(tmp_path):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), Store(tmp_path) as store:
        store.step("one", lambda: {"reward": 0.1})
        store.step("two", interrupted)
    with Store(tmp_path) as store:
        assert store.step("one", interrupted) == {"reward": 0.1}
        assert store.step("two", lambda: np.arange(3), np.ndarray).tolist() == [0, 1, 2]
    assert store.resumed == 1


@pytest.mark.parametrize("kept", [0, 3, -1])
def test_a_half_written_step_is_done_again(tmp_path, kept):
    Store(tmp_path).step("one", lambda: "the first answer")
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:kept])
    assert Store(tmp_path).step("one", lambda: "the second") == "the second"


def test_another_log_or_seed_is_another_run():
    log, other = pl.DataFrame({"track": ["a", "b"]}), pl.DataFrame({"track": ["b", "a"]})
    assert fingerprint(log, 0) == fingerprint(log.clone(), 0)
    assert len({fingerprint(log, 0), fingerprint(log, 1), fingerprint(other, 0)}) == 3


def test_a_folder_that_cannot_be_made_is_one_clear_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SkipwiseError, match="choose another --output"):
        Store(tmp_path / "file" / "steps").step("one", lambda: 1)
