import numpy as np
import pytest
import torch
from core import Steps, story

from skipwise.models.attention.paper import network
from skipwise.models.attention.paper.recurrence import states_of
from skipwise.models.attention.paper.training import TorchNetwork, cut_pieces, fit, imputed_labels
from skipwise.models.rows import joined
from skipwise.schemas.settings import Learning, Settings

NDB = Settings(Learning(policy="ndb"))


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


def test_imputed_labels():
    steps = Steps()
    steps.feed(story("a b c d e- " + "f " * 13 + "g-"))
    labels, counted = imputed_labels(cut_pieces(steps.positives.rows))
    found = "".join(str(int(label)) if counts else "." for label, counts in zip(labels[0], counted[0], strict=True))
    assert found.rstrip(".") == "..1111.........0001"


def test_the_network_learns_the_labels_from_sessions_that_arrive_side_by_side():
    steps, parts = Steps(NDB), []
    for events in zip(*(story(("a b c- " * 3 + "d " * 20) * 3, f"listener {n}") for n in range(30)), strict=True):
        steps.feed(events)
        parts.append(steps.positives.rows)
    rows = joined(parts)
    fitted = fit(network.first_parameters(0), {}, rows, len(rows))
    assert fitted.loss < 0.7 * fitted.loss_before


def test_only_ndb_has_its_plays_weighed_by_the_network_whose_state_outlasts_a_restart():
    events, whole, cut, usual = story("a b c d e f"), Steps(NDB), Steps(NDB), Steps()
    whole.feed(events)
    usual.feed(events)
    cut.feed(events[:3])
    (cut := cut.restarted()).feed(events[3:])
    assert cut.rewards.rows["attention"] == pytest.approx(whole.rewards.rows["attention"][3:], abs=1e-3)
    assert whole.rewards.rows["attention"] != pytest.approx(usual.rewards.rows["attention"], abs=0.02)
