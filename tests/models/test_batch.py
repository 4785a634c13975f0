import copy
from collections import Counter

import numpy as np
import pytest
from core import Steps, event, story

from skipwise.evaluation.listeners import Audience, World
from skipwise.models.catalogue.statistics import PAIR_BASE
from skipwise.models.catalogue.tracks import milliseconds
from skipwise.models.clock import boundaries
from skipwise.models.shared import Shared
from skipwise.models.steps import batch as batch_module
from skipwise.models.steps.batch import Batch
from skipwise.models.steps.loop import Loop
from skipwise.models.steps.recording import CONTRIBUTION_CAP
from skipwise.models.training.batch_run import train
from skipwise.models.training.merging import merge, smooth
from skipwise.schemas.errors import SkipwiseError
from skipwise.schemas.internal import Model, Snapshot, pack, unpack
from skipwise.schemas.settings import Batches, Learning, Settings

QUICK = Settings(Learning(weighting="none"), batches=Batches(batch_hours=2, batch_events=500))


def snapshot(partition, events, **parameters):
    return Snapshot(
        partition, "p", 0, events, {k: np.array(v, float) for k, v in parameters.items()}, *[np.zeros(0)] * 2
    )


def test_merging_against_values_worked_by_hand():
    snapshots = [snapshot(0, 10, w=[9, 9], n=[1]), snapshot(0, 20, w=[4, 0], n=[2]), snapshot(1, 10, w=[0, 8], n=[4])]
    merged = merge({"w": np.zeros(2), "n": np.array([100.0])}, snapshots, {"n"})
    assert (merged["w"].tolist(), merged["n"].tolist()) == ([3, 2], [107])


@pytest.mark.parametrize(("pull", "expected"), [(0, [4, 6]), (1, [3.4, 5.2]), (5, [1, 2]), (9, [1, 2])])
def test_smoothing_against_values_worked_by_hand(pull, expected):
    earlier = [{"w": np.array([0.0, 1.0])}, {"w": np.array([2.0, 3.0])}]  # their mean is 5 away from (4, 6)
    assert smooth({"w": np.array([4.0, 6.0])}, earlier, pull)["w"] == pytest.approx(expected)


@pytest.fixture(scope="module")
def run():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch_module, "LEAST_BYTES_BETWEEN_WHOLES", 0)
        patch.setattr(batch_module, "WHOLE_BYTES_A_TRACK", 500)
        events, loop, models = Audience(World(0, listeners=100, tracks=200), 0).history(8000), Loop(QUICK), []
        loop.on_model = lambda model: models.append(unpack(pack(model), Model))
        loop.feed(events)
    return events, loop, models


def test_runs_start_at_the_boundaries_and_raw_counts_are_exact(run):
    events, loop, models = run
    times = np.array([milliseconds(e.at) for e in events])
    assert [model.boundary for model in models] == boundaries(times, QUICK.batches)
    assert np.cumsum([len(m.counts) for m in models]).tolist() == [(times < m.boundary).sum() for m in models]
    counts = Counter((e.track, e.type) for e in events)
    assert loop.batch.track_counts() == {
        t: (counts[t, "play"], counts[t, "skip"]) for t, kind in counts if kind != "stop"
    }


