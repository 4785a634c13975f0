from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import torch

from skipwise.models.candidates.buffers import BufferPool
from skipwise.models.candidates.recency import HOUR
from skipwise.models.candidates.sets import Targets
from skipwise.models.catalogue.tracks import Catalogue, milliseconds
from skipwise.models.policies.base import OUTCOME
from skipwise.models.policies.robust import policy as robust
from skipwise.models.policies.robust import rows as columns
from skipwise.models.policies.robust import training as robust_training
from skipwise.models.policies.robust.policy import RobustThompson, Tuning
from skipwise.models.policies.robust.training import LabelledRows, Penalties
from skipwise.models.rows import PLAY, SKIP, STOP, key_of
from skipwise.models.steps.loop import Loop
from skipwise.schemas.internal import Snapshot, pack
from skipwise.schemas.settings import Batches, Learning, Settings
from skipwise.schemas.wire import Event, Track

NOW = datetime(2020, 6, 1, tzinfo=UTC)
OLD = NOW - timedelta(days=400)
NOBODY = np.zeros((0, 0), np.float32)


class Stage:
    """A policy, and candidate sets that all hold the same tracks."""

    def __init__(self, tracks, sets=400, kind=RobustThompson, **learning):
        self.policy = kind(Settings(Learning(**learning)), Catalogue())
        buffers = BufferPool()
        buffers.take(sets)
        self.sets, self.rows = buffers.sets, np.arange(sets, dtype=np.int32)
        self.sets.at[:], self.sets.seed[:] = milliseconds(NOW), np.arange(len(self.sets.seed))
        self.offer(tracks)

    def offer(self, tracks):
        self.tracks = np.array([self.policy.catalogue.put(track) for track in tracks], np.int32)
        self.sets.size[:], self.sets.tracks[:, : len(tracks)] = len(tracks), self.tracks

    def examples(self, columns, played=PLAY, delay=0, chosen=True):
        columns = np.array(columns, np.int32)
        targets = Targets(self.rows[: len(columns)], columns, np.full(len(columns), chosen))
        outcomes = np.zeros(len(columns), OUTCOME)
        outcomes["played"], outcomes["at"] = played, milliseconds(NOW) + delay
        return self.policy.prepare(self.sets, targets, NOBODY)[1], outcomes

    def chances(self):
        columns = np.arange(len(self.tracks), dtype=np.int32)
        return self.policy.prepare(self.sets, Targets(columns * 0, columns, columns < 0), NOBODY)[0]

    def logits(self):
        scores = self.policy.score(self.sets, self.rows, NOBODY)[:, : len(self.tracks)]
        return np.log(scores / (1 - scores))

    def slots(self, columns):
        for days in (2, 1, 0):
            self.policy.catalogue.statistics.add_slot(self.tracks[columns], milliseconds(NOW - timedelta(days, 7200)))


def old_tracks(count, prefix="t"):
    return [Track(f"{prefix}{n}", released=OLD, category="ab"[n % 2]) for n in range(count)]


def labelled(bins, random):
    rows = random.random((len(bins), columns.ROW), np.float32)
    rows[:, [columns.CLASS, columns.CATEGORY]] = random.integers(3, size=(len(bins), 2))
    rows[:, columns.RECENCY], rows[:, columns.BOOSTED] = bins, 0
    return LabelledRows(rows, np.arange(len(bins)), random.random(len(bins)) < 0.3)


def test_training_matches_torchs_adam_on_the_papers_loss():
    random = np.random.default_rng(0)
    data = labelled(random.integers(4, size=30), random)
    before, reference = random.normal(0, 0.1, (2, columns.WEIGHTS)).astype(np.float32)
    precision, seen = random.random(columns.WEIGHTS), np.full((2, 3), 0.5, np.float32)
    orders = np.array([random.permutation(30) for _ in range(3)])
    inputs = columns.predict(before, seen, data.rows)[0]
    found = robust_training.adam(before, data, inputs, orders, 8, 0.01, Penalties(precision, reference * 1.0, 0.25))

    x = np.zeros((30, columns.WEIGHTS))
    x[:, 0] = 1
    x[:, columns.SIGNAL_WEIGHTS : columns.CONTEXT_WEIGHTS] = np.log1p(
        data.rows[:, columns.SHARES : columns.CONTEXT] * 2
    )
    x[:, columns.CONTEXT_WEIGHTS : columns.CLASS_WEIGHTS] = data.rows[:, columns.CONTEXT :]
    for name in ("RECENCY", "CLASS", "CATEGORY"):
        x[np.arange(30), getattr(columns, f"{name}_WEIGHTS") + data.rows[:, getattr(columns, name)].astype(int)] = 1
    smoothed = np.r_[1 : columns.CONTEXT_WEIGHTS, columns.CLASS_WEIGHTS : columns.WEIGHTS]
    x, y, start, mean, q = (torch.tensor(a).double() for a in (x, data.streamed, before, reference, precision))
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.Adam([weights], lr=0.01)
    for batch in (order[at : at + 8] for order in orders for at in range(0, 30, 8)):
        optimiser.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(x[batch] @ weights, y[batch], reduction="sum")
        (loss + (q * (weights - start) ** 2).sum() / 2 + 0.25 * (weights - mean)[smoothed].norm()).backward()
        optimiser.step()
    assert found == pytest.approx(weights.detach().numpy(), abs=1e-5)


