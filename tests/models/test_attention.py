import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest
import torch
from core import Steps, story
from msgspec.structs import replace

from skipwise import Recommender
from skipwise.evaluation.listeners import ATTENTION_MODELS, Audience, World
from skipwise.models.attention import curve, training
from skipwise.models.attention.weights import BY_ATTENTION, heard, weight
from skipwise.models.rows import PLAY, POSITIVE, SKIP
from skipwise.models.training.batch_run import Job, train
from skipwise.schemas.settings import Learning, Settings


@pytest.mark.parametrize(("p", "f", "expected"), [(1, 0.3, 1), (0, 0.3, 0.3), (0.5, 0.5, 2 / 3), (0.2, 0.8, 5 / 6)])
def test_the_weight_against_values_worked_by_hand(p, f, expected):
    assert weight(float(p), f) == pytest.approx(expected)


def test_heard_is_bayes_rule():
    assert heard(PLAY, 0.2, weight(0.2, 0.8), BY_ATTENTION) == pytest.approx(0.16 / (0.16 + 0.8))


def random_rows(draw, count):
    rows = np.zeros(count, POSITIVE)
    rows["streak"], rows["serial"], rows["silence"] = draw.integers(0, [[40], [1000], [200]], (3, count))
    rows["skip_rate"], rows["pickiness"] = draw.random((2, count))
    rows["present"], rows["opens"], rows["ours"] = draw.random((3, count)) < 0.1
    rows["inputs"] = draw.normal(0, 0.5, rows["inputs"].shape)
    return rows


def test_the_compiled_curve_matches_torch():
    draw = np.random.default_rng(0)
    rows, weights = random_rows(draw, 200), draw.normal(curve.PRIOR_MEAN, 0.5)
    sure = torch.from_numpy((rows["present"] | rows["opens"]) > 0)
    expected, _ = training.chances(torch.from_numpy(weights), torch.from_numpy(curve.inputs_of(rows)), sure)
    assert [curve.attention_of(row, weights, BY_ATTENTION) for row in rows] == pytest.approx(expected, abs=1e-3)
    assert np.ptp(expected.numpy()) > 0.5


def test_whatever_the_weights_attention_never_rises_along_a_streak():
    draw = np.random.default_rng(1)
    for row in random_rows(draw, 50):
        weights, found = draw.normal(curve.PRIOR_MEAN, 3), []
        for row["streak"] in (0, 1, 2, 5, 20, 1000, 10**6):
            found.append(curve.attention_of(row, weights, BY_ATTENTION))
        assert found == sorted(found, reverse=True)
        assert 0 <= found[-1] <= found[0] <= 1


def test_a_track_is_scored_without_its_own_feedback():
    played, skipped = Steps(), Steps()
    played.feed(story("a b c d"))
    skipped.feed(story("a b c d-"))
    assert played.rewards.rows["attention"].tolist() == skipped.rewards.rows["attention"].tolist()


def test_an_answer_has_the_chance_that_its_own_track_was_heard_whether_or_not_rewards_have_come():
    events, slow, rushed = story("a " * 20 + "b- c d"), Steps(), Steps()
    answers, rewards = zip(*((slow.feed([event])[0], slow.rewards.rows[0]) for event in events), strict=True)
    expected = [1 if reward["kind"] == SKIP else reward["attention"] * reward["weight"] for reward in rewards]
    assert [answer.attention for answer in answers] == pytest.approx(expected, abs=0.001)
    assert [answer.attention for answer in rushed.feed(events)] == pytest.approx(expected, abs=0.02)
    assert expected[0] == expected[20] == expected[21] == 1
    assert expected[19] < 0.2
    assert slow.relevance.rank("ana").attention == answers[-1].attention < 1


@pytest.mark.parametrize("sign", ["silence", "stop"])
def test_music_that_starts_again_shows_that_somebody_is_there(sign):
    events = story("a b c d e f g h i j")
    events = [replace(e, at=events[0].at + timedelta(minutes=3 * n), played_ms=180_000) for n, e in enumerate(events)]
    unbroken, broken = Steps(), Steps()
    unbroken.feed(events)
    if sign == "stop":
        events[-2] = replace(events[-2], type="stop")
    else:
        events[-1] = replace(events[-1], at=events[-1].at + timedelta(minutes=10))
    broken.feed(events)
    assert broken.rewards.rows["attention"][-1] > unbroken.rewards.rows["attention"][-1] + 0.25


