"""Follows the manual's recipe for a feature, in a copy of the package."""

import json
import shutil

import numpy as np
import pytest
from listening import Player, listed
from manual import ROOT, examples
from releases import TODAY, Release

PROGRAM = """
import json, sys
from datetime import UTC, datetime
import numpy, skipwise
from skipwise.models.policies.skipwise.weights import views

def weights():
    net = views(recommender._loop.partition_of("ana").relevance.ranker.learners[0].policy.parameters["weights"])
    by_feature = numpy.vstack([net.gate, net.choice_in, net.theta, net.relevance_in]).T
    return dict(zip(skipwise.Policy.feature_names, by_feature.tolist(), strict=True))

recommender = skipwise.Recommender.load(sys.argv[1])
loaded, tracks = weights(), [pick.track for pick in recommender.next("ana").tracks]
recommender.put_track({"track": "dated", "released": "2019-01-01T00:00:00Z"})
for number in range(40):
    recommender.hear(skipwise.Event(f"x{number}", "ana", "dated", "skip", datetime(2021, 1, 1, 0, number, 0, 0, UTC)))
print(json.dumps([loaded, tracks, weights()]))
"""


@pytest.mark.long
def test_a_feature_is_added_in_one_file_and_an_older_model_still_loads(tmp_path):
    player, state, copy = Player(), tmp_path / "state", tmp_path / "skipwise"
    player.recommender.save(state)
    for folder in ("models", "schemas", "streams"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "library.py"):
        shutil.copy(ROOT / name, copy)
    features = copy / "models" / "candidates" / "features.py"
    declaration, filling = (code.strip() + "\n" for code in examples("docs/architecture.md")[:2])
    source = features.read_text().replace("FANS = _declare", f"{declaration}FANS = _declare")
    features.write_text(source.replace("out[PRIORITY, column] =", f"{filling}        out[PRIORITY, column] ="))

    before, _, _ = json.loads(TODAY.python("-c", PROGRAM, state))
    changed = Release({"PYTHONPATH": str(tmp_path), "NUMBA_OPT": "0"})  # which compiles sooner
    loaded, tracks, learnt = json.loads(changed.python("-c", PROGRAM, state))
    assert not np.any(loaded.pop("dated"))
    assert loaded == before
    assert len({*tracks} & {*listed(player.recommender.next("ana"))}) >= 8
    assert np.any(learnt["dated"])