def test_augmentation_moves_some_rows_on_and_fills_empty_bins():
    random = np.random.default_rng(0)
    data = labelled(np.zeros(4000), random)
    data.rows[:, columns.BOOSTED] = 1
    moved = robust_training.move_to_next_bin(data, random)
    copies = moved.take(np.arange(4000, len(moved.rows)))
    assert len(copies.rows) == pytest.approx(600, rel=0.1)
    assert (copies.rows[:, [columns.RECENCY, columns.BOOSTED]] == [1, 0]).all()
    assert (copies.streamed == data.streamed[copies.keys]).all()
    bins = robust_training.fill_sparse_bins(moved, 0.1, random).rows[:, columns.RECENCY]
    assert [(bins == empty).mean() for empty in (2, 3)] == pytest.approx([0.1, 0.1], abs=0.001)


def test_downsampling_keeps_every_positive_and_four_negatives_for_each():
    random = np.random.default_rng(0)
    data = labelled(np.zeros(100), random)._replace(streamed=np.arange(100) < 7)
    kept = robust_training.downsample(data, 4, random)
    assert (kept.streamed.sum(), len(set(kept.keys))) == (7, 35)


@pytest.mark.parametrize(
    ("case", "labels"),
    [
        ({"delay": 4 * HOUR}, [1, 0, 0, 0, 0]),
        ({"delay": 4 * HOUR + 1}, [0]),
        ({"played": SKIP}, [0]),
        ({"played": STOP}, []),
        ({"chosen": False}, [1]),
    ],
)
def test_only_a_play_inside_the_window_is_a_positive(case, labels):
    found = robust.attribute(*Stage(old_tracks(6)).examples([2], **case))
    assert found.streamed.tolist() == labels
    assert len(set(found.keys)) == len(labels)
    assert found.keys[:1].tolist() == [key_of("t2")][: len(labels)]


@pytest.mark.parametrize("played", [PLAY, SKIP])
def test_a_track_that_was_no_candidate_is_not_attributed(played):
    stage = Stage(old_tracks(6))
    stage.sets.size[:] = 5
    assert not len(robust.attribute(*stage.examples([5], played)).rows)


def test_a_small_slate_gives_the_negatives_that_it_has():
    assert robust.attribute(*Stage(old_tracks(2)).examples([1])).keys.tolist() == [key_of("t1"), key_of("t0")]


def test_a_new_arm_shares_the_mean_and_has_its_own_variance():
    stage = Stage(old_tracks(10), sets=3000, augmentation=False)
    stage.policy.fit(*stage.examples([0, 2, 4, 6, 8] * 80), [])
    stage.offer([*old_tracks(2), *old_tracks(1, "new")])
    liked, disliked, new = stage.chances()
    assert liked == new > 2 * disliked

    # Four inputs are 1: the intercept, a bin, a class and a category. Arm 0 was in 80 positives and some negatives.
    logits, held = stage.logits(), stage.policy.parameters
    evidence = held["evidence"][held["keys"] == key_of("t0")][0, 0] / columns.UNIT
    rows = held["activity"][held["keys"] == key_of("t0")][0] / columns.UNIT
    assert evidence == pytest.approx(rows * liked * (1 - liked), rel=0.01)
    assert logits[:, [0, 2]].var(axis=0) == pytest.approx([4 / (10 + evidence), 4 / 10], rel=0.1)
    assert logits[:, 2].mean() == pytest.approx(np.log(new / (1 - new)), abs=0.05)


