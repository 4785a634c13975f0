import numpy as np
import pytest

from skipwise.evaluation.listeners import ATTENTION_MODELS
from skipwise.evaluation.listeners.audience import START
from skipwise.evaluation.listeners.world import ALBUM
from skipwise.evaluation.papers.attention.absence import NIGHT_ALBUMS, absence_stage, attentive
from skipwise.evaluation.papers.attention.calibration import Calibration, calibrate, expected, with_odds
from skipwise.evaluation.papers.attention.contenders import LOGGED, POLICIES
from skipwise.evaluation.papers.attention.environment import Scale
from skipwise.evaluation.papers.attention.experiment import play_calibrated
from skipwise.evaluation.papers.attention.play import Round, Stage

SCALE = Scale(subsets=1, seeds=2, rounds=2, lanes=64, steps=100, tracks=200)


def logged_stage(steps=100, lanes=3000):
    random = np.random.default_rng(0)
    relevance, nothing = random.beta(6, 1, (steps, lanes, 1)), np.zeros((steps, lanes), int)
    draws = random.random((steps, 2, lanes))
    round_ = Round(np.zeros(lanes, int), nothing[:, :, None], relevance, draws, nothing > 0, nothing)
    return Stage(["listener"], [], [], [round_], START, 0), relevance[:, :, 0]


@pytest.mark.parametrize(("model", "chances"), [("decay", [0.8, 0.1]), ("wander", [0.2, 0.05])])
def test_the_fit_recovers_the_listeners_who_made_a_log(model, chances):
    stage, relevance = logged_stage()
    log = play_calibrated(stage, LOGGED["logged"], model, Calibration(0.4, chances)).skips
    assert expected(with_odds(relevance, 0.4), ATTENTION_MODELS[model], *chances) == pytest.approx(log, rel=0.08)
    fitted = calibrate(relevance[:, :200], log, ATTENTION_MODELS[model])
    assert [fitted.odds, *fitted.chances] == pytest.approx([0.4, *chances], rel=0.1)


def test_a_listener_who_has_left_never_skips_and_never_returns():
    stage = absence_stage("our picks play on", 0, SCALE)
    gone = stage.rounds[0].draws[:, 0]
    assert (np.diff(gone, axis=0) >= 0).all() and 0.6 < gone.mean() < 0.9
    left = stage.play(POLICIES["random"], attentive)
    stayed = absence_stage("nobody leaves", 0, SCALE).play(POLICIES["random"], attentive)
    assert stayed.observed_reward == pytest.approx(stayed.true_reward, abs=0.03)
    assert 1 - left.observed_reward == pytest.approx((1 - left.true_reward) / 4, abs=0.03)


def test_the_night_playlist_reaches_only_listeners_who_have_left():
    round_ = absence_stage("a playlist plays on", 0, SCALE).rounds[0]
    gone, at_night = round_.draws[:, 0] > 0, round_.candidates // ALBUM % NIGHT_ALBUMS == 0
    assert at_night[gone].all() and round_.own[gone].all() and not round_.own[1:][~gone[1:]].any()
    assert at_night[~gone].mean() == pytest.approx(1 / NIGHT_ALBUMS, abs=0.02)
