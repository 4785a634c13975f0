import subprocess
import sys

import numpy as np
import pytest
import torch
from core import Steps, story

from skipwise.models.attention import network
from skipwise.models.attention.recurrence import states_of
from skipwise.models.attention.training import TorchNetwork, cut_pieces, imputed_labels
from skipwise.models.attention.weights import BY_ATTENTION, heard, weight
from skipwise.models.rows import PLAY
from skipwise.schemas.settings import Learning, Settings


@pytest.mark.parametrize(("p", "f", "expected"), [(1, 0.3, 1), (0, 0.3, 0.3), (0.5, 0.5, 2 / 3), (0.2, 0.8, 5 / 6)])
def test_the_weight_against_values_worked_by_hand(p, f, expected):
    assert weight(float(p), f) == pytest.approx(expected)


def test_heard_is_bayes_rule():
    assert heard(PLAY, 0.2, weight(0.2, 0.8), BY_ATTENTION) == pytest.approx(0.16 / (0.16 + 0.8))


def test_the_compiled_network_matches_torch():
    draw = np.random.default_rng(0)
    parameters = {
        name: draw.normal(0, 0.3, a.shape).astype(np.float32) for name, a in network.first_parameters(0).items()
    }
    inputs = draw.normal(0, 1, (40, network.WIDTH)).astype(np.float32)
    expected = TorchNetwork(parameters)(torch.from_numpy(inputs), np.arange(40) == 0).sigmoid().tolist()
    state, work = np.zeros(2 * network.HIDDEN, np.float32), np.zeros((2, 3 * network.HIDDEN), np.float32)
    found = [network.attend(network.network_of(parameters), row, state, work) for row in inputs]
    assert found == pytest.approx(expected, abs=1e-3)
    assert np.ptp(expected) > 0.3


def test_the_compiled_recurrence_has_the_states_and_the_gradient_of_a_torch_gru():
    torch.manual_seed(0)
    gru, inputs = torch.nn.GRU(5, network.HIDDEN, batch_first=True), 2 * torch.randn(3, 20, 5)
    slopes = torch.randn(3, 20, network.HIDDEN)
    ours, theirs = (
        [states, *torch.autograd.grad(states, list(gru.parameters()), slopes)]
        for states in (states_of(gru, inputs.flatten(0, 1), np.arange(60) % 20 == 0).view(3, 20, -1), gru(inputs)[0])
    )
    torch.testing.assert_close(ours, theirs, atol=5e-3, rtol=1e-3)


def test_a_track_is_scored_without_its_own_feedback():
    played, skipped = Steps(), Steps()
    played.feed(story("a b c d"))
    skipped.feed(story("a b c d-"))
    assert played.rewards.rows["attention"].tolist() == skipped.rewards.rows["attention"].tolist()


def test_imputed_labels():
    steps = Steps()
    steps.feed(story("a b c d e- " + "f " * 13 + "g-"))
    labels, counted = imputed_labels(cut_pieces(steps.positives.rows))
    found = "".join(str(int(label)) if counts else "." for label, counts in zip(labels[0], counted[0], strict=True))
    assert found.rstrip(".") == "..1111.........0001"


def test_an_answer_reports_the_last_attention_known_and_a_skip_restores_it():
    steps = Steps()
    answers = [steps.feed([event])[0] for event in story("a " * 20 + "b-")]
    scored = [moment.attention for moment in steps.relevance.timeline("ana")]
    assert [answer.attention for answer in answers[1:20]] == pytest.approx(scored[:19], abs=0.003)
    assert answers[19].attention < 0.3
    assert answers[20].attention == 1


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
        "import sys; from skipwise.agents.runtime.warm_up import warm_up;"
        "from skipwise.schemas.settings import Settings;"
        "warm_up(Settings()); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