def test_beta_rows_move_an_empty_bins_weight_but_no_variance():
    class WithoutBeta(RobustThompson):
        tuning = Tuning(beta=0.0)

    moved = {}
    for kind in (RobustThompson, WithoutBeta):
        stage = Stage(old_tracks(10), kind=kind)
        before = stage.policy.parameters["weights"].copy()
        stage.policy.fit(*stage.examples([0, 2] * 50), [])
        moved[kind] = (stage.policy.parameters["weights"] != before)[columns.RECENCY_WEIGHTS : columns.SIGNAL_WEIGHTS]
        bins = stage.policy.parameters["evidence"][:, columns.RECENCY_WEIGHTS : columns.SIGNAL_WEIGHTS]
        assert bins.any(axis=0).tolist() == [False, False, False, True]
    assert (moved[RobustThompson].sum(), moved[WithoutBeta].sum()) == (4, 1)


@pytest.mark.parametrize("signals", [True, False])
def test_signals_tell_apart_arms_with_the_same_labels(signals):
    stage = Stage(old_tracks(10), temporal_signals=signals)
    stage.slots([0] * 8 + [2, 4])
    stage.policy.fit(*stage.examples([0] * 160 + [2, 4] * 20), [])
    chances = stage.chances()
    assert chances[0] > chances[2] > chances[6] if signals else chances[0] == chances[2] == chances[6]


def test_a_launch_starts_at_the_mean_and_a_priority_one_at_the_maximum_for_a_day():
    stage = Stage(old_tracks(10))
    stage.slots([0] * 8 + [2, 4])
    stage.policy.fit(*stage.examples([0] * 160 + [2, 4] * 20), [])
    seen = stage.policy.parameters["seen"]
    assert seen[1] == pytest.approx([0.8] * 3)
    hour, day = NOW - timedelta(hours=1), NOW - timedelta(hours=25)
    stage.offer(
        [Track("a", released=hour), Track("b", released=hour, priority=True), Track("c", released=day, priority=True)]
    )
    rows = np.ascontiguousarray(stage.examples([0, 1, 2])[0]["rows"][:, 0])
    inputs = columns.predict(stage.policy.parameters["weights"], seen, rows)[0]
    shares = np.expm1(inputs[:, columns.SIGNAL_WEIGHTS : columns.CONTEXT_WEIGHTS]) * seen[0]
    # The last was out during the newest slot, and nobody streamed it.
    assert shares == pytest.approx(np.array([seen[0], seen[1], [0, *seen[0, 1:]]]), rel=1e-4)


def test_the_least_active_arms_make_room():
    stage = Stage(old_tracks(1, "hit"))
    for run in range(12):
        stage.offer([*old_tracks(1, "hit"), *old_tracks(120, f"run{run}-")])
        stage.policy.fit(*stage.examples([0] * 200), [])
    keys = stage.policy.parameters["keys"]
    assert (np.diff(keys) > 0).all()
    assert key_of("hit0") in keys
    first, last = (np.isin([key_of(t.track) for t in old_tracks(120, f"run{run}-")], keys).mean() for run in (0, 11))
    assert first < 0.3 and last > 0.9


def test_a_full_snapshot_is_under_half_a_megabyte():
    stage = Stage(old_tracks(10), sets=RobustThompson.sample_size)
    snapshot = Snapshot(0, "robust-thompson", 1, 1, stage.policy.parameters, *stage.examples(stage.rows % 10))
    assert len(pack(snapshot)) < 2**19


def test_in_the_loop_arms_enter_and_leave_and_models_teach_it():
    settings = Settings(Learning(policy="robust-thompson"), batches=Batches(batch_events=100))
    loop, random = Loop(settings, partitions=2), np.random.default_rng(0)
    for track in old_tracks(20):
        loop.catalogue.put(track)

    def first_picks(day):
        events = [
            Event(f"{day}-{n}", f"l{n % 100}", f"t{2 * random.integers(10)}", "play", NOW + timedelta(day, 3 * n))
            for n in range(300)
        ]
        return [answer.tracks[0].track for answer in loop.feed(events).recommendations()]

    picks = [first_picks(day) for day in range(4)]
    before, after = (np.mean([int(name[1:]) % 2 == 0 for name in picks[day]]) for day in (0, 3))
    assert before < 0.7 and after > 0.95
    loop.catalogue.retire("t0")
    loop.catalogue.put(Track("single", released=NOW + timedelta(4), category="a", priority=True))
    picks = first_picks(4)
    assert "t0" not in picks
    assert picks.count("single") > len(picks) / 10