def test_a_worker_that_starts_from_the_last_whole_model_knows_what_the_others_do(run):
    _, loop, models = run
    start = max(i for i, model in enumerate(models[:-1]) if model.whole)
    late = Shared(QUICK)
    late.catalogue.retire("a track that shifts the numbering")
    for model in models[start:]:
        late.take_up(model)

    def followers(catalogue):
        lists = catalogue.statistics.followers
        return {
            n: [(catalogue.names[t], w) for t, w in lists[row].tolist() if w]
            for n, row in catalogue.rows.items()
            if lists[row, 0]["weight"]
        }

    def pairs(catalogue):
        names, lists = catalogue.names, catalogue.statistics.pairs
        return {
            (name, names[pair // PAIR_BASE], names[pair % PAIR_BASE], weight)
            for name, row in catalogue.rows.items()
            for pair, weight in lists[row].tolist()
            if weight
        }

    assert start > 0
    assert pairs(late.catalogue) == pairs(loop.catalogue) != set()
    assert followers(late.catalogue) == followers(loop.catalogue) != {}
    with pytest.raises(SkipwiseError, match="which is missing"):
        Shared(QUICK).take_up(next(model for model in models if not model.whole))


def publish(steps, batch, spoil=lambda snapshot: None):
    for record in (steps.deltas, *steps.snapshots, *steps.relevance.snapshots()):
        if isinstance(record, Snapshot):
            spoil(record)
        batch.receive(record)
    job = batch.plan(batch.due(overdue=True))
    return batch.publish(job, train(job))


@pytest.mark.parametrize(("factor", "cause"), [(np.nan, "not finite"), (-30, "loss on recent events")])
def test_a_bad_model_keeps_the_previous_parameters(factor, cause):
    steps, batch = Steps(QUICK), Batch(QUICK, 1)
    steps.feed(story("a b c- d " * 30))
    good = publish(steps, batch)
    steps.feed(story("a b c- d " * 30, start=200))
    bad = publish(steps, batch, lambda snapshot: snapshot.parameters["weights"].__imul__(factor))
    assert (good.refused, cause in bad.refused, len(bad.counts)) == ("", True, 120)
    assert (bad.policies["skipwise"]["weights"] == good.policies["skipwise"]["weights"]).all()


def test_a_worker_adds_back_what_it_learnt_since_its_snapshot_and_a_pin_freezes_it():
    steps, batch = Steps(QUICK), Batch(QUICK, 1)
    weights = steps.relevance.ranker.learners[0].policy.parameters["weights"]
    steps.feed(story("a b c- d " * 20))
    then, model = weights.copy(), publish(steps, batch)
    model.policies["skipwise"]["weights"] += 0.01
    steps.feed(story("d- c b a " * 20, start=200))
    learnt = weights - then
    steps.shared.take_up(model)
    steps.relevance.rank("ana")
    assert abs(learnt).max() > 1e-3
    np.testing.assert_allclose(weights, model.policies["skipwise"]["weights"] + learnt, atol=1e-6)
    pinned = copy.deepcopy(model)
    pinned.number = 7
    steps.shared.pin(pinned)
    assert {answer.model for answer in steps.feed(story("a b- " * 30, start=400))} == {7}
    assert (weights == pinned.policies["skipwise"]["weights"]).all()


def test_the_clock_waits_for_the_slowest_partition_that_is_not_idle():
    steps, batch = Steps(QUICK), Batch(QUICK, 2)
    steps.feed([event(n, minutes=n // 2) for n in range(800)])
    batch.receive(steps.deltas)
    batch.receive(steps.deltas)
    assert (batch.waiting, batch.due()) == (800, None)
    assert batch.due(idle={1}) == milliseconds(event(0, minutes=360).at)


def test_a_flood_from_one_listener_is_counted_but_barely_moves_the_statistics():
    steps, batch = Steps(QUICK), Batch(QUICK, 1)
    fans = [e for n in range(40) for e in story("hit next", f"fan {n}")]
    steps.feed(fans + story("hit spam " * 5000, "flood"))
    model = publish(steps, batch)
    steps.shared.take_up(model)
    catalogue = steps.shared.catalogue
    assert batch.track_counts()["spam"] == (5000, 0)
    assert model.counts["influence"].sum() == len(fans) + CONTRIBUTION_CAP
    assert catalogue.names[catalogue.statistics.followers[catalogue.rows["hit"], 0]["track"]] == "next"
    assert catalogue.statistics.totals["fans"][catalogue.rows["spam"]] < 10
    assert steps.relevance.counters["capped"] == 10_000 - CONTRIBUTION_CAP


@pytest.mark.parametrize(("minutes_apart", "capped"), [(3, 0), (0.1, 500)], ids=["a backfill", "a bot"])
def test_a_long_history_teaches_in_full_unless_nobody_could_listen_so_fast(minutes_apart, capped):
    steps, count = Steps(QUICK), CONTRIBUTION_CAP + 500
    steps.feed(story("hit next", "somebody else"))
    steps.feed([event(n, f"t{n % 50}", minutes=n * minutes_apart) for n in range(count)])
    assert steps.deltas.rows["influence"].sum() == count - capped
    assert steps.relevance.counters["capped"] == capped
