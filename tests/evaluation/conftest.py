import pytest

SOURCE = """
import skipwise

class Follower(skipwise.Policy):
    def score(self, candidates):
        names = candidates.feature_names
        evidence = candidates.features[:, [names.index("own_next"), names.index("follows")]].sum(axis=1)
        return evidence / (1 + evidence)
"""


@pytest.fixture
def outside_policy(tmp_path, monkeypatch):
    """The name of a policy that is no part of the package."""
    (tmp_path / "MyPolicies.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    return "MyPolicies:Follower"