def errors_by_model(world, model, seed, events, batch_events=1000):
    """How far the answers' mean attention is from the truth under each model, and the share of dislikes."""
    audience, recommender = (
        Audience(world, seed, ATTENTION_MODELS[model]),
        Recommender(batch_hours=3, batch_events=batch_events),
    )
    for track in world.tracks:
        recommender.put_track(track)
    found = []
    while len(found) < events:
        for play in audience.step():
            audience.hear(answer := recommender.hear(play.event))
            found.append((answer.model, answer.attention - play.attentive, 1 - play.relevance))
    models, errors, dislikes = np.array(found).T
    return [errors[models == number].mean() for number in np.unique(models)[:-1]], dislikes.mean()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ATTENTION_MODELS)
def test_mean_attention_is_near_the_truth_under_every_model(model, seed):
    errors, _ = errors_by_model(World(seed), model, seed, 20_000)
    assert len(errors) > 5
    assert max(map(abs, errors)) < 0.1


@pytest.mark.parametrize(("appeal", "dislikes"), [(5, 0.03), (-2, 0.6)])
def test_attention_is_learnt_from_listeners_who_skip_seldom_or_often(appeal, dislikes):
    world = World(2)
    world._appeal += appeal
    errors, found = errors_by_model(world, "decay", 2, 12_000)
    assert found == pytest.approx(dislikes, rel=0.2)
    assert max(map(abs, errors[1:])) < 0.1


@pytest.mark.parametrize("model", ATTENTION_MODELS)
def test_attention_is_learnt_from_one_listener(model):
    runs = [errors_by_model(World(seed, listeners=1), model, seed, 4000, batch_events=500)[0] for seed in range(4)]
    # The share that one listener hears of a few hundred tracks is much a matter of luck, so models are pooled.
    assert np.mean([abs(np.mean(errors[1:])) for errors in runs]) < 0.08


def sessions(retained, count=5000):
    """Rows of listeners who dislike three tracks in ten, and whose attention falls by a factor with each play."""
    draw, rows, streak = np.random.default_rng(0), np.zeros(count, POSITIVE), 0
    rows["influence"], rows["pickiness"] = 1, 0.2
    for number, row in enumerate(rows):
        streak *= number % 40 > 0
        row["streak"], row["present"] = streak, streak == 0
        row["kind"] = SKIP if draw.random() < 0.3 * retained**streak else PLAY
        streak = 0 if row["kind"] == SKIP else streak + 1
    return rows


def run(attention, rows):
    return train(Job(Settings(), 1, 0, [], {}, attention, {}, rows, len(rows)))


def test_a_flat_curve_is_refused_if_skips_fall_with_the_streak_and_the_next_run_recovers():
    mean = curve.PRIOR_MEAN.copy()
    mean[curve.PATIENCE] = 6
    stuck = run({curve.MEAN: mean, curve.PRECISION: 1e6 * curve.PRIOR_PRECISION}, sessions(0.9))
    assert stuck.refused[0].startswith("attention: it has everybody listening")
    assert stuck.attention[curve.MEAN].tolist() == mean.tolist()
    assert stuck.figures["attention_after_20"] > 0.95
    assert stuck.figures["attention_error"] > 0.05

    recovered = run(stuck.attention, sessions(0.9))
    assert not recovered.refused
    assert recovered.figures["attention_after_20"] == pytest.approx(0.9**20, abs=0.07)
    assert recovered.figures["attention_error"] < 0.02


def test_listeners_who_never_leave_get_a_curve_that_says_so():
    trained = run({}, sessions(1.0, 20_000))
    assert not trained.refused
    assert trained.figures["attention"] > 0.93


def test_plays_alone_and_a_flood_move_nothing():
    plays, flood = sessions(0.9), sessions(1.0)
    plays["kind"], flood["influence"] = PLAY, 0
    for rows in (plays, flood):
        trained = run({}, rows)
        assert (trained.attention, trained.figures["attention_skips"]) == ({}, 0)


def test_both_arms_are_weighted_by_one_yardstick():
    steps = Steps(Settings(Learning(challenger="robust-thompson")))
    weights = {}
    for number in range(12):
        [answer] = steps.feed(story("a", f"listener {number}"))
        weights[answer.policy] = steps.rewards.rows["weight"][0]
    assert weights["robust-thompson"] == pytest.approx(weights["skipwise"], abs=1e-6)


def test_positives_that_come_twice_are_applied_once():
    steps = Steps()
    steps.feed(story("a b- c"))
    rewards, deltas = steps.restarted().attention.step(steps.positives)
    assert (len(steps.rewards.rows), len(rewards.rows), len(deltas.rows)) == (3, 0, 0)


def test_serving_does_not_import_torch():
    script = (
        "import sys; from skipwise.models.steps.warm_up import warm_up;"
        "from skipwise.schemas.settings import Settings;"
        "warm_up(Settings()); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
